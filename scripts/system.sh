# shellcheck shell=bash disable=SC2034 # scripts/images reads the variables
# What every language's images have on top of Debian's base, which brings the shell, coreutils, awk, tar, gzip, certificates,
# time zones and /etc/services.

## The layer `system`, in runtimes and builders

SYSTEM_PACKAGES=curl,procps,unzip,xz-utils,bzip2
# tzdata-legacy has names that are still in use, such as US/Eastern and Asia/Calcutta.
SYSTEM_PACKAGES+=,fontconfig,fonts-dejavu-core,media-types,tzdata-legacy
# The compiler's libraries. libquadmath exists only on some architectures, and a pattern may match nothing.
SYSTEM_PACKAGES+=',libstdc++6,libgomp1,libatomic1,libitm1,?exact-name(libquadmath0)'
# Those whose headers are in the toolchain, and not in the base.
SYSTEM_PACKAGES+=,libpq5,libmariadb3,libsqlite3-0,libffi8

LOCALES=$(echo {en_US,en_GB,de_DE,es_ES,fr_FR,it_IT,pt_BR,ru_RU,ja_JP,zh_CN}.utf8)

SYSTEM_HOOKS=(
  'echo meitner:x:10001:10001::/tmp:/bin/sh >>/etc/passwd && echo meitner:x:10001: >>/etc/group'
  # The cache holds each folder's time to the nanosecond, and a layer keeps only seconds.
  'find /usr/share/fonts /usr/local/share/fonts -type d -exec touch --date=@1 {} + && fc-cache --really-force --system-only'
  'ldconfig'
)

## The layer `toolchain`, in builders

TOOLCHAIN=build-essential,git,pkgconf,libpq-dev,libmariadb-dev-compat,libsqlite3-dev,libffi-dev,libssl-dev,zlib1g-dev

# Libraries that a builder may have alone: the sanitizers, and the compiler's plugin for GDB.
NOT_FOR_FUNCTIONS='^lib(.*san|cc1)\.so$'
