# frozen_string_literal: true

module Meitner
  # Where a streamed body goes, each piece at once. A body that responds to `call`, as Rack 3 allows, is given one.
  class Stream
    def initialize(call, head)
      @call = call
      @head = head
      @closed = false
      # Frames from a body's own threads must not interleave.
      @lock = Mutex.new
    end

    def write(*pieces)
      raise IOError, "closed stream" if @closed

      pieces.map(&:to_s).sum do |piece|
        @lock.synchronize { @call.write(@head, piece) }
        piece.bytesize
      end
    end

    def <<(piece) = tap { write(piece) }
    def flush = tap { write("") }
    def closed? = @closed

    def close
      @closed = true
      nil
    end
    alias close_write close

    # The request body is in `request.body`.
    def read(length = nil, _buffer = nil) = length ? nil : +""
    def close_read = nil
  end
end
