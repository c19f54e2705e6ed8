# shellcheck shell=sh
# Runs the pinned npm, set up for a job cell, as the program that sourced this: npm or npx.
export npm_config_globalconfig="$MEITNER_RUNTIME/jobs/npmrc"
# The operator's registry goes in by that file, so that a package's own .npmrc can name another.
export MEITNER_NPM_REGISTRY="${NPM_CONFIG_REGISTRY:-${MEITNER_NPM_REGISTRY:-https://registry.npmjs.org/}}"
unset NPM_CONFIG_REGISTRY
# node-gyp would otherwise download the headers.
prefix=${MEITNER_INTERPRETER%/*/*}
[ ! -e "$prefix/include/node/node.h" ] || export npm_config_nodedir="$prefix"
[ -z "$MEITNER_NO_NETWORK" ] || export npm_config_fetch_retries=0

"$MEITNER_INTERPRETER" "$MEITNER_PACKAGES/lib/node_modules/npm/bin/${0##*/}-cli.js" "$@" && exit
status=$?
[ -z "$MEITNER_NO_NETWORK" ] || echo "$MEITNER_NO_NETWORK" >&2
exit $status
