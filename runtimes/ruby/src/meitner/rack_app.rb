# frozen_string_literal: true

require_relative "chunked"
require_relative "errors"
require_relative "libraries"
require_relative "production"
require_relative "reply"

module Meitner
  # The app that a rackup file builds.
  class RackApp
    DEFAULT_FILE = "config.ru"
    HANDLER = /^def handler\b/

    def initialize(package, entrypoint)
      @file = package.single_file || find(package.root, entrypoint.to_s.empty? ? DEFAULT_FILE : entrypoint)
      @name = @file.delete_prefix("#{package.root}/")
      Production.apply(package.root)
      activate(package)
      @app = build(File.read(@file, mode: "rb:BOM|UTF-8").encode(Encoding::UTF_8))
      raise Refusal, "#{@name} runs a #{@app.class}, which has no method `call`" unless @app.respond_to?(:call)

      # Only now: these load gems, such as logger, of which the app may have its own versions.
      require_relative "env"
      require_relative "rails_assets"
      RailsAssets.install if defined?(::Rails::Application)
    end

    def answer(call)
      env = Env.build(call.head.split("\n", -1), call.read_body)
      env.transform_values! { _1.is_a?(String) ? label(_1) : _1 }
      env["REQUEST_URI"] = env["SCRIPT_NAME"] + env["REQUEST_URI"]
      env["rack.multithread"] = true
      Reply.deliver(call, triple(@app.call(env)))
    ensure
      Env.clean(env) if env
    end

    private

    def find(root, name)
      file = File.expand_path(name, root)
      return file if file.start_with?("#{root}/") && file.end_with?(".ru") && File.file?(file)

      raise Refusal, "the package has no rackup file #{name}. A method that answers calls needs the interface " \
                     "handler, and a program that listens needs the interface server"
    end

    # As `bundle exec` would. The platform's Rack stands in if the app has none.
    def activate(package)
      package.vendor.activate
      rack = Libraries.await_rack
      if package.vendor.gemfile
        # Bundler would refuse another version of what the runtime has used, such as io-wait.
        Gem.loaded_specs.delete_if { |name, _| name != "bundler" }
        require "bundler/setup"
      end
      $LOAD_PATH << rack unless $LOAD_PATH.include?(rack)
      require "rack"
    end

    def build(text)
      Rack::Builder.new_from_string(text, @file)
    rescue RuntimeError => e
      # Rack has no class for this error.
      raise unless e.message == "missing run or map statement"
      raise Refusal, "#{@name} defines a handler; deploy it with the interface handler" if HANDLER.match?(text)

      raise Refusal, "#{@name} never calls `run`. A program that listens needs the interface server"
    end

    # Rack wants bytes wherever there is more than ASCII, and apps want text elsewhere.
    def label(value) = value.dup.force_encoding(value.ascii_only? ? Encoding::UTF_8 : Encoding::BINARY)

    def triple(result)
      # Rack 2 takes a Rack::Response too.
      status, headers, body = result.to_a if result.is_a?(Array) || result.is_a?(Rack::Response)
      raise TypeError, "a Rack app must return [status, headers, body], not this #{result.class}" unless body

      [status, headers, Chunked.used?(headers) ? Chunked.new(body) : body]
    end
  end
end
