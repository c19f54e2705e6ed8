# frozen_string_literal: true

require_relative "rack2"

module Meitner
  # Rack's request with Fission's additions. It acts as that of Rack 2.2 under Rack 3 too.
  class Request < Rack::Request
    PATH_PARAMETERS = "meitner.path_parameters"

    # The `HTTP_*` entries of the environment, under names such as `X-Request-Id`.
    def headers
      @headers ||= env.filter_map do |key, value|
        [key.delete_prefix("HTTP_").split("_").map(&:capitalize).join("-"), value] if key.start_with?("HTTP_")
      end.to_h
    end

    # The variables of the route's template, by their names in lower case.
    def path_parameters = get_header(PATH_PARAMETERS)

    # Below the function's route. `script_name` has the rest, and `url` has both.
    def path = path_info
    def url = "#{base_url}#{script_name}#{fullpath}"

    def params = @params ||= super.merge(path_parameters)
    def [](name) = params[name.to_s]
    def values_at(*names) = names.map { self[_1] }

    def []=(name, value)
      params[name.to_s] = value
    end

    # Parsing a form does not use up the body, nor does reading the body lose the form.
    def POST # rubocop:disable Naming/MethodName
      body.rewind
      super
    ensure
      body.rewind
    end
  end
end
