# frozen_string_literal: true

module Meitner
  # Frames on the socket between an instance and the agent. The process ends when the agent closes it.
  class Channel
    CALL = 1
    REPLY = 2
    DATA = 3
    CREDIT = 4
    CANCEL = 5
    FAIL = 6
    HELLO = 7
    LOADED = 9
    SWITCH = 10
    RETIRE = 12
    WAITING = 14
    IMPORTS = 16
    UNFIT = 17

    LAST = 1
    MAX_HEAD_BYTES = 128 * 1024
    MAX_BODY_BYTES = 256 * 1024
    HEADER_BYTES = 14

    Frame = Struct.new(:kind, :last, :number, :head, :body)

    def initialize(socket)
      @socket = socket.binmode
      @socket.sync = true
    end

    def write(kind, number, head, body = "", last: false)
      @socket.write([kind, last ? LAST : 0, number, head.bytesize, body.bytesize, head, body].pack("CCVVVa*a*"))
    rescue Errno::EPIPE, Errno::ECONNRESET
      Process.exit!(0)
    end

    # Waits for a frame.
    def read
      kind, flags, number, head_bytes, body_bytes = take(HEADER_BYTES).unpack("CCVVV")
      Frame.new(kind, flags.anybits?(LAST), number, take(head_bytes), take(body_bytes))
    end

    # Whether a frame has begun to arrive. Does not wait.
    def input? = !@socket.wait_readable(0).nil?

    private

    def take(count)
      bytes = @socket.read(count)
      bytes&.bytesize == count ? bytes : Process.exit!(0)
    rescue Errno::ECONNRESET
      Process.exit!(0)
    end
  end
end
