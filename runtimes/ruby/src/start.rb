# frozen_string_literal: true

# Runs the command line of a server where it finds the package's gems and their programs.

require_relative "meitner/production"
require_relative "meitner/vendor"

def add_to(name, folders)
  ENV[name] = [*ENV.fetch(name, "").split(":"), *folders].join(":") unless folders.empty?
end

root = Dir.pwd
vendor = Meitner::Vendor.new(root)
Meitner::Production.apply(root)

# After the runtime's own `ruby` and `bundle`, and before the system's programs.
own, *system = ENV.fetch("PATH").split(":")
ENV["PATH"] = [own, *vendor.gem_path.map { "#{_1}/bin" }, "#{root}/bin", *system].join(":")
add_to("RUBYLIB", vendor.load_path)
add_to("GEM_PATH", vendor.gem_path + Gem.path)
if vendor.gemfile
  ENV["BUNDLE_GEMFILE"] ||= vendor.gemfile
  ENV["RUBYOPT"] = "-rbundler/setup #{ENV.fetch("RUBYOPT", "")}".strip
end
exec("/bin/sh", "-c", ARGV.fetch(0), close_others: false)
