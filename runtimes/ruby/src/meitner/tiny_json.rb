# frozen_string_literal: true

module Meitner
  # Enough JSON for the agent's messages. Loading the json gem for them would shut out a package's own version.
  module TinyJSON
    TOKEN = /"(?:[^"\\]++|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]"]++/
    ESCAPE = /(?:\\u\h{4})+|\\./
    CONTROLS = { "b" => "\b", "f" => "\f", "n" => "\n", "r" => "\r", "t" => "\t" }.freeze

    class << self
      # Takes well-formed text. Numbers and booleans, which no message needs, become nil.
      def parse(text) = value(text.dup.force_encoding(Encoding::UTF_8).scan(TOKEN))

      # An object whose values are strings.
      def generate(**fields) = "{#{fields.map { |name, text| "\"#{name}\":#{quote(text)}" }.join(",")}}"

      def quote(text) = "\"#{text.gsub(/["\\\x00-\x1f]/) { "\\u#{_1.ord.to_s(16).rjust(4, "0")}" }}\""

      private

      def value(tokens)
        case (token = tokens.shift)
        when "{" then values(tokens, "}").each_slice(2).to_h
        when "[" then values(tokens, "]")
        when /\A"/ then token[1..-2].gsub(ESCAPE) { unescape(_1) }
        end
      end

      def values(tokens, closer)
        found = []
        found << value(tokens) until tokens.fetch(0) == closer
        tokens.shift
        found
      end

      def unescape(text)
        return CONTROLS.fetch(text[1], text[1]) unless text[1] == "u"

        [text.delete("\\\\u")].pack("H*").encode(Encoding::UTF_8, Encoding::UTF_16BE, invalid: :replace)
      end
    end
  end
end
