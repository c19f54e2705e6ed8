# shellcheck shell=bash disable=SC2034 # scripts/images reads the variables
# Debian's base has the shell, coreutils, findutils and grep. These are the rest of what Fission's image offers.
packages=binutils,busybox,libstdc++6
builder_packages=

# BusyBox stands in for each program that the image lacks, such as awk or wget.
# shellcheck disable=SC2016 # it is expanded in the image
hook='for name in $(busybox --list); do command -v "$name" >/dev/null || ln -s /usr/bin/busybox "/usr/local/bin/$name"; done'
