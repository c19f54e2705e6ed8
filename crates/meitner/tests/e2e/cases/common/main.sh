#!/bin/sh
# The cases that every runtime shares, but for those that need a status, a stream or a process that lasts.
case ${REQUEST_URI%%\?*} in
  /describe*) printf '%s' "$REQUEST_METHOD ${REQUEST_URI%%\?*} $QUERY_STRING $HTTP_X_PROBE" ;;
  /echo) cat ;;
  /log) echo "err $QUERY_STRING" >&2 ;;
  /throw) echo "private detail" && exit 3 ;;
  /crash) kill -KILL "$PPID" ;;
  /sleep) sleep 1000 ;;
  /env) printf '%s' "$(printenv "$QUERY_STRING")" ;;
  /read) cat "$QUERY_STRING" ;;
esac
