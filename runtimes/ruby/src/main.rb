# frozen_string_literal: true

# Starts the zygote, or one instance for a function whose variables must be there when Ruby starts.
# The variant `bare` preloads no gem, for packages that bring their own version of one.
# The variant `warm` is told what to preload.

require_relative "meitner/zygote"

Encoding.default_external = Encoding::UTF_8
variant = ARGV.shift
socket = UNIXSocket.for_fd(3)
if ENV.delete("MEITNER_INSTANCE")
  socket.close_on_exec = true
  $stdout.sync = true
  Meitner::Instance.new(Meitner::Channel.new(socket)).run
else
  Meitner::Zygote.run(socket, variant)
end
