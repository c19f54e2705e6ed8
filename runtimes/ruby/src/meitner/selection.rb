# frozen_string_literal: true

require_relative "outline"

module Meitner
  # Chooses the files of a package to load. Functions count on helpers that they never require, so that is all of
  # them, except tests, and except what looks like a script and defines nothing that the rest needs.
  class Selection
    IGNORED = %r{\A(?:vendor.*/|(?:tests?|specs?|node_modules)/)}
    # Scripts and tests, whatever is in them.
    ASIDE = %r{
      (?:\A|/)(?:bin|exe|scripts?|examples?|benchmarks?|migrate|migrations|tests?|specs?|step_definitions)/ |
      \Afeatures/support/ | \Adb/(?:schema|seeds)\.rb\z | (?:\A|/)(?:test_[^/]*|extconf|[^/]*_(?:test|spec))\.rb\z
    }x
    # Where a file is a script if loading it does something.
    DOUBTFUL = %r{\A(?:(?:tools|tasks|db)/|[^/]+\z)}

    def initialize(root, entrypoint)
      @entrypoint = entrypoint.to_sym
      found = Dir.glob("**/*.{rb,gemspec}", base: root).select(&:valid_encoding?).grep_v(IGNORED)
      sources, gemspecs = found.select { File.file?("#{root}/#{_1}") }.sort.partition { _1.end_with?(".rb") }
      @gem_folders = gemspecs.map { "#{File.dirname(_1)}/" }
      @outlines = sources.to_h { [_1, Outline.new("#{root}/#{_1}")] }.reject { |_, outline| outline.test? }
    end

    # In the order of their names, relative to the root.
    def files = @files ||= @outlines.size == 1 ? @outlines.keys : choose

    # What was left out for its content alone, which may surprise the owner.
    def scripts = (@outlines.keys - files).reject { aside?(_1) }

    def outlines = @outlines.values_at(*files)

    private

    def choose
      suspects, chosen = @outlines.keys.partition { aside?(_1) || script?(_1) }
      chosen += entry_files(chosen, suspects)
      while (needed = supplier(chosen, suspects - chosen))
        chosen << needed
      end
      chosen.sort
    end

    def aside?(file) = ASIDE.match?(file) || file.start_with?(*@gem_folders)
    def script?(file) = (DOUBTFUL.match?(file) || @outlines[file].shebang?) && @outlines[file].acts?
    def defines_entrypoint?(file) = @outlines[file].definitions.include?(@entrypoint)

    # The suspects that hold the handler. A stand-in for it among the scripts must not replace the real one.
    def entry_files(chosen, suspects)
      aside, near = suspects.partition { aside?(_1) }
      found = near.select { defines_entrypoint?(_1) }
      return found if suspects.empty? || !found.empty? || chosen.any? { defines_entrypoint?(_1) }

      found = aside.select { defines_entrypoint?(_1) }
      found.empty? ? near.select { @outlines[_1].dynamic? } : found
    end

    # A file that defines a name which the chosen ones use, and which would otherwise be missing.
    def supplier(chosen, suspects)
      return if suspects.empty?

      outlines = @outlines.values_at(*chosen)
      missing = outlines.flat_map(&:uses) - outlines.flat_map(&:definitions)
      suspects.find { |file| (@outlines[file].definitions & missing).any? { !built_in?(_1) } }
    end

    def built_in?(name) = name.match?(/\A[A-Z]\w*\z/) ? Object.const_defined?(name) : name.start_with?("$std")
  end
end
