# frozen_string_literal: true

require_relative "call"
require_relative "errors"
require_relative "function"
require_relative "libraries"
require_relative "package"
require_relative "requires"
require_relative "tiny_json"

module Meitner
  # The life of an instance: load one function, then answer its calls. A handler gets them one at a time.
  class Instance
    # Made ahead of need: there may be no memory to make it with.
    OUT_OF_MEMORY = TinyJSON.generate(kind: "out_of_memory", message: "The function ran out of memory.")
    CUT_OFF = TinyJSON.generate(kind: "crash", message: "The function raised an exception part-way through its reply.")
    SERVER_ERROR = "500\ncontent-type\ntext/plain; charset=utf-8"

    class << self
      # What a warm process has done for the instances that it forks.
      attr_accessor :warm
    end

    def initialize(channel)
      @channel = channel
    end

    # Returns when an app is asked to stop. Otherwise the process ends when the agent closes the channel.
    def run
      @channel.write(Channel::HELLO, 0, %({"pid":#{Process.pid}}))
      Libraries.on_wait = ->(waiting) { @channel.write(Channel::WAITING, 0, waiting ? '"packages"' : "null") }
      kind, head = load_function(TinyJSON.parse(@channel.read.head))
      @channel.write(kind, 0, head)
      return @pool.serve { answer(_1) } if @pool

      Kernel.loop do
        frame = @channel.read
        Requires.report_to(@channel) if frame.kind == Channel::IMPORTS
        # Any other frame belongs to a call that has ended.
        answer(Call.new(@channel, frame)) if frame.kind == Channel::CALL && @function
      end
    end

    private

    # Carries out a `LOAD`, and returns the kind and head of the answer.
    def load_function(order)
      package = Package.new(order["path"], order["entrypoint"])
      rack = order["interface"] == "rack"
      return Channel::SWITCH, '{"variant":"bare"}' if needs_bare?(package.vendor, rack)

      ENV.update(order["env"] || {})
      Dir.chdir(package.root)
      loaded = Requires.watch(package) { rack ? load_app(package, order["entrypoint"]) : load_handler(package) }
      cause = Instance.warm&.mismatch(package)
      cause ? [Channel::UNFIT, TinyJSON.quote(cause)] : [Channel::LOADED, loaded]
    rescue NoMemoryError
      [Channel::FAIL, OUT_OF_MEMORY]
    rescue Exception => e
      Errors.log(e)
      [Channel::FAIL, TinyJSON.generate(kind: "load", message: Errors.locate(e, package&.root))]
    end

    # Under Bundler, an app decides the version of every gem.
    def needs_bare?(vendor, rack)
      return false if Instance.warm

      rack && vendor.gemfile ? Libraries.preloaded? : Libraries.preloaded_any?(vendor.load_path)
    end

    def load_handler(package)
      @function = Function.new(package)
      '{"slots":1,"imports":true}'
    end

    def load_app(package, entrypoint)
      require_relative "pool"
      require_relative "rack_app"
      @function = RackApp.new(package, entrypoint)
      @pool = Pool.new(@channel)
      %({"slots":#{@pool.size},"stops":true,"imports":true})
    end

    def answer(call)
      @function.answer(call)
    rescue NoMemoryError
      call.fail_with(OUT_OF_MEMORY) unless call.ended?
    rescue SignalException
      raise
    rescue Exception => e
      # The log comes first, to be filed under this call.
      Errors.log(e) unless e.is_a?(CallerLeft)
      recover(call) unless call.ended?
    end

    def recover(call)
      if call.cancelled? then call.abandon
      elsif call.started? then call.fail_with(CUT_OFF)
      else
        call.write(SERVER_ERROR, "500 Internal Server Error", last: true)
      end
    end
  end
end
