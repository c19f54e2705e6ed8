# frozen_string_literal: true

require "fileutils"
require "yaml"
require_relative "errors"
require_relative "vendor"

module Meitner
  # Fits Bundler's files in the current folder, which were written for another machine, to this one.
  # They are changed on disk because a function that requires bundler/setup reads them again.
  module Gemfile
    LOCK = "Gemfile.lock"
    CONFIG = ".bundle/config"
    RUBY_PIN = /^ruby[ (].*[^,\s] *$/
    TOOL_PINS = /^(?:BUNDLED WITH|RUBY VERSION)\n(?: .*\n?)*/
    # A frozen lock file could not gain this platform.
    SETTINGS = { "BUNDLE_PATH" => Vendor::FOLDER, "BUNDLE_FROZEN" => "false", "BUNDLE_DEPLOYMENT" => "false" }.freeze
    DEFAULTS = { "BUNDLE_WITHOUT" => "development:test" }.freeze

    class << self
      def adapt
        rewrite("Gemfile") { |text| text.gsub(RUBY_PIN) { unpin(_1) } }
        rewrite(LOCK) { |text| text.gsub(TOOL_PINS, "") } if File.file?(LOCK)
        %w[gnu musl].each { forget(_1) }
        configure
      end

      # RubyGems before 3.3.22 confuses linux, linux-gnu and linux-musl. This drops the lock file's entries for one
      # of the last two, unless no other platform's would be left to hold the versions.
      def forget(libc)
        return unless File.file?(LOCK) && Gem.rubygems_version < Gem::Version.new("3.3.22")

        entry = /^ +(?:\S+ \()?\S+-linux-#{libc}.*\n(?: {6}.*\n)*/
        rewrite(LOCK) { |text| (rest = text.gsub(entry, "")).match?(/^PLATFORMS\n /) ? rest : text }
      end

      private

      def configure
        own = YAML.safe_load(read(CONFIG)) if File.file?(CONFIG)
        FileUtils.mkdir_p(File.dirname(CONFIG))
        settings = DEFAULTS.merge(own.is_a?(Hash) ? own : {}, SETTINGS)
        File.write(CONFIG, settings.map { |name, value| "#{name}: #{value.to_s.dump}\n" }.join.prepend("---\n"))
      rescue Psych::Exception => e
        raise Refusal, "#{CONFIG}: #{e.message}"
      end

      def read(file) = File.read(file, mode: "rb:BOM|UTF-8").scrub.gsub("\r\n", "\n")
      def rewrite(file) = File.write(file, yield(read(file)))

      def unpin(line)
        puts "Ignoring `#{line}` in the Gemfile: functions run on Ruby #{RUBY_VERSION}."
        "# #{line}"
      end
    end
  end
end
