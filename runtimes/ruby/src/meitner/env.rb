# frozen_string_literal: true

require "logger"
require "stringio"

module Meitner
  # Makes the Rack environment of a call.
  module Env
    CONSTANTS = {
      "SERVER_PROTOCOL" => "HTTP/1.1",
      "rack.version" => [1, 3].freeze,
      "rack.multithread" => false,
      "rack.multiprocess" => true,
      "rack.run_once" => false,
      "rack.errors" => $stderr,
      "rack.logger" => Logger.new($stderr, level: Logger::DEBUG)
    }.freeze
    UNPREFIXED = { "content-type" => "CONTENT_TYPE", "content-length" => "CONTENT_LENGTH" }.freeze
    PREFIX = "HTTP_X_FORWARDED_PREFIX"
    AUTHORITY = /\A(.+?)(?::(\d+))?\z/

    class << self
      # `lines` are those of the call's head.
      def build(lines, body)
        _, _, verb, target, *headers = lines
        path, _, query = target.partition("?")
        env = CONSTANTS.merge(
          "REQUEST_METHOD" => verb, "REQUEST_URI" => target, "REQUEST_PATH" => path, "PATH_INFO" => path.dup,
          "QUERY_STRING" => query, "rack.input" => StringIO.new(body)
        )
        add_headers(env, headers.each_slice(2))
        add_origin(env)
        # A chunked request has no length.
        env["CONTENT_LENGTH"] ||= body.bytesize.to_s unless body.empty?
        env
      end

      # Deletes the files that a form uploaded.
      def clean(env) = env["rack.tempfiles"]&.each { _1.close! if _1.respond_to?(:close!) }

      # As UTF-8, if it is that.
      def text(bytes) = bytes.force_encoding(Encoding::UTF_8).valid_encoding? ? bytes : bytes.b

      private

      def add_headers(env, pairs)
        # Rack spells "-" as "_". A name with "_" must not add to, replace or stand in for the header that it resembles.
        lookalikes, plain = pairs.partition { |name, _| name.include?("_") }
        plain.each { |name, value| add_header(env, name, value) }
        lookalikes.each do |name, value|
          add_header(env, name, value) unless env.key?(key(name)) || key(name).match?(/\AHTTP_(?:X_FORWARDED|CONTENT)_/)
        end
      end

      def add_header(env, name, value)
        key = key(name)
        separator = name == "cookie" ? "; " : ", "
        env[key] = env.key?(key) ? text(env[key].b << separator << value.b) : value
      end

      def key(name) = UNPREFIXED[name] || "HTTP_#{name.upcase.tr("-", "_")}"

      def add_origin(env)
        secure = env["HTTP_X_FORWARDED_PROTO"] == "https"
        env["HTTP_HOST"] = env["HTTP_X_FORWARDED_HOST"] if env.key?("HTTP_X_FORWARDED_HOST")
        name, port = AUTHORITY.match(env["HTTP_HOST"])&.captures
        env["HTTPS"] = "on" if secure
        env["rack.url_scheme"] = secure ? "https" : "http"
        env["SERVER_NAME"] = name || "localhost"
        env["SERVER_PORT"] = port || (secure ? "443" : "80")
        env["SCRIPT_NAME"] = env.fetch(PREFIX, "").dup
        env["REMOTE_ADDR"] = env.fetch("HTTP_X_FORWARDED_FOR", "127.0.0.1")
      end
    end
  end
end
