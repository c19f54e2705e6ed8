# frozen_string_literal: true

require "json"

# GET /?name=Ada&lang=de answers {"greeting":"Hallo, Ada!"}. lib/greeting.rb is loaded without a `require`.
def handler(context)
  params = context.request.params
  greeting = Greeting.for(params.fetch("name", "world"), params.fetch("lang", "en"))
  return json(400, error: "lang must be one of #{Greeting::WORDS.keys.join(", ")}") unless greeting

  context.logger.info(greeting)
  json(200, greeting:)
end

def json(status, **fields)
  [status, { "content-type" => "application/json" }, [JSON.generate(fields)]]
end
