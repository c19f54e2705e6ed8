# frozen_string_literal: true

require "fileutils"
require_relative "errors"
require_relative "gemfile"
require_relative "vendor"

module Meitner
  # Installs the gems of the Gemfile in the current folder, so that they work wherever the folder is moved.
  module Bundle
    COMMAND = [RbConfig.ruby, File.expand_path("../bundle.rb", __dir__)].freeze

    class << self
      def install
        Gemfile.adapt
        ENV["BUNDLE_GEMFILE"] = File.expand_path("Gemfile")
        raise Refusal, "Bundler could not install the gems." unless install_offline || system(*COMMAND, "install")

        Gemfile.forget("musl")
        specs = installed
        specs.select { _1.source.instance_of?(Bundler::Source::Path) }.each { compile(_1) }
        FileUtils.mkdir_p(Vendor::FOLDER)
        File.write(Vendor::MANIFEST, specs.flat_map { load_path(_1) }.map { "#{_1}\n" }.join)
        FileUtils.rm_rf(Dir.glob("#{Vendor::FOLDER}/ruby/*/cache"))
      end

      private

      # A package that brings its gems along needs no registry. If some are missing, that is no error yet.
      def install_offline
        return false unless Dir.glob("vendor/{cache,bundle}").any? || ENV.key?("MEITNER_NO_NETWORK")

        log = IO.popen([*COMMAND, "install", "--local"], err: %i[child out], &:read)
        Process.last_status.success?.tap { |success| print log if success }
      end

      # Without those that are part of Ruby.
      def installed
        require "bundler"
        Bundler.load.requested_specs.reject { _1.name == "bundler" || _1.default_gem? }
      end

      # Bundler leaves the native code of a `path:` gem to its author.
      def compile(spec)
        return if spec.extensions.empty?

        require "rubygems/ext"
        puts "Compiling #{spec.name}"
        folder = File.expand_path("#{Vendor::FOLDER}/native/#{spec.name}")
        spec.define_singleton_method(:extension_dir) { folder }
        Gem::Ext::Builder.new(spec, []).build_extensions
      end

      def load_path(spec)
        root = "#{Dir.pwd}/"
        folders = spec.raw_require_paths.map { File.expand_path(_1, spec.full_gem_path) }
        folders << spec.extension_dir unless spec.extensions.empty?
        folders.map do |folder|
          raise Refusal, "The gem #{spec.name} is outside the package." unless "#{folder}/".start_with?(root)

          folder.delete_prefix(Dir.pwd).prepend(".")
        end
      end
    end
  end
end
