# frozen_string_literal: true

require_relative "call"
require_relative "errors"
require_relative "output"
require_relative "requires"

module Meitner
  # Runs an app's calls side by side, in a fixed set of threads.
  class Pool
    DEFAULT_THREADS = 16
    MAX_THREADS = 256

    # What one call sees of the channel: its own frames.
    class Lane
      def initialize(channel, lock)
        @channel = channel
        @lock = lock
        @frames = Queue.new
      end

      def <<(frame) = @frames << frame
      def read = @frames.pop
      def input? = !@frames.empty?
      def write(...) = @lock.synchronize { @channel.write(...) }
    end

    attr_reader :size

    def initialize(channel)
      @channel = channel
      @size = configured_size
      @writing = Mutex.new
      @lanes = {}
      @lanes_lock = Mutex.new
      @waiting = Queue.new
    end

    # Yields each call in one of the threads, until the agent asks the instance to stop.
    def serve(&)
      Output.install
      size.times { start_thread(&) }
      until (frame = @channel.read).kind == Channel::RETIRE
        @lanes_lock.synchronize { route(frame) }
      end
    end

    private

    def configured_size
      name = %w[MAX_THREADS RAILS_MAX_THREADS].find { ENV.key?(_1) } or return DEFAULT_THREADS
      count = Integer(ENV.fetch(name), 10, exception: false)
      return count if count&.between?(1, MAX_THREADS)

      raise Refusal, "#{name} must be a number from 1 to #{MAX_THREADS}, not #{ENV.fetch(name).inspect}"
    end

    def route(frame)
      if frame.kind == Channel::CALL
        @waiting << [frame, @lanes[frame.number] = Lane.new(@channel, @writing)]
      elsif frame.kind == Channel::IMPORTS
        @writing.synchronize { Requires.report_to(@channel) }
      elsif (lane = @lanes[frame.number])
        lane << frame
      end
    end

    def start_thread(&)
      thread = Thread.new { Kernel.loop { work(*@waiting.pop, &) } }
      thread.abort_on_exception = true
    end

    def work(frame, lane)
      Output.filed_under(frame.head.split("\n", 3)[1]) { yield Call.new(lane, frame) }
    ensure
      # The agent may have given the number to another call by now.
      @lanes_lock.synchronize { @lanes.delete(frame.number) if @lanes[frame.number].equal?(lane) }
    end
  end
end
