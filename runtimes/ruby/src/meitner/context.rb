# frozen_string_literal: true

require_relative "env"
require_relative "request"

module Meitner
  # What a handler is given: the Rack environment of a call, its request, and a logger.
  class Context
    PARAMETER_PREFIX = "x-fission-params-"

    # Yields the context for the head and body of a call, then deletes the files that its form uploaded.
    def self.open(head, body)
      context = new(head, body)
      yield context
    ensure
      Env.clean(context.env) if context
    end

    attr_reader :env

    def initialize(head, body)
      lines = head.split("\n", -1).map! { Env.text(_1) }
      @env = Env.build(lines, body)
      @env[Request::PATH_PARAMETERS] = parameters = {}
      lines.drop(4).each_slice(2) do |name, value|
        parameters[name.delete_prefix(PARAMETER_PREFIX)] = value if name.start_with?(PARAMETER_PREFIX)
      end
    end

    def request = @request ||= Request.new(env)
    def logger = env["rack.logger"]
  end
end
