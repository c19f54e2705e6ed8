# frozen_string_literal: true

# The default build: installs the gems of a Gemfile into the package, and copies that to DEPLOY_PKG.

require "fileutils"
require_relative "meitner/bundle"

Encoding.default_external = Encoding::UTF_8
$stdout.sync = true
target = File.expand_path(ENV.fetch("DEPLOY_PKG"))
Dir.chdir(ENV.fetch("SRC_PKG"))
begin
  Meitner::Bundle.install if File.file?("Gemfile")
rescue Meitner::Refusal, Gem::Exception => e
  abort [e.message, *ENV.fetch("MEITNER_NO_NETWORK", nil)].join("\n")
end
FileUtils.mkdir_p(target)
FileUtils.cp_r("./.", target, preserve: true)
