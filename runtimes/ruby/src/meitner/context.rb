# frozen_string_literal: true

require "logger"
require "stringio"
require_relative "request"

module Meitner
  # What a handler is given: the Rack environment of a call, its request, and a logger.
  class Context
    CONSTANTS = {
      "SCRIPT_NAME" => "",
      "SERVER_NAME" => "localhost",
      "SERVER_PORT" => "80",
      "SERVER_PROTOCOL" => "HTTP/1.1",
      "REMOTE_ADDR" => "127.0.0.1",
      "rack.version" => [1, 3].freeze,
      "rack.url_scheme" => "http",
      "rack.multithread" => false,
      "rack.multiprocess" => true,
      "rack.run_once" => false,
      "rack.errors" => $stderr,
      "rack.logger" => Logger.new($stderr, level: Logger::DEBUG)
    }.freeze
    UNPREFIXED = { "content-type" => "CONTENT_TYPE", "content-length" => "CONTENT_LENGTH" }.freeze
    PARAMETER_PREFIX = "x-fission-params-"

    # Yields the context for the head and body of a call, then deletes the files that its form uploaded.
    def self.open(head, body)
      context = new(head, body)
      yield context
    ensure
      context&.env&.[]("rack.tempfiles")&.each { _1.close! if _1.respond_to?(:close!) }
    end

    attr_reader :env

    def initialize(head, body)
      _, _, verb, target, *headers = head.split("\n", -1).map! { text(_1) }
      path, _, query = target.partition("?")
      @env = CONSTANTS.merge(
        "REQUEST_METHOD" => verb, "REQUEST_URI" => target, "REQUEST_PATH" => path, "PATH_INFO" => path.dup,
        "QUERY_STRING" => query, "rack.input" => StringIO.new(body), Request::PATH_PARAMETERS => {}
      )
      add_headers(headers.each_slice(2))
      # A chunked request has no length.
      @env["CONTENT_LENGTH"] ||= body.bytesize.to_s unless body.empty?
    end

    def request = @request ||= Request.new(env)
    def logger = env["rack.logger"]

    private

    def text(bytes) = bytes.force_encoding(Encoding::UTF_8).valid_encoding? ? bytes : bytes.b

    def add_headers(pairs)
      # Rack spells "-" as "_". A name with "_" must not add to, or replace, the header that it resembles.
      lookalikes, plain = pairs.partition { |name, _| name.include?("_") }
      plain.each { |name, value| add_header(name, value) }
      lookalikes.each { |name, value| add_header(name, value) unless env.key?(key(name)) }
    end

    def add_header(name, value)
      env[Request::PATH_PARAMETERS][name.delete_prefix(PARAMETER_PREFIX)] = value if name.start_with?(PARAMETER_PREFIX)
      key = key(name)
      separator = name == "cookie" ? "; " : ", "
      env[key] = env.key?(key) ? text(env[key].b << separator << value.b) : value
    end

    def key(name) = UNPREFIXED[name] || "HTTP_#{name.upcase.tr("-", "_")}"
  end
end
