# frozen_string_literal: true

def handler(context) # rubocop:disable Metrics -- one line for each case
  request = context.request
  query = request.query_string
  case request.path
  when %r{\A/describe} then "#{request.request_method} #{request.path} #{query} #{request.headers["X-Probe"]}"
  when "/echo" then [200, { "content-type" => "application/octet-stream" }, [request.body.read]]
  when "/status" then [418, { "x-answer" => "42", "set-cookie" => %w[a=1 b=2] }, ["teapot"]]
  when "/stream" then [200, {}, pieces("/tmp/#{query}")]
  when "/touch" then File.write("/tmp/#{query}", "") && "ok"
  when "/log" then log(query)
  when "/throw" then raise "private detail"
  when "/crash" then Process.kill(:KILL, Process.pid)
  when "/sleep" then sleep 1000
  when "/env" then ENV.fetch(query, "")
  when "/read" then File.binread(query)
  when "/count" then (@count = (@count || 0) + 1).to_s
  else [404, {}, []]
  end
end

def pieces(gate)
  Enumerator.new do |out|
    out << "first\n"
    sleep 0.01 until File.exist?(gate)
    out << "second\n"
  end
end

def log(text)
  puts "out #{text}"
  warn "err #{text}"
  "ok"
end
