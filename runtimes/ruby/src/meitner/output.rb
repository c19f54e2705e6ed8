# frozen_string_literal: true

module Meitner
  # Starts each line that a call's thread prints with its request id, by which the agent files it.
  module Output
    class << self
      def install = [$stdout, $stderr].grep(IO).each { _1.extend(self) }

      def filed_under(request_id)
        Thread.current.thread_variable_set(:meitner_mark, "\x1e#{request_id}\x1e".b)
        yield
      ensure
        Thread.current.thread_variable_set(:meitner_mark, nil)
      end
    end

    def write(*pieces)
      text = pieces.map { _1.to_s.b }.join
      return 0 if text.empty?

      mark = Thread.current.thread_variable_get(:meitner_mark)
      marked = text.each_line.with_index.map { |line, index| index.zero? && @mid_line ? line : "#{mark}#{line}" }.join
      @mid_line = !text.end_with?("\n")
      super(marked)
      text.bytesize
    end
  end
end
