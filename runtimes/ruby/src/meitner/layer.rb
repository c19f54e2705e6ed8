# frozen_string_literal: true

require "fileutils"
require_relative "bundle"
require_relative "gemfile"
require_relative "vendor"

module Meitner
  # A project's gems, apart from its code. Its `vendor/bundle` is a link to them.
  module Layer
    # The exit statuses of `install-layer`.
    NEEDS_BUILD = 10
    DECLINED = 11
    # A Gemfile is a program, and with any of these it may read the project's other files.
    LOCAL = %r{
      \b(?:path|gemspec|eval_gemfile|instance_eval|require_relative|load|File|Dir|IO|Pathname)\b
      | ^\s*require\b | ["']\.\.?/
    }x

    class << self
      # The current folder has only the manifests.
      def make(target)
        return DECLINED if !File.file?("Gemfile") || LOCAL.match?(File.binread("Gemfile").gsub(/^\s*#.*/, ""))

        Bundle.install
        FileUtils.cp(Gemfile::LOCK, Vendor::FOLDER)
        FileUtils.mkdir_p(target)
        FileUtils.mv(Vendor::FOLDER, "#{target}/#{Vendor::IN_LAYER}")
        NEEDS_BUILD
      end

      # Leaves the project in the current folder as installing its gems would have.
      def join
        Gemfile.adapt
        FileUtils.cp("#{Vendor::IN_LAYER}/#{Gemfile::LOCK}", Gemfile::LOCK)
        FileUtils.mkdir_p(File.dirname(Vendor::FOLDER))
        FileUtils.rm_rf(Vendor::FOLDER)
        File.symlink("../#{Vendor::IN_LAYER}", Vendor::FOLDER)
      end
    end
  end
end
