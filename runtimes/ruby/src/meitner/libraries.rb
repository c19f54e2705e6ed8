# frozen_string_literal: true

require_relative "errors"
require_relative "host_rack"

module Meitner
  # Loads Rack: the package's own, else the host's, else the one that `fetch` brings.
  module Libraries
    PACKAGES = ENV.fetch("MEITNER_PACKAGES", "/nonexistent")
    FETCHED = "#{PACKAGES}/lib".freeze
    POLL_SECONDS = 0.02
    SAMPLE_CALL = "0\n0\nPOST\n/?a=b\nhost\nlocalhost\ncontent-type\napplication/x-www-form-urlencoded"

    @preloaded = []

    class << self
      # Called with true when a wait for Rack begins, and with false when it ends.
      attr_writer :on_wait

      # Loads in the zygote what most functions use. False if Rack is not there yet.
      def preload
        return false unless rack?

        before = $LOADED_FEATURES.dup
        load_rack
        %w[json time uri].each { require _1 }
        rehearse
        @preloaded = ($LOADED_FEATURES - before).map { File.basename(_1) }
        GC.start
        true
      end

      def preloaded? = !@preloaded.empty?

      # Whether these folders hold another version of something preloaded, which cannot be unloaded.
      def preloaded_any?(folders) = folders.any? { File.directory?(_1) && Dir.children(_1).intersect?(@preloaded) }

      # Whether Rack can be loaded without waiting.
      def rack? = @loaded || !rack_folder.nil?

      def load_rack
        return if @loaded

        # Not activated as a gem: Bundler would take that off the load path again.
        $LOAD_PATH << await_rack
        require_relative "context"
        @loaded = true
      end

      # The folder that holds Rack.
      def await_rack
        folder = rack_folder
        return folder if folder

        @on_wait&.call(true)
        Kernel.sleep(POLL_SECONDS) until rack? || File.exist?(FETCHED) || (cause = failure)
        @on_wait&.call(false)
        rack_folder or raise Refusal, "Rack is not installed: #{cause || "the base packages lack it"}"
      end

      private

      def rack_folder
        [*$LOAD_PATH, *HostRack.find&.full_require_paths, FETCHED].find { File.file?("#{_1}/rack.rb") }
      end

      def failure
        File.read("#{PACKAGES}/error").strip
      rescue Errno::ENOENT
        nil
      end

      # Much of Rack is loaded on first use.
      def rehearse
        Context.open(SAMPLE_CALL.b, "c=d".b) do |context|
          request = context.request
          Rack::Response.new([JSON.generate([request.params, request.headers, request.url])]).finish
        end
      end
    end
  end
end
