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
        rewrite(LOCK) { |text| without_musl(text.gsub(TOOL_PINS, "")) } if File.file?(LOCK)
        own = YAML.safe_load(read(CONFIG)) if File.file?(CONFIG)
        FileUtils.mkdir_p(File.dirname(CONFIG))
        settings = DEFAULTS.merge(own.is_a?(Hash) ? own : {}, SETTINGS)
        File.write(CONFIG, settings.map { |name, value| "#{name}: #{value.to_s.dump}\n" }.join.prepend("---\n"))
      rescue Psych::Exception => e
        raise Refusal, "#{CONFIG}: #{e.message}"
      end

      private

      def read(file) = File.read(file, mode: "rb:BOM|UTF-8").scrub.gsub("\r\n", "\n")
      def rewrite(file) = File.write(file, yield(read(file)))

      def unpin(line)
        puts "Ignoring `#{line}` in the Gemfile: functions run on Ruby #{RUBY_VERSION}."
        "# #{line}"
      end

      # Older RubyGems takes a gem built for Alpine to suit any Linux. Its version is kept, for this platform.
      def without_musl(lock)
        return lock if RUBY_PLATFORM.include?("musl")

        lock.gsub(/^( {4}\S+ \([^-)]+)-\w+-linux-musl\w*\)/, '\1)').gsub(/^  \w+-linux-musl\w*$/, "  ruby")
      end
    end
  end
end
