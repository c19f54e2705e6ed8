# frozen_string_literal: true

require "cgi/escape"
require "json"

use Rack::Head
use Rack::Static, urls: ["/style.css"], root: "public"

# GET /greetings/Ada answers {"greeting":"Hello, Ada!"}.
map "/greetings" do
  run(lambda do |env|
    name = Rack::Utils.unescape_path(env["PATH_INFO"].delete_prefix("/"))
    [200, { "content-type" => "application/json" }, [JSON.generate(greeting: "Hello, #{name}!")]]
  end)
end

# SCRIPT_NAME is the path that the app is mounted under, so its links are right on any route.
run(lambda do |env|
  next [404, { "content-type" => "text/plain" }, ["Not found\n"]] unless env["PATH_INFO"] == "/"

  base = CGI.escapeHTML(env["SCRIPT_NAME"])
  page = <<~HTML
    <!doctype html>
    <title>Greeter</title>
    <link rel="stylesheet" href="#{base}/style.css">
    <a href="#{base}/greetings/Ada">Greet Ada</a>
  HTML
  [200, { "content-type" => "text/html; charset=utf-8" }, [page]]
end)
