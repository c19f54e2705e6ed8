"""Starts the zygote. A script is compiled on every run, so the code lives in `_meitner`."""

import sys

# This folder is on the path only briefly: a function's `import main` must not find this file.
folder = __file__.rpartition("/")[0] or "."
sys.path.insert(0, folder)
if __name__ == "__main__":
    from _meitner import zygote

    sys.path[:] = [entry for entry in sys.path if entry != folder]
    zygote.run(variant="".join(sys.argv[1:]))
else:
    # `multiprocessing` runs its parent's script in each process that it spawns.
    from _meitner import children

    sys.path.remove(folder)
    children.prepare()
