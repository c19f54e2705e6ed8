#!/bin/sh
# Prints, as JSON, what a cell needs of the host to run a worker, and what a job needs to build one.
set -eu

OLDEST_MINOR=22
# What cgo links to by default, and what glibc opens by name to resolve hosts. A worker without cgo is static.
LIBRARIES='libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 libresolv.so.2 libstdc++.so.6 libgcc_s.so.1
libnss_dns.so.2 libnss_files.so.2'

refuse() {
  echo "Meitner needs Go 1.$OLDEST_MINOR or newer (see https://go.dev/doc/install), but $1." >&2
  exit 1
}

# Turns lines into JSON strings, with commas between them.
strings() { sort -u | sed 's/[\\"]/\\&/g; s/.*/"&"/' | paste -sd, -; }

# Asks the dynamic loader what it would map for a program that uses all of LIBRARIES.
libraries() {
  env -i LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD="$(echo "$LIBRARIES" | tr '\n' ' ')" /bin/sh </dev/null 2>/dev/null |
    sed -n 's/^[^/]*\(\/.*\) (0x.*/\1/p'
}

go=$(command -v go) || refuse "there is no go on the server's PATH"
export GOTOOLCHAIN=local GOENV=off GOFLAGS=''
root=$("$go" env GOROOT) || refuse "$go does not run"
version=$("$go" env GOVERSION | sed -n 's/^[^0-9]*\(1\.[0-9][0-9a-z.]*\).*/\1/p')
minor=${version#1.}
minor=${minor%%[!0-9]*}
[ "${minor:-0}" -ge $OLDEST_MINOR ] || refuse "$go is ${version:-older}"

# Distributions keep parts of GOROOT elsewhere, behind links.
tools=$(echo "$root" && realpath "$root/src" "$root/pkg/include" "$root/pkg/tool")
printf '{"executable":%s,"version":"%s","mounts":[%s],"hidden":[],"tools":[%s]}\n' \
  "$(realpath "$root/bin/go" | strings)" "$version" "$(libraries | strings)" "$(echo "$tools" | strings)"
