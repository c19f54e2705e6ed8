# shellcheck shell=sh
# Prints the first value of a query parameter. It leaves percent-escapes as they are.
query() {
  printf '%s\n' "$QUERY_STRING" | tr '&+' '\n ' | grep -m1 "^$1=" | cut -d= -f2-
}
