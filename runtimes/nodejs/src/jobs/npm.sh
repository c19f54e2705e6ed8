# shellcheck shell=sh
# Runs the package manager that sourced this, set up for a cell: npm, npx, pnpm or yarn.
manager=${0##*/}
if [ -n "$MEITNER_SERVER" ]; then
  commands=$(NODE_OPTIONS='' "$MEITNER_INTERPRETER" "$MEITNER_RUNTIME/server/script.js" "$manager" "$@") && eval "$commands; exit"
  # A job starts only once the base packages are there, but a server may start sooner.
  until [ -e "$MEITNER_PACKAGES/lib" ] || [ -s "$MEITNER_PACKAGES/error" ]; do sleep 0.1; done
fi

export npm_config_globalconfig="$MEITNER_RUNTIME/jobs/npmrc"
# The operator's registry goes in by that file, so that a package's own .npmrc can name another.
export MEITNER_NPM_REGISTRY="${NPM_CONFIG_REGISTRY:-${MEITNER_NPM_REGISTRY:-https://registry.npmjs.org/}}"
unset NPM_CONFIG_REGISTRY
# node-gyp would otherwise download the headers.
prefix=${MEITNER_INTERPRETER%/*/*}
[ ! -e "$prefix/include/node/node.h" ] || export npm_config_nodedir="$prefix"
[ -z "$MEITNER_NO_NETWORK" ] || export npm_config_fetch_retries=0

case $manager in
npm | npx) set -- "$MEITNER_PACKAGES/lib/node_modules/npm/bin/$manager-cli.js" "$@" ;;
*) set -- "$MEITNER_RUNTIME/jobs/other-manager.js" "$manager" "$@" ;;
esac
"$MEITNER_INTERPRETER" "$@" && exit
status=$?
[ -z "$MEITNER_NO_NETWORK" ] || echo "$MEITNER_NO_NETWORK" >&2
exit $status
