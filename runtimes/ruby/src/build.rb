# frozen_string_literal: true

# The default build: installs the gems of a Gemfile into the package, and copies that to DEPLOY_PKG.

require "fileutils"
require_relative "meitner/bundle"
require_relative "meitner/layer"
require_relative "meitner/production"

Encoding.default_external = Encoding::UTF_8
$stdout.sync = true
target = File.expand_path(ENV.fetch("DEPLOY_PKG"))
Dir.chdir(ENV.fetch("SRC_PKG"))
begin
  if ENV.key?("MEITNER_LAYER") then Meitner::Layer.join
  elsif File.file?("Gemfile") then Meitner::Bundle.install
  end
rescue Meitner::Refusal, Gem::Exception => e
  abort [e.message, *ENV.fetch("MEITNER_NO_NETWORK", nil)].join("\n")
end
if %w[rack server].include?(ENV.fetch("MEITNER_INTERFACE", nil)) && Meitner::Production.rails?(Dir.pwd)
  # Only now: it loads gems, of which Bundler may have chosen other versions.
  require_relative "meitner/rails_build"
  Meitner::RailsBuild.run
end
FileUtils.mkdir_p(target)
FileUtils.cp_r("./.", target, preserve: true)
