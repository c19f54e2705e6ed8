# frozen_string_literal: true

# The `bundle` command of this very interpreter, set up for a job cell.

index = ENV.fetch("MEITNER_RUBYGEMS_INDEX", "")
# As a mirror, it leaves a Gemfile's other sources alone and stays out of the lock file.
%w[HTTPS HTTP].each { ENV["BUNDLE_MIRROR__#{_1}://RUBYGEMS__ORG/"] = index } unless index.empty?
ENV["BUNDLE_PATH"] ||= "vendor/bundle"
ENV["BUNDLE_SILENCE_ROOT_WARNING"] = "true"

# Older RubyGems takes a gem built for Alpine to suit any Linux.
if Gem.rubygems_version < Gem::Version.new("3.3.22")
  Gem::Platform.prepend(Module.new do
    def ===(other) = super && to_s.include?("musl") == other.to_s.include?("musl")
  end)
end

require "bundler"
require "bundler/friendly_errors"

# Keeps Bundler from downloading the version of itself that made the lock file.
ENV["BUNDLER_VERSION"] = Bundler::VERSION
$stdout.sync = true
Bundler.with_friendly_errors do
  require "bundler/cli"
  Bundler::CLI.start(ARGV, debug: true)
end
