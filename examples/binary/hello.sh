#!/bin/sh
# The request is in the variables and on stdin. What is printed is the response.
# shellcheck source=examples/binary/query.sh
. /userfunc/deployarchive/query.sh

name=$(query name)
printf 'Hello, %s!\n' "${name:-world}"
