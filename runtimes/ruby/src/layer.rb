# frozen_string_literal: true

# Installs the gems from a Gemfile and its lock file alone.

require_relative "meitner/layer"

Encoding.default_external = Encoding::UTF_8
$stdout.sync = true
begin
  exit Meitner::Layer.make(File.expand_path(ENV.fetch("DEPLOY_PKG")))
rescue Meitner::Refusal, Gem::Exception => e
  abort [e.message, *ENV.fetch("MEITNER_NO_NETWORK", nil)].join("\n")
end
