#!/bin/sh
# Fills the folder named by the first argument with what every build would compile anew: `cache`, a build cache of the
# standard library and the worker, and `builder`. Go checks both against the sources, so stale ones only cost time.
set -eu

lib=$(realpath "$1")
runtime=$(dirname "$(realpath "$0")")

if [ -z "${MEITNER_RUNTIME:-}" ]; then
  # Start again with a job's variables. The host's settings for Go would make entries that no job looks for.
  root=$(GOTOOLCHAIN=local GOENV=off GOFLAGS='' go env GOROOT)
  exec env -i PATH="$runtime/bin:/usr/local/bin:/usr/bin:/bin" TMPDIR="${TMPDIR:-/tmp}" GOROOT="$root" \
    MEITNER_RUNTIME="$runtime" MEITNER_INTERPRETER="$root/bin/go" nice sh "$0" "$lib"
fi

HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
trap 'exit 1' TERM
export HOME GOCACHE="$lib/cache" GOPROXY=off
mkdir "$GOCACHE" "$HOME/sample"

# A host may have a C compiler and no headers.
go build -C "$HOME" std || CGO_ENABLED=0 go build -C "$HOME" std
go build -C "$runtime" -o "$lib/builder" ./builder
cd "$HOME/sample"
echo 'package main' >main.go
DEPLOY_PKG=$HOME/built "$lib/builder" >/dev/null
rm -f "$GOCACHE/trim.txt"
