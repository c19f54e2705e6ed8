# shellcheck shell=bash disable=SC2034 # scripts/images reads the variables
# The library is for programs that embed Python, such as uWSGI.
packages=python3,libpython3.13
builder_packages=python3-dev,python3-venv

# With the host's pip and its settings, for the image's Python.
stage() {
  PIP_PYTHON_VERSION=3.13 python3 -B "$1/runtime/fetch.py" "$1/packages/lib" --no-compile
}

# Cells cannot write bytecode, so it is made here. Naming the version fails the build if Debian's is not the one above.
hook='python3.13 -m compileall -q --invalidation-mode=unchecked-hash /opt/meitner'
