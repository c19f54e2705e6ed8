# frozen_string_literal: true

# Parses the files named on standard input, and looks for the entrypoint. It runs none of the package.

require "json"
require_relative "meitner/package"

def complaint(file, root)
  RubyVM::InstructionSequence.compile(File.read(file, mode: "rb:UTF-8"), File.expand_path(file, root))
  nil
rescue SyntaxError, EncodingError, ArgumentError => e
  text = Meitner::Errors.locate(e, root)
  text.start_with?(file) ? text : "#{file}: #{text}"
rescue SystemCallError => e
  "#{file}: #{e.class.new.message}"
end

Encoding.default_external = Encoding::UTF_8
$VERBOSE = nil
order = JSON.parse($stdin.read)
package = Meitner::Package.new(Dir.pwd, order["entrypoint"])
# What a rackup file builds shows only when it runs.
missing = order["entrypoint"] && !order["entrypoint"].end_with?(".ru") && !package.may_define_entrypoint?
puts JSON.generate(
  files: order["files"].to_h { [_1, complaint(_1, package.root)] },
  entrypoint: (package.missing_entrypoint.message if missing)
)
