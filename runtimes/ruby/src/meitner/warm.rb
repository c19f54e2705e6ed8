# frozen_string_literal: true

require_relative "channel"
require_relative "libraries"
require_relative "production"
require_relative "requires"
require_relative "tiny_json"
require_relative "trial"
require_relative "vendor"

module Meitner
  # A warm process: it requires a function's libraries once, and then forks its instances.
  # Gems change Ruby's own classes, and each other, so it serves only functions that require all that it has.
  class Warm
    # What each instance's `bundler/setup` would load.
    BUNDLER_PARTS = %i[Definition Dependency Dsl Index LockfileParser Runtime Settings SourceList SpecSet].freeze
    SET_BY_BUNDLER = %w[PATH MANPATH RUBYOPT RUBYLIB GEM_HOME GEM_PATH].freeze

    # Returns when the libraries are loaded, and the agent has been told.
    def initialize(channel)
      channel.write(Channel::HELLO, 0, %({"pid":#{Process.pid}}))
      frame = channel.read
      arrange(TinyJSON.parse(frame.head))
      @names = frame.body.force_encoding(Encoding::UTF_8).lines(chomp: true).grep(%r{\A\w[\w/.-]*\z}).grep_v(/\.\./)
      notes = leave_out_the_unfit.map { TinyJSON.quote(_1) }
      preload
      channel.write(Channel::LOADED, 0, %({"notes":[#{notes.join(",")}]}))
    end

    # Why a function that has loaded here must be loaded elsewhere, if it must.
    def mismatch(package)
      unasked = @names - Requires.all - Requires::FOR_EVERY_APP
      if (name = unasked.first) then "it does not require #{name}, and another function does"
      elsif (name = changed_variable) then "it sets #{name}, which a library may read when it is required"
      elsif (path = @findings.paths.find { File.exist?(_1) }) then "a library looks for #{path} when it is required"
      elsif (name = namesake(package.root)) then "it has a file #{name} of its own"
      end
    end

    private

    def arrange(order)
      ENV.update(order["env"])
      layer = ENV.fetch("MEITNER_LAYER", nil)
      $LOAD_PATH.unshift(*Vendor.load_path_in(layer)) if layer
      Vendor.new(order["path"]).activate if order["path"]
      return Libraries.preload unless order["interface"] == "rack"

      Production.apply_stage
      $LOAD_PATH << Libraries.await_rack
    end

    # What follows such a library may behave otherwise without it, so that is left out too.
    def leave_out_the_unfit
      notes = []
      while (@findings = Trial.run(@names)).culprit
        @names = @names.take_while { _1 != @findings.culprit }
        notes << "each instance requires #{@findings.culprit} and what follows it, because that #{@findings.cause}"
      end
      notes
    end

    def preload
      @names.each { require _1 }
      BUNDLER_PARTS.each { Bundler.const_get(_1) } if @names.include?("bundler")
      @variables = ENV.to_h
      @findings.paths.reject! { File.exist?(_1) }
      folders = $LOAD_PATH.map(&:to_s)
      @files = $LOADED_FEATURES.select { folders.include?(File.dirname(_1)) }.map { File.basename(_1) }
      GC.start
    end

    def changed_variable
      now = ENV.to_h
      changed = (now.keys | @variables.keys).reject { now[_1] == @variables[_1] }
      # Every instance has these, so they count only for a library that asks for one by name.
      door = changed.grep(/\A(?:MEITNER_LOCAL|FISSION_STATE)_/)
      changed = changed.grep_v(/\A(?:MEITNER_|BUNDLE)/) - SET_BY_BUNDLER - door
      changed &= @findings.variables unless @findings.variables.include?(Trial::EVERY_VARIABLE)
      (changed + (door & @findings.variables)).first
    end

    # Only a folder that the function has put before the libraries' can hide one of their files.
    def namesake(root)
      own = $LOAD_PATH.map(&:to_s).take_while { _1.start_with?("#{root}/") || _1 == root }
      own = own.reject { _1.start_with?("#{root}/#{Vendor::FOLDER}/") }.select { File.directory?(_1) }
      (own.flat_map { Dir.children(_1) } & @files).first
    end
  end
end
