# shellcheck shell=bash disable=SC2034 # scripts/images reads the variables
# The runtime image has no Go: a worker is static, or links to the system's libraries through cgo.

# shellcheck source=runtimes/go/toolchain.sh
source runtimes/go/toolchain.sh

builder_stage() { download_go "$1/go"; }

builder_hook='ln -s /opt/meitner/go/bin/go /usr/bin/go && GOROOT=/opt/meitner/go sh /opt/meitner/runtime/fetch.sh /opt/meitner/packages/lib && chmod -R a+rX /opt/meitner/packages'
