# shellcheck shell=bash
# The Go of the builder image. Debian's own is older than Fission's.

GO_VERSION=1.26.12

# Makes FOLDER a GOROOT of that version. Any go command can fetch one as a module, and checks it against Go's checksum database.
download_go() {
  local root=$1 modules module
  install_packages go=golang-go
  modules=$(mktemp -d)
  module=golang.org/toolchain@v0.0.1-go$GO_VERSION.linux-$(go env GOHOSTARCH)
  (cd "$modules" && GOMODCACHE=$modules GOFLAGS=-modcacherw go mod download "$module")
  mv -T "$modules/$module" "$root"
  rm -rf "$modules"
  # A module can hold neither modes nor a second go.mod.
  chmod -R u+w,a+rX "$root"
  chmod -R a+x "$root/bin" "$root/pkg/tool"
  find "$root" -name _go.mod -exec sh -c 'cp "$1" "${1%/*}/go.mod"' - {} \;
}
