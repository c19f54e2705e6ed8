# frozen_string_literal: true

# Prints, as JSON, what a cell needs of the host to run this interpreter.
# Keep the syntax old enough for an unsupported Ruby to reach the version check.

require "rbconfig"

unless RUBY_ENGINE == "ruby" && Gem::Version.new(RUBY_VERSION) >= Gem::Version.new("3.1")
  abort "Meitner needs Ruby 3.1 or newer, but #{RbConfig.ruby} is #{RUBY_ENGINE} #{RUBY_VERSION}."
end

require "json"
require_relative "meitner/host_rack"

EXECUTABLE = File.realpath(RbConfig.ruby)

# The gems that one version of Ruby or another ships beside its standard library. They may share a folder with
# whatever else the host has installed, so they are picked by name.
BUNDLED_GEMS = %w[
  abbrev base64 benchmark bigdecimal bundler csv did_you_mean drb fiddle getoptlong logger matrix minitest mutex_m
  net-ftp net-imap net-pop net-smtp nkf observer ostruct power_assert prime pstore racc rake resolv-replace rexml
  rinda rss syslog test-unit
].freeze

# What native gems may link to, and what glibc opens by name to resolve hosts.
SYSTEM_LIBRARIES = %w[
  libstdc++.so.6 libgcc_s.so.1 libm.so.6 libz.so.1 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1
  libresolv.so.2 libnss_dns.so.2 libnss_files.so.2
].freeze

# Without it, LANG=C.UTF-8 has no effect.
LOCALE = "/usr/lib/locale/C.utf8"

def standard_library
  rubygems = $LOADED_FEATURES.find { |feature| feature.end_with?("/rubygems.rb") }
  RbConfig::CONFIG.values_at("rubylibdir", "rubyarchdir") +
    [rubygems, rubygems.chomp(".rb"), Gem.default_specifications_dir]
end

def gem_files
  specs = BUNDLED_GEMS.map { |name| Gem::Specification.find_all_by_name(name).max_by(&:version) }
  (specs << Meitner::HostRack.find).compact.flat_map do |spec|
    spec.default_gem? ? [] : [spec.loaded_from, spec.full_gem_path, spec.extension_dir]
  end
end

# Asks the dynamic loader what it would map for the interpreter plus `preload`.
def libraries(preload)
  variables = { "LD_TRACE_LOADED_OBJECTS" => "1", "LD_PRELOAD" => preload.join(" ") }
  trace = IO.popen(variables, [EXECUTABLE, "-v"], unsetenv_others: true, err: File::NULL, &:read)
  trace.scan(%r{(?:^\s*|=> )(/.*) \(0x}).flatten.map { |path| File.expand_path(path) }
end

def trust_store
  require "openssl"
  [OpenSSL::X509::DEFAULT_CERT_FILE]
rescue LoadError
  []
end

def outermost(paths)
  present = paths.uniq.select { |path| File.exist?(path) }
  present.reject { |path| present.any? { |other| path.start_with?("#{other}/") } }.sort
end

# A cell knows neither the operator's own gem folder nor the variables that name others.
Gem.use_paths(Gem.default_dir, Gem.default_path - [Gem.user_dir])
code = standard_library + gem_files
shared = libraries(SYSTEM_LIBRARIES + code.flat_map { |folder| Dir.glob("#{folder}/**/*.so") })
headers = RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir")
# Native gems are linked against one of these.
libruby = Dir.glob(File.join(RbConfig::CONFIG["libdir"], "libruby*"))
puts JSON.generate(
  executable: EXECUTABLE,
  version: RUBY_VERSION,
  mounts: outermost([EXECUTABLE, RbConfig.ruby, LOCALE] + code + shared + trust_store),
  hidden: [],
  tools: outermost(headers + libruby)
)
