# frozen_string_literal: true

# Loads Rack, and gives back to Rack 3 the parts of 2.2 that functions use.

# The platform has one limit on bodies, and Rack's own for forms is lower. It reads the variable once.
unless ENV.key?("RACK_QUERY_PARSER_BYTESIZE_LIMIT")
  ENV["RACK_QUERY_PARSER_BYTESIZE_LIMIT"] = (1 << 30).to_s
  borrowed = true
end
require "rack"
require "rack/utils"
ENV.delete("RACK_QUERY_PARSER_BYTESIZE_LIMIT") if borrowed

Rack::Response.alias_method(:header, :headers) unless Rack::Response.method_defined?(:header)
unless Rack::Utils.const_defined?(:HeaderHash, false)
  Rack::Utils::HeaderHash = Class.new(Rack::Headers) do
    def initialize(headers = {})
      super()
      update(headers)
    end
  end
end
