"""Lets `ctypes.util.find_library` work with no loader's cache and no compiler to ask."""

import glob
import os
import sys
from typing import Any

_ARCHITECTURE = getattr(sys.implementation, "_multiarch", "")
_SYSTEM = [f"{top}/{end}" for top in ("/usr", "") for end in (f"lib/{_ARCHITECTURE}", "lib64")]


def adapt(module: Any) -> None:
    usual = module.find_library

    def find_library(name: str) -> str | None:
        return _search(name) or usual(name)

    module.find_library = find_library


def _search(name: str) -> str | None:
    """Looks where the loader does. The shortest numbered name is the one that programs link to."""
    own = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    for folder in [*own, *_SYSTEM]:
        plain = f"{folder}/lib{name}.so"
        if numbered := glob.glob(f"{glob.escape(plain)}.[0-9]*"):
            newest_first = sorted(numbered, key=_version, reverse=True)
            return os.path.basename(min(newest_first, key=lambda path: path.count(".")))
        # Among the system's libraries, a name with no number may be a script for the linker.
        if folder not in _SYSTEM and os.path.isfile(plain):
            return os.path.basename(plain)
    return None


def _version(path: str) -> list[int]:
    return [int(part) for part in path.rpartition(".so.")[2].split(".") if part.isdecimal()]
