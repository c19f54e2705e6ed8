# frozen_string_literal: true

require_relative "errors"
require_relative "vendor"
require_relative "selection"

module Meitner
  # A function's code, which is one file or a folder, and the name of its handler.
  class Package
    DEFAULT_ENTRYPOINT = "handler"

    attr_reader :root, :entrypoint, :vendor

    def initialize(path, entrypoint)
      @path = File.realpath(path)
      @root = File.directory?(@path) ? @path : File.dirname(@path)
      @entrypoint = entrypoint.to_s.empty? ? DEFAULT_ENTRYPOINT : entrypoint
      @vendor = Vendor.new(@root)
    end

    # The files to load, in order.
    def files = folder? ? selection.files.map { "#{root}/#{_1}" } : [@path]

    def single_file = (@path unless folder?)

    def skipped_scripts = folder? ? selection.scripts : []

    # Lets `require` find the package's gems first, and its own files last.
    def activate
      return unless folder?

      vendor.activate
      $LOAD_PATH.push("#{root}/lib", root)
    end

    # False only if it is certain, without running anything, that the folder has no handler.
    def may_define_entrypoint?
      selection.outlines.any? { _1.broken? || _1.definitions.include?(entrypoint.to_sym) || _1.dynamic? }
    end

    def missing_entrypoint
      advice = ": give the name of a top-level method, with no file or class" if entrypoint.match?(%r{[.:/#]})
      advice = ", and config.ru is a Rack app; deploy it with the interface rack" if File.file?("#{root}/config.ru")
      Refusal.new("the entrypoint '#{entrypoint}' is not defined#{advice}")
    end

    private

    def folder? = @path == root
    def selection = @selection ||= Selection.new(root, entrypoint)
  end
end
