# shellcheck shell=bash disable=SC2034 # scripts/images reads the variables
# The Ruby images. Rack is Debian's, so there is nothing to fetch.

# Bundler is for functions that require bundler/setup, and libstdc++ for native gems.
packages=ruby,ruby-rack,ruby-bundler,libstdc++6
builder_packages=ruby-dev,pkgconf,libssl-dev,libyaml-dev,zlib1g-dev
