# frozen_string_literal: true

require_relative "channel"
require_relative "stream"

module Meitner
  # Turns what a handler returns into a response.
  module Reply
    HEADER_NAME = /\A[-\w!\#$%&'*+.^`|~]+\z/
    CONTROL_CHARACTER = /[\x00-\x08\x0a-\x1f\x7f]/
    HTML = /\A\s*<(?:!doctype html|html|head|body|h1|div|table|p)[\s>]/i
    LAMBDA_RESULT = "a Hash with statusCode is a result for AWS Lambda; return [status, headers, body]"

    class << self
      def deliver(call, result)
        status, headers, body = triple(result)
        begin
          whole = join(body)
          head = head(status, headers, whole)
          rest = whole || stream(call, head, body)
        ensure
          body.close if body.respond_to?(:close)
        end
        call.write(head, rest, last: true)
      end

      private

      def triple(result)
        return result.finish if defined?(Rack::Response) && result.is_a?(Rack::Response)

        raise TypeError, LAMBDA_RESULT if result.is_a?(Hash) && (result.key?(:statusCode) || result.key?("statusCode"))

        case result
        when Array
          result.size == 3 ? result : raise(TypeError, "an Array must be [status, headers, body]")
        when Enumerator then [200, nil, result]
        else [200, { "content-type" => content_type(text = result.to_s) }, text]
        end
      end

      def content_type(text)
        return "application/octet-stream" unless text.dup.force_encoding(Encoding::UTF_8).valid_encoding?

        HTML.match?(text.byteslice(0, 512).b) ? "text/html; charset=utf-8" : "text/plain; charset=utf-8"
      end

      # The body as one string, if it is in memory already.
      def join(body)
        case body
        when String, nil then body.to_s
        when Array then body.size == 1 ? body.first.to_s : body.map { _1.to_s.b }.join
        end
      end

      # The head waits for the first piece, so that a failure before it can still be a 500.
      def stream(call, head, body)
        out = Stream.new(call, head)
        if body.respond_to?(:each) then body.each { |piece| out.write(piece) }
        elsif body.respond_to?(:call) then body.call(out)
        else
          raise TypeError, "a body must respond to each or call, which #{body.class} does not"
        end
        ""
      end

      def head(status, headers, whole)
        code = status.respond_to?(:to_i) ? status.to_i : 0
        raise ArgumentError, "the status must be from 200 to 599, not #{status.inspect}" unless code.between?(200, 599)

        fields = []
        headers&.each { |name, values| fields.concat(fields(name.to_s.downcase, values)) }
        # Without this, a body that needs several frames would lose its length.
        large = whole && whole.bytesize > Channel::MAX_BODY_BYTES
        fields << ["content-length", whole.bytesize] if large && !fields.assoc("content-length")
        limit([code, fields].flatten.join("\n"))
      end

      # Rack 2 joins the values of a repeated header with newlines, and Rack 3 lists them.
      def fields(name, values)
        return [] if name.start_with?("rack.")
        raise ArgumentError, "#{name.inspect} is not a valid header name" unless HEADER_NAME.match?(name)

        [values].flatten.compact.flat_map { _1 == "" ? _1 : _1.to_s.b.split("\n") }.map do |value|
          raise ArgumentError, "the header #{name} holds a control character" if CONTROL_CHARACTER.match?(value)

          [name, value]
        end
      end

      def limit(head)
        return head if head.bytesize <= Channel::MAX_HEAD_BYTES

        raise ArgumentError, "the response headers are larger than #{Channel::MAX_HEAD_BYTES / 1024} KiB"
      end
    end
  end
end
