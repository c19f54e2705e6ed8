"""Tells the agent which libraries a function has imported, so that a warm process can."""

from __future__ import annotations

import os
import sys

from . import hooks, packages
from .wire import MAX_BODY_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .source import Source

# Fewer modules take too little time to be worth the memory of a process.
_WORTH_REPORTING = 10
# Importing these starts an event loop, or runs a program.
_NEVER = (f"{__package__}.aio", f"{__package__}.sockets", f"{__package__}.debug", ".__main__")
_SWITCH = "MEITNER_WARM"

# How many modules had been looked for when this process was forked, or last reported.
_seen = 0


def begin() -> None:
    global _seen
    _seen = len(hooks.requested)


def report(source: Source) -> bytes:
    """One name to a line, in the order of their import. Empty if there is little to gain."""
    if len(hooks.requested) - _seen < _WORTH_REPORTING or os.environ.get(_SWITCH) == "off":
        return b""
    begin()
    libraries = _library_names(source)
    names = (name for name in list(hooks.requested) if name.partition(".")[0] in libraries)
    lines = "".join(
        f"{name}\n" for name in names if name in sys.modules and not name.endswith(_NEVER)
    )
    return lines.encode(errors="replace")[:MAX_BODY_BYTES].rpartition(b"\n")[0]


def attribute(module: object, name: str) -> Any:
    """Without waking a module that loads itself at its first use."""
    try:
        return object.__getattribute__(module, "__dict__").get(name)
    except AttributeError:
        return None


def _library_names(source: Source) -> set[str]:
    """The top-level modules that are not the function's own."""
    names = {*sys.stdlib_module_names, str(__package__)}
    layer = packages.layer()
    for name, module in list(sys.modules.items()):
        if "." in name or name in names:
            continue
        place = attribute(module, "__file__") or next(iter(attribute(module, "__path__") or ()), "")
        if packages.is_base(place) or (layer and os.path.realpath(place).startswith(f"{layer}/")):
            names.add(name)
    if source.folder and not layer:
        for folder in [*source.folders, f"{source.root}/{packages.INSTALLED}"]:
            names.update(_installed_in(folder))
    # The app itself may be in a package that was installed.
    return names - {source.name.partition(".")[0]}


def _installed_in(folder: str) -> Iterator[str]:
    """What an installer has recorded there, but for what it installed from the project's files."""
    for entry in os.listdir(folder) if os.path.isdir(folder) else ():
        record = f"{folder}/{entry}"
        if entry.endswith(".dist-info") and '"file:' not in _text(f"{record}/direct_url.json"):
            for line in _text(f"{record}/RECORD").splitlines():
                yield line.partition("/")[0].partition(".")[0]


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
