# shellcheck shell=bash disable=SC2034,SC2154 # scripts/images reads the variables, and sets $tree
# Debian 13 has only Node.js 20, so this is conda-forge's build. npm comes with the base packages.

# For node-gyp.
builder_packages=python3

# Otherwise Node.js trusts only the certificates that it was compiled with.
variables=(NODE_USE_SYSTEM_CA=1)

# Debian's OpenSSL, zlib, zstd and C++ library are new enough, and are left to it: an addon and the system libraries that it links
# then share one copy of each, which has Debian's settings and updates.
add_interpreter() {
  local version=24.16.0 home=$tree/usr/lib/nodejs from package
  from=$TOOLS/nodejs-$version
  install_from_conda nodejs-$version nodejs=$version

  mkdir -p "$home"/{bin,lib,include,licenses} "$tree"/usr/{bin,include}
  cp "$from/bin/node" "$home/bin"
  cp -P "$from"/lib/lib{node,uv,cares,nghttp2,sqlite3,icu{data,i18n,uc},brotli{common,dec,enc}}.so.* "$home/lib"
  cp -r "$from/include/node" "$home/include"
  cp -r "$from"/include/uv{,.h} "$home/include/node"
  for package in nodejs libuv c-ares libnghttp2 icu libbrotlicommon; do
    cp -r "$(jq -r .extracted_package_dir "$from/conda-meta/$package"-[0-9]*.json)/info/licenses" "$home/licenses/$package"
  done
  ln -s ../lib/nodejs/bin/node "$tree/usr/bin/node"
  ln -s ../lib/nodejs/include/node "$tree/usr/include/node"
  chmod -R a+rX,go-w "$tree"
}

stage() {
  node "$1/runtime/fetch.js" "$1/packages/lib"
}

# Fails if Debian's libraries lack a symbol that this build needs, or if ICU lacks its languages.
hook='LD_BIND_NOW=1 node -e "assert.equal(new Intl.DisplayNames(\"th\", {type: \"region\"}).resolvedOptions().locale, \"th\")"'
