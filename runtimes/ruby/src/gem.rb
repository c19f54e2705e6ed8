# frozen_string_literal: true

# The `gem` command of this very interpreter, whatever the host calls it.

require "rubygems/gem_runner"

index = ENV.fetch("MEITNER_RUBYGEMS_INDEX", "")
Gem.define_singleton_method(:default_sources) { [index] } unless index.empty?
Gem::GemRunner.new.run(ARGV)
