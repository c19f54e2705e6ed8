# shellcheck shell=bash disable=SC2034 # scripts/images reads the variables
# What Fission's image offers beyond the usual tools.
packages=binutils,busybox

# BusyBox stands in for each program that the image lacks, such as wget.
# shellcheck disable=SC2016 # it is expanded in the image
hook='for name in $(busybox --list); do command -v "$name" >/dev/null || ln -s /usr/bin/busybox "/usr/local/bin/$name"; done'
