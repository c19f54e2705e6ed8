"""Starts the zygote. A script is compiled on every run, so the code lives in `_meitner`."""

import sys

# This folder is on the path only briefly: a function's `import main` must not find this file.
sys.path.insert(0, __file__.rpartition("/")[0] or ".")
from _meitner import zygote

del sys.path[0]
zygote.run(flask=sys.argv[1:] == ["flask"])
