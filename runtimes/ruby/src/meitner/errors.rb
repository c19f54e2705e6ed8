# frozen_string_literal: true

module Meitner
  # The function cannot be served as it is. The message is for its owner, and `place` is a file and line.
  class Refusal < StandardError
    attr_reader :place

    def initialize(message, place = nil)
      super(message)
      @place = place
    end
  end

  # Describes exceptions to the function's owner.
  module Errors
    RUNTIME = "#{File.dirname(__dir__)}/".freeze
    NO_NETWORK = ENV.fetch("MEITNER_NO_NETWORK", nil)
    UNREACHABLE = [Errno::ENETUNREACH, Errno::EHOSTUNREACH, Errno::EADDRNOTAVAIL, Errno::ECONNREFUSED].freeze
    PLACE = /\A(.+?):(\d+):/
    MAX_MESSAGE_CHARS = 4000
    MAX_FRAMES = 100

    class << self
      # Prints the error and its causes, without the runtime's own frames.
      def log(error)
        report = chain(error).map do |link|
          frames = (link.backtrace || []).reject { _1.start_with?(RUNTIME, "<internal:") }.first(MAX_FRAMES)
          [summary(link), *frames.map { "\tfrom #{readable(_1)}" }].join("\n")
        end
        # Not `warn`, which a function can silence.
        $stderr.write([report.join("\nCaused by "), *advice(error)].join("\n") << "\n")
      rescue IOError, SystemCallError
        nil
      end

      # A load error with its place in the package, such as `main.rb, line 3: NameError: …`.
      def locate(error, root)
        text = summary(error)
        file, line = place(error, "#{root}/")
        text = text.sub("SyntaxError: #{file}:#{line}:", "SyntaxError:")
        text = "#{file}, line #{line}: #{text}" if file
        text = text.gsub("#{root}/", "") if root
        [text[0, MAX_MESSAGE_CHARS], *advice(error)].join("\n")
      end

      private

      def place(error, prefix)
        return error.place if error.is_a?(Refusal)

        # A syntax error names its place in its message. Its backtrace leads to the `require`.
        lines = [*(message(error).lines if error.is_a?(SyntaxError)), *error.backtrace].map { readable(_1) }
        own = lines.select { _1.start_with?(prefix) }
        PLACE.match(own.find { !_1.start_with?("#{prefix}vendor/") } || own.first)&.captures
      end

      def summary(error) = error.is_a?(Refusal) ? message(error) : "#{error.class}: #{message(error)}"

      def message(error)
        readable(error.message.to_s).rstrip
      rescue StandardError
        ""
      end

      def readable(text) = text.dup.force_encoding(Encoding::UTF_8).scrub

      def chain(error) = Enumerator.produce(error, &:cause).take_while(&:itself)

      # The agent's explanation, if the error stems from the cell having no network.
      def advice(error)
        NO_NETWORK if NO_NETWORK && chain(error).any? { |link| [SocketError, *UNREACHABLE].any? { link.is_a?(_1) } }
      end
    end
  end
end
