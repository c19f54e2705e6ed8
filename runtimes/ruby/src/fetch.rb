# frozen_string_literal: true

# Puts Rack's `lib` folder into the folder named by the first argument.
# Cells prefer the host's Rack, which gets the host's updates. A copy of it serves should it be removed.

require "fileutils"
require "tmpdir"
require_relative "meitner/host_rack"

def download(home)
  version = File.read("#{__dir__}/rack-version").strip
  options = ["--version", version, "--install-dir", home, "--no-document", "--no-user-install"]
  unless system(RbConfig.ruby, "#{__dir__}/gem.rb", "install", "rack", *options, chdir: home, out: :err)
    abort "Cannot download Rack #{version}. Install it on this host (on Debian or Ubuntu: apt install ruby-rack)."
  end
  "#{home}/gems/rack-#{version}/lib"
end

Dir.mktmpdir do |home|
  lib = Meitner::HostRack.find&.full_require_paths&.first || download(home)
  FileUtils.cp_r("#{lib}/.", ARGV.fetch(0))
end
