- name: the Rack example serves its page, its file and its routes
  example: rack
  interface: rack
  calls:
    - {has: 'href="{prefix}/greetings/Ada"'}
    - {path: /style.css, has: font-family, reply_headers: {content-type: text/css}}
    - {path: /greetings/Ada%20L, json: {greeting: "Hello, Ada L!"}}
    - {method: HEAD, path: /greetings/Ada, is: ""}
    - {path: /elsewhere, status: 404}

- name: a Rack app passes Rack::Lint, keeps its middleware, and knows where it is
  files:
    config.ru: "\uFEFFrequire_relative 'app'\r\nuse Rack::Lint\r\nuse Guard\r\nrun App.new\r\n__END__\r\nnot ruby (\r\n"
    seed.rb: raise "a file ran that nothing requires"
    app.rb: |
      Guard = Struct.new(:app) do
        def call(env) = env["PATH_INFO"] == "/admin" ? [401, {}, []] : app.call(env)
      end

      class App
        def call(env)
          request = Rack::Request.new(env)
          case request.path_info
          when "/where" then text("#{request.url} #{env["SERVER_NAME"]}:#{env["SERVER_PORT"]}")
          when "/client" then text(env["REMOTE_ADDR"] == env["HTTP_X_FORWARDED_FOR"] && request.scheme)
          when "/stage" then text(ENV.values_at("RACK_ENV", "APP_ENV", "RAILS_ENV").join(" "))
          when "/form" then text(request.POST["a"])
          when "/old" then [302, { "location" => "#{request.script_name}/stage" }, []]
          when "/pieces" then [200, {}, Enumerator.new { |out| 3.times { out << ("x" * 300_000) << _1.to_s } }]
          when "/chunked" then [200, { "transfer-encoding" => "chunked" }, ["2\r\nab\r\n1", "\r\nc\r\n0\r\n\r\n"]]
          when "/log" then text(puts("said by the app"))
          else raise "private detail"
          end
        end

        def text(value) = [200, { "content-type" => "text/plain" }, [value.to_s]]
      end
  interface: rack
  calls:
    - {path: /admin, status: 401}
    - {path: "/where?a=%C3%A9", is: "http://{host}{prefix}/where?a=%C3%A9 {host}"}
    - {path: /client, headers: {x_forwarded_proto: https}, is: http}
    - {path: /old, follow: true, is: production production production}
    - {method: PUT, path: /form, headers: {content-type: application/x-www-form-urlencoded}, body: a=b, is: b}
    - {path: /pieces, has: x2}
    - {path: /chunked, is: abc}
    - {path: /log, logs: said by the app}
    - {path: /raise, status: 500, lacks: private detail, logs: private detail}
    - {path: /admin, status: 401}

- name: a Rack app runs under Bundler, with its Gemfile's own Rack
  files:
    Gemfile: |
      gem "rack", path: "gems/rack"
      gem "greeter", path: "gems/greeter"
    config.ru: |
      Bundler.require
      run ->(_env) { [200, {}, ["#{GREETING} #{Rack::RELEASE} #{Gem.loaded_specs.key?("greeter")}"]] }
    gems/greeter/greeter.gemspec: Gem::Specification.new("greeter", "1.0") { _1.summary = _1.author = "Test" }
    gems/greeter/lib/greeter.rb: GREETING = "hello"
    gems/rack/rack.gemspec: Gem::Specification.new("rack", "99.0") { _1.summary = _1.author = "Test" }
    gems/rack/lib/rack.rb: |
      module Rack
        RELEASE = "own"
        class Builder
          def self.new_from_string(text, file) = new.instance_eval(text, file)
          def run(app) = app
        end
      end
  interface: rack
  calls:
    - {is: hello own true}

- name: RUBYOPT and RUBYLIB take effect, and one stage variable sets the others
  files:
    config.ru: |
      run ->(_env) { [200, {}, ["#{EARLY} #{ENV["APP_ENV"]}"]] }
    boot/early.rb: EARLY = "loaded first"
  flags: --env RUBYLIB=boot --env RUBYOPT=-rearly --env RACK_ENV=staging
  calls:
    - {is: loaded first staging}

- name: an error in config.ru names its line
  files: {config.ru: "require 'json'\nrun Missing\n"}
  fails: ["config.ru, line 2", Missing]

- name: what config.ru runs must be an app
  files: {config.ru: run "text"}
  fails: [config.ru runs a String]

- name: a handler is refused as a Rack app, with the interface that fits
  files: {main.rb: def handler = "ok"}
  flags: --interface rack --entrypoint config.ru
  fails: [interface handler]

- name: a Rack app is refused as a handler, with the interface that fits
  files: {config.ru: "run App", app.rb: "App = ->(_env) { [200, {}, []] }"}
  flags: --interface handler --entrypoint handler
  fails: [interface rack]

- name: a Procfile's commands find the Gemfile's gems, with and without bundle exec
  files:
    Procfile: "web: bundle exec ruby prepare.rb && ruby serve.rb\n"
    Gemfile: 'gem "listener", path: "gems/listener"'
    prepare.rb: |
      require "listener"
      File.write("prepared.txt", "prepared")
    serve.rb: |
      require "listener"
      Listener.run { "#{File.read("prepared.txt")} #{ENV["RACK_ENV"]} #{defined?(Bundler)}" }
    gems/listener/listener.gemspec: Gem::Specification.new("listener", "1.0") { _1.summary = _1.author = "Test" }
    gems/listener/lib/listener.rb: |
      require "socket"

      module Listener
        def self.run
          Socket.tcp_server_loop(ENV["HOST"], ENV["PORT"].to_i) do |client|
            client.write("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n#{yield}") if client.gets("\r\n\r\n")
          ensure
            client.close
          end
        end
      end
  interface: server
  calls:
    - {is: prepared production constant}
