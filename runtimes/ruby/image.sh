# shellcheck shell=bash disable=SC2034 # scripts/images reads the variables
# The Ruby images. Rack is Debian's, so there is nothing to fetch.

# Bundler is for functions that require bundler/setup. GMP's headers come with Ruby's, so a gem can link its C++ library.
packages=ruby,ruby-rack,ruby-bundler,libgmpxx4ldbl
builder_packages=ruby-dev,libyaml-dev
