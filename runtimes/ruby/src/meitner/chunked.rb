# frozen_string_literal: true

module Meitner
  # A body without the chunked encoding that its app has applied, as Rails does to a streamed page.
  # The platform frames each response itself.
  class Chunked
    SIZE_LINE = /\A(\h+)[^\n]*\n/
    CRLF_BYTES = 2

    def self.used?(headers)
      headers.any? { |name, value| name.to_s.casecmp?("transfer-encoding") && value.to_s.casecmp?("chunked") }
    end

    def initialize(body)
      @body = body
    end

    def each
      pending = "".b
      @body.each do |piece|
        pending << piece.b
        while (chunk = take(pending))
          yield chunk
        end
      end
    end

    def close = (@body.close if @body.respond_to?(:close))

    private

    # Removes the first chunk, if all of it is there. The empty one stays, and so hides any trailers.
    def take(pending)
      line = SIZE_LINE.match(pending) or return
      size = line[1].hex
      length = line[0].size + size + CRLF_BYTES
      pending.slice!(0, length)[line[0].size, size] if size.positive? && pending.size >= length
    end
  end
end
