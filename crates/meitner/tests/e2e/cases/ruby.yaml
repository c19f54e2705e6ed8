- name: an empty entrypoint means handler, whose optional parameter stays unfilled, and it can require the standard library
  entrypoint: ""
  code: |
    %w[json logger net/http openssl yaml csv bigdecimal zlib securerandom rexml/document matrix].each { require _1 }

    def handler(context = "none")
      [context, CSV.parse("a,b")[0][1], (BigDecimal("0.1") * 3).to_s("F"), YAML.safe_load("k: é")["k"],
       OpenSSL::Digest.hexdigest("SHA256", "")[0, 8], Matrix[[2]].trace, ENV["WORD"] + "é"].join(" ")
    end
  env: {WORD: "\"ü\\😀"}
  calls:
    - {status: 200, is: "none b 0.3 é e3b0c442 2 \"ü\\😀é", reply_headers: {content-type: text/plain; charset=utf-8}}
    - {method: PATCH, path: /a/b, body: unread, status: 200}

- name: the context has the environment, the logger and the request of Rack 2.2
  entrypoint: serve
  code: |
    def serve(context)
      request = context.request
      context.logger.debug("called")
      case request.path
      when "/params" then "#{request.params["a"]} #{request[:b]} #{request.body.read}"
      when "/read-first" then "#{request.body.read} #{request.params["b"]}"
      when "/headers" then "#{request.headers["X-Shop-Event-Type"]} #{request.headers.key?("Content-Type")}"
      when "/upload" then request.params["f"][:tempfile].read
      when "/variables"
        request.path_parameters["a"] = "route"
        request.params["a"]
      else "#{context.env["REQUEST_METHOD"]} #{request.is_a?(Rack::Request)} #{request.url}"
      end
    end
  calls:
    - {method: POST, path: "/params?a=%C3%A9", headers: {content-type: application/x-www-form-urlencoded}, body: b=2, is: é 2 b=2}
    - {method: POST, path: /read-first, headers: {content-type: application/x-www-form-urlencoded}, body: b=2, is: b=2 2}
    - {method: POST, path: /headers, headers: {x-shop-event-type: ADDED, content-type: text/plain}, body: x, is: ADDED false}
    - method: POST
      path: /upload
      headers: {content-type: multipart/form-data; boundary=B}
      body: "--B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.txt\"\r\n\r\ncontent\r\n--B--\r\n"
      is: content
    - {path: "/variables?a=query", is: route}
    - {method: DELETE, path: /other, has: "DELETE true http://"}

- name: results follow Rack's rules, and a failure is a plain 500 that the instance survives
  code: |
    def handler(context)
      case context.request.path
      when "/triple" then [201, { "X-A" => "b", "X-Number" => 7 }, ["é", "!".b]]
      when "/finished" then Rack::Response.new(["made"], 202, { "Content-Type" => "text/x-made" }).finish
      when "/response" then Rack::Response.new.tap { _1.header["X-A"] = "old" }.tap { _1.write("written") }
      when "/block" then Rack::Response.new.finish { |out| 2.times { out.write("piece ") } }
      when "/header-hash" then [200, Rack::Utils::HeaderHash.new("X-A" => "hashed"), []]
      when "/callable" then [200, {}, ->(stream) { (stream << "a" << "b").close }]
      when "/enumerator" then (1..3).each
      when "/html" then "<html>hi</html>"
      when "/nil" then nil
      when "/number" then 42
      when "/list" then %w[a b]
      when "/bad-header" then [200, { "x-a" => "b\r\nx-b: c" }, []]
      when "/early" then Enumerator.new { raise "secret" }
      when "/exit" then exit 3
      when "/deep" then handler(context)
      else raise NotImplementedError, "secret"
      end
    end
  calls:
    - {path: /triple, status: 201, is: é!, reply_headers: {x-a: b, x-number: "7"}}
    - {path: /finished, status: 202, is: made, reply_headers: {content-type: text/x-made}}
    - {path: /response, status: 200, is: written, reply_headers: {x-a: old}}
    - {path: /block, is: "piece piece "}
    - {path: /header-hash, is: "", reply_headers: {x-a: hashed}}
    - {path: /callable, is: ab}
    - {path: /enumerator, is: "123"}
    - {path: /html, reply_headers: {content-type: text/html; charset=utf-8}}
    - {path: /nil, status: 200, is: ""}
    - {path: /list, status: 500}
    - {path: /bad-header, status: 500}
    - {path: /early, status: 500, lacks: secret}
    - {path: /exit, status: 500}
    - {path: /deep, status: 500}
    - {path: /raise, status: 500, is: 500 Internal Server Error}
    - {path: /number, status: 200, is: "42"}

