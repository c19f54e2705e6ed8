# frozen_string_literal: true

module Meitner
  # The gems that a package carries. They come before those of the interpreter.
  class Vendor
    FOLDER = "vendor/bundle"
    # What that is a link to, for a package with a layer.
    IN_LAYER = ".gems"
    # The default build lists here, one a line, the folders to load from.
    MANIFEST = "#{FOLDER}/load_path.txt".freeze

    # The folders to load from, without a package that links to the layer.
    def self.load_path_in(layer)
      folders = File.readlines("#{layer}/#{IN_LAYER}/#{File.basename(MANIFEST)}", chomp: true)
      folders.map { File.expand_path(_1.sub(FOLDER, IN_LAYER), layer) }
    end

    def initialize(root)
      @root = root
    end

    def load_path
      @load_path ||= (listed || found).map { File.expand_path(_1, @root) }
    end

    def activate
      $LOAD_PATH.unshift(*load_path)
      # These two serve code that calls `gem "name"` or requires bundler/setup.
      Gem.use_paths(Gem.dir, *gem_path, *Gem.path) unless homes.empty?
      ENV["BUNDLE_GEMFILE"] ||= gemfile if gemfile
    end

    def gem_path = homes.map { "#{@root}/#{_1}" }
    def gemfile = ("#{@root}/Gemfile" if File.file?("#{@root}/Gemfile"))

    private

    def listed
      File.readlines("#{@root}/#{MANIFEST}", chomp: true) if File.file?("#{@root}/#{MANIFEST}")
    end

    # Where Bundler puts gems, for a package that was not made by the default build.
    def found
      homes.flat_map { Dir.glob("#{_1}/{gems/*/lib,bundler/gems/*/lib,{,bundler/gems/}extensions/*/*/*}", base: @root) }
    end

    # There is one for each version of Ruby. Gems without native code run on any.
    def homes
      @homes ||= begin
        all = Dir.glob("#{FOLDER}/ruby/*", base: @root)
        own = all.select { File.basename(_1) == RbConfig::CONFIG["ruby_version"] }
        own.empty? ? all : own
      end
    end
  end
end
