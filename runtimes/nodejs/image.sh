# shellcheck shell=bash disable=SC2034 # scripts/images reads the variables
packages=nodejs
# For node-gyp. npm comes with the base packages: Debian's would bring hundreds of packages with it.
builder_packages=libnode-dev,python3

stage() {
  node "$1/runtime/fetch.js" "$1/packages/lib"
}