- name: helpers load once without a require, and tests and scripts do not run
  files:
    app.rb: |
      require_relative "lib/counted"
      $stdout.sync = true

      def handler = [shout(Words::HELLO), $loads, PLUGINS.join, Search.name, LIMITS[:rows], double(2)].join(" ")
    helpers.rb: |
      def shout(text) = text.upcase
    limits.rb: |
      LIMITS = {}
      LIMITS[:rows] = 5
    maths.rb: |
      #!/usr/bin/env ruby
      def double(number) = number * 2
      abort "ran as a program" if __FILE__ == $PROGRAM_NAME
    lib/counted.rb: "$loads = ($loads || 0) + 1\nPLUGINS = []\n"
    lib/deep/words.rb: "module Words\n  HELLO = 'hello'\nend\n"
    plugins/one.rb: "PLUGINS << 'plugin'\n"
    scripts/search.rb: "class Search; end\n"
    seed.rb: "raise 'a script ran'\n"
    release.rb: "def release = raise('a script ran')\nrelease\n"
    scripts/migrate.rb: "raise 'a script ran'\n"
    bin/console.rb: "def handler = 'a stand-in'\n"
    app_test.rb: "raise 'a test ran'\n"
    lib/checks.rb: "require 'minitest/autorun'\nraise 'a test ran'\n"
    test/app.rb: "raise 'a test ran'\n"
    spec/app_spec.rb: "this does not ( parse\n"
  calls:
    - {status: 200, is: HELLO 1 plugin Search 5 4}

- name: a byte-order mark and CRLF change nothing
  files:
    main.rb: "\uFEFF# frozen_string_literal: true\r\ndef handler\r\n  <<~TEXT + word\r\n    é\r\n  TEXT\r\nend\r\n"
    word.rb: "\uFEFFdef word = 'ok'\r\n"
    seed.rb: "\uFEFF#!/usr/bin/env ruby\r\nraise 'a script ran'\r\n"
  calls:
    - {is: "é\nok"}

- name: a syntax error names its file and line
  files:
    main.rb: "def handler = 'ok'\n"
    lib/bad.rb: "\uFEFFx = 1\r\ny = )\r\n"
  fails: ["lib/bad.rb, line 2", SyntaxError]

- name: an error at load names its line
  code: |
    def handler = "ok"
    require "no_such_gem"
  fails: ["main.rb, line 2", no_such_gem]

- name: a method that only Ruby defines is no entrypoint
  entrypoint: exit
  code: |
    def handler = "ok"
  fails: ["the entrypoint 'exit' is not defined"]

- name: vendored gems win over the interpreter's, and only what is required of them is run
  files:
    main.rb: |
      require "json"
      def handler(context) = "#{JSON::VERSION} #{context.request.params["a"]}"
    vendor/bundle/ruby/2.7.0/gems/json-99.0/lib/json.rb: "module JSON\n  VERSION = 'vendored'\nend\n"
    vendor/bundle/ruby/2.7.0/gems/json-99.0/lib/unused.rb: "raise 'a vendored file ran'\n"
  calls:
    - {path: "/?a=b", is: vendored b}

