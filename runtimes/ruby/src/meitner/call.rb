# frozen_string_literal: true

require_relative "channel"

module Meitner
  # The agent cancelled the call.
  class CallerLeft < IOError; end

  # One call, from its `CALL` frame to the final frame that frees the slot, with the flow control of both bodies.
  class Call
    FIRST_REQUEST_BYTES = 64 * 1024
    FIRST_RESPONSE_BYTES = 256 * 1024
    # How far the agent may run ahead with the request body.
    WINDOW_BYTES = 1024 * 1024

    attr_reader :head

    def initialize(channel, frame)
      @channel = channel
      @number = frame.number
      @head = frame.head
      @body = frame.body
      @received = frame.last
      @may_receive = FIRST_REQUEST_BYTES - @body.bytesize
      @may_send = FIRST_RESPONSE_BYTES
      @started = @ended = @cancelled = false
    end

    def started? = @started
    def ended? = @ended
    def cancelled? = @cancelled

    # Waits for the whole request body.
    def read_body
      until @received
        raise CallerLeft, "the call is over" if @cancelled

        if @may_receive < WINDOW_BYTES / 2
          @channel.write(Channel::CREDIT, @number, (WINDOW_BYTES - @may_receive).to_s)
          @may_receive = WINDOW_BYTES
        end
        take_frame
      end
      @body
    end

    # Sends a piece of the response as credit allows. Only the first piece takes `head` along.
    def write(head, piece, last: false)
      offset = 0
      while (room = await_room(piece.bytesize - offset)) < piece.bytesize - offset
        emit(head, piece.byteslice(offset, room), false)
        offset += room
      end
      emit(head, piece.byteslice(offset..), last)
    end

    # Ends a call whose caller has left.
    def abandon = emit("499", "", true)

    def fail_with(reason)
      @channel.write(Channel::FAIL, @number, reason)
      @ended = true
    end

    private

    def await_room(wanted)
      take_frame while !@cancelled && @started && !@ended && ((wanted.positive? && @may_send.zero?) || @channel.input?)
      raise CallerLeft, "the call is over" if @cancelled || @ended

      [@may_send, Channel::MAX_BODY_BYTES].min
    end

    def emit(head, bytes, last)
      if !@started
        @channel.write(Channel::REPLY, @number, head, bytes, last:)
      elsif last || !bytes.empty?
        @channel.write(Channel::DATA, @number, "", bytes, last:)
      end
      @started = true
      @ended = last
      @may_send -= bytes.bytesize
    end

    def take_frame
      frame = @channel.read
      return unless frame.number == @number

      case frame.kind
      when Channel::DATA then take_data(frame)
      when Channel::CREDIT then @may_send += frame.head.to_i
      when Channel::CANCEL then @cancelled = true
      end
    end

    def take_data(frame)
      @body << frame.body
      @may_receive -= frame.body.bytesize
      @received = frame.last
    end
  end
end
