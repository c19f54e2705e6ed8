# shellcheck shell=bash
# What each stage of scripts/test needs; that script defines `is_full`. A failure to install is ignored where the test that needs
# the tool says so itself.

# shellcheck source=runtimes/go/toolchain.sh
source runtimes/go/toolchain.sh

install_rust() {
  has cargo || die "install Rust first: https://rustup.rs"
  install_packages cc=build-essential
}

# Each language's `lint` installs its own linters.
install_for_lint() {
  { cargo clippy --version && cargo fmt --version; } &>/dev/null || rustup component add clippy rustfmt
  install_packages shellcheck=shellcheck
  install_from_conda cargo-deny cargo-deny || true
  install_from_conda cargo-machete cargo-machete || true
  install_from_conda actionlint actionlint || true
}

install_for_unit() {
  install_packages python3=python3 openssl=openssl
  install_from_conda postgresql postgresql || true
}

install_for_standalone() {
  install_packages curl=curl openssl=openssl
  install_languages
  # What the tests' functions expect of the system.
  install_packages fc-match=fontconfig /usr/share/fonts/truetype/dejavu/DejaVuSans.ttf=fonts-dejavu-core \
    /usr/share/doc/libgomp1=libgomp1 /usr/include/postgresql/libpq-fe.h=libpq-dev
  install_packages pasta=passt ip=iproute2 zip=zip faketime=faketime chromium=chromium || true
  install_npm web
  install_mcp_clients
  unpack_packages prometheus prometheus promtool || true
  unpack_packages pebble pebble || true
  unpack_packages registry docker-registry || true
  install_services
}

# scripts/cluster and scripts/images install their own programs.
install_for_cluster() {
  install_packages openssl=openssl
  is_full || return 0
  install_packages zip=zip || true
  install_services
  install_mcp_clients
  install_gateway_api || true
  install_from_conda argocd argocd-cli=3.4.3 || true
  unpack_packages registry docker-registry || true
  # A test serves this from an index of its own.
  if [[ ! -d $TOOLS/wheels ]]; then
    make_venv python runtimes/python/src/requirements.txt runtimes/python/requirements-dev.txt
    "$TOOLS/python/bin/pip" download --quiet --no-deps --only-binary=:all: --python-version=3.13 --dest="$TOOLS/wheels.part" numpy
    mv "$TOOLS/wheels.part" "$TOOLS/wheels"
  fi
}

install_for_guest() { unpack_packages pebble pebble || true; }
install_for_nodes() { install_services; }
install_for_upgrade() { install_services; }

# The CRDs of HTTPRoute and ListenerSet.
install_gateway_api() {
  local module
  [[ -d $TOOLS/gateway-api ]] && return
  install_packages go=golang-go jq=jq && mkdir -p "$TOOLS" || return
  module=$(cd "$TOOLS" && go mod download -json sigs.k8s.io/gateway-api@v1.5.1 | jq -er .Dir) || return
  install -D --mode=644 --target-directory="$TOOLS/gateway-api" "$module"/config/crd/standard/*_{httproutes,listenersets}.yaml
}

# What a standalone server needs to run and build functions in every language.
install_mcp_clients() {
  make_venv mcp crates/meitner/tests/mcp-clients/requirements.txt
  install_npm crates/meitner/tests/mcp-clients
}

install_languages() {
  install_packages python3=python3 /usr/bin/python3=python3 node=nodejs npm=npm make=make unzip=unzip \
    php=php-cli composer=composer /usr/share/php/Monolog=php-monolog /usr/share/php/GuzzleHttp/Psr7=php-guzzlehttp-psr7 \
    ruby=ruby bundle=ruby-bundler /usr/share/doc/ruby-rack=ruby-rack /usr/share/doc/ruby-dev=ruby-dev
  python3 -c 'import ensurepip' 2>/dev/null || install_packages ensurepip=python3-venv
  install_packages "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h=python3-dev" \
    "$(node -p 'path.resolve(process.execPath, "../../include/node/node.h")')=libnode-dev"
  install_go
}

# Where the system's Go is too old, this fetches another and puts it on PATH.
install_go() {
  install_packages go=golang-go gcc=gcc /usr/include/stdio.h=libc6-dev
  sh runtimes/go/src/probe.sh >/dev/null && return
  mkdir -p "$TOOLS"
  [[ -d $TOOLS/go$GO_VERSION ]] || download_go "$TOOLS/go$GO_VERSION"
  PATH=$TOOLS/go$GO_VERSION/bin:$PATH
  echo "Using $TOOLS/go$GO_VERSION/bin; put it on PATH to run Go functions." >&2
}

# PostgreSQL and S3, and for the long tests Kafka.
install_services() {
  install_from_conda postgresql postgresql || true
  install_from_conda seaweedfs seaweedfs || true
  if is_full && install_packages java=default-jre-headless mvn=maven && [[ ! -d $TOOLS/kafka ]]; then
    step "Installing Kafka"
    mvn --quiet --batch-mode --file crates/harness/files/kafka.xml -DoutputDirectory="$TOOLS/kafka.part" \
      org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
    mv "$TOOLS/kafka.part" "$TOOLS/kafka"
  fi
}

# Lets this shell, and the tests that it starts, find what has been installed.
use_tools() {
  PATH=$PATH:$TOOLS/cargo-deny/bin:$TOOLS/cargo-machete/bin:$TOOLS/actionlint/bin:$TOOLS/seaweedfs/bin:$TOOLS/prometheus/usr/bin
  PATH=$PATH:$TOOLS/pebble/usr/bin
  [[ ! -d $TOOLS/go$GO_VERSION ]] || PATH=$TOOLS/go$GO_VERSION/bin:$PATH
  export MEITNER_TEST_WHEELS=$TOOLS/wheels
}
