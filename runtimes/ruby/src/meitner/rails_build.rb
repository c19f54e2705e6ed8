# frozen_string_literal: true

require "fileutils"
require "securerandom"
require_relative "production"

module Meitner
  # Prepares the Rails app in the current folder for production. Its gems have been installed.
  module RailsBuild
    # Archives leave out empty folders.
    FOLDERS = %w[.bundle log storage tmp/pids].freeze
    PIPELINES = /^ +(?:propshaft|sprockets-rails) \(/
    MANIFESTS = "public/assets/{.manifest.json,.sprockets-manifest*.json}"
    RAKE = [RbConfig.ruby, "-rbundler/setup", "-e", "require 'rake'; Rake.application.run"].freeze

    class << self
      def run
        FileUtils.mkdir_p(FOLDERS)
        precompile if pipeline? && Dir.glob(MANIFESTS).empty?
        File.write(Production::SECRET_FILE, SecureRandom.hex(64))
        puts "Without SECRET_KEY_BASE or a master key, Rails gets a secret that lasts until the next build."
      end

      private

      def pipeline? = File.file?("Gemfile.lock") && PIPELINES.match?(File.binread("Gemfile.lock"))

      # A build has none of the function's secrets, so an app may be unable to boot here and still run.
      def precompile
        puts "Precompiling assets"
        Production.apply(Dir.pwd)
        placeholders = { "SECRET_KEY_BASE" => "unused", "SECRET_KEY_BASE_DUMMY" => "1" }
        unless system(placeholders, *RAKE, "assets:precompile")
          puts "The assets could not be precompiled, so pages that use them will fail. " \
               "Run `rails assets:precompile` yourself, and deploy public/assets with the app."
        end
        FileUtils.rm_rf("tmp/cache")
      end
    end
  end
end