- name: a Gemfile with no lock file is installed, native code included
  files:
    Gemfile: "\uFEFFruby '2.7.1'\r\ngem 'answer', path: 'gems/answer'\r\n"
    main.rb: |
      require "answer"
      def handler = Answer.value.to_s
    gems/answer/answer.gemspec: |
      Gem::Specification.new("answer", "1.0") do |spec|
        spec.summary = "Answers"
        spec.authors = ["Test"]
        spec.require_paths = ["source"]
        spec.extensions = ["ext/extconf.rb"]
      end
    gems/answer/source/answer.rb: "module Answer; end\nrequire 'answer_native'\n"
    gems/answer/ext/extconf.rb: "require 'mkmf'\ncreate_makefile('answer_native')\n"
    gems/answer/ext/answer.c: |
      #include <ruby.h>
      static VALUE value(VALUE self) { return INT2NUM(42); }
      void Init_answer_native(void) { rb_define_singleton_method(rb_define_module("Answer"), "value", value, 0); }
  calls:
    - {is: "42"}

- name: a lock file from another platform and another Bundler is used, and bundler/setup works
  files:
    Gemfile: "gem 'greeter', path: 'vendor/greeter'\n"
    Gemfile.lock: "\uFEFFPATH\r\n  remote: vendor/greeter\r\n  specs:\r\n    greeter (1.0)\r\n\r\nGEM\r\n  specs:\r\n\r\n\
      PLATFORMS\r\n  arm64-darwin-23\r\n  x64-mingw-ucrt\r\n\r\nDEPENDENCIES\r\n  greeter!\r\n\r\n\
      CHECKSUMS\r\n  greeter (1.0)\r\n\r\nRUBY VERSION\r\n   ruby 9.0.0p0\r\n\r\nBUNDLED WITH\r\n   9.9.9\r\n"
    .bundle/config: "---\nBUNDLE_FROZEN: \"true\"\n"
    main.rb: |
      require "bundler/setup"
      Bundler.require
      def handler(context) = Rack::Response.new([Greeter.call(context.request.params["name"])]).finish
    vendor/greeter/greeter.gemspec: |
      Gem::Specification.new("greeter", "1.0") do |spec|
        spec.summary = "Greets"
        spec.authors = ["Test"]
      end
    vendor/greeter/lib/greeter.rb: "Greeter = ->(name) { \"Hello, #{name}\" }\n"
  calls:
    - {path: "/?name=Ada", is: "Hello, Ada"}

- name: a gem that is not there fails the build
  files:
    Gemfile: "gem 'absent', path: 'gems/absent'\n"
    main.rb: "def handler = 'ok'\n"
  fails: [gems/absent, Bundler could not install the gems]

- name: the check parses files and runs none
  files:
    main.rb: "\uFEFFraise 'it ran'\r\ndef handler(context) = 'ok'\r\n"
    bad.rb: "x = 1\ny = )\n"
  lint: {main.rb: null, bad.rb: "bad.rb, line 2", handler: null}

- name: the check wants the entrypoint at the top level
  files:
    main.rb: "class App\n  def handler = 'ok'\nend\n"
  lint: {main.rb: null, handler: "'handler' is not defined"}

- name: a handler runs in its code's folder, knows its mount path, and cannot refuse a call with a 200
  files:
    words.txt: beside the code
    main.rb: |
      def handler(context)
        request = context.request
        case request.path
        when "/file" then File.read("words.txt")
        when "/lambda" then { statusCode: 403, body: "no" }
        else [request.script_name == request.headers.fetch("X-Forwarded-Prefix", ""),
              request.url == "#{request.base_url}#{request.script_name}/where?a=b",
              request.env["REMOTE_ADDR"] == request.headers["X-Forwarded-For"]].join(" ")
        end
      end
  calls:
    - {path: /file, is: beside the code}
    - {path: /lambda, status: 500}
    - {path: "/where?a=b", is: true true true}
