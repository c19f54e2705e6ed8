"""Adapts modules to a cell, and supplies `meitner`, when and if they are imported."""

from __future__ import annotations

import os
import sys
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

_LIBRARY = f"{os.path.dirname(os.path.dirname(__file__))}/library"

_waiting: dict[str, Callable[[Any], None]] = {}
# Every module that has been looked for, found or not, in the order in which the imports began.
requested: dict[str, None] = {}


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    sys.meta_path.append(_Library())
    after_import("ctypes.util", _adapt_libraries)
    after_import("mcp.server.transport_security", _adapt_mcp)
    if not os.path.islink("/dev/shm"):
        for name in ("heap", "shared_memory", "synchronize"):
            after_import(f"multiprocessing.{name}", _adapt_shared_memory)


def after_import(name: str, adapt: Callable[[Any], None]) -> None:
    if name in sys.modules:
        adapt(sys.modules[name])
    else:
        _waiting[name] = adapt


def _adapt_libraries(module: Any) -> None:
    from . import libraries

    libraries.adapt(module)


def _adapt_mcp(module: Any) -> None:
    from . import mcp_hosts

    mcp_hosts.adapt(module)


def _adapt_shared_memory(module: Any) -> None:
    from . import shared_memory

    shared_memory.adapt(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        requested[name] = None
        if name not in _waiting or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_adapt(module: Any) -> None:
            execute(module)
            _waiting[name](module)

        loader.exec_module = execute_and_adapt
        return spec


class _Library:
    """It is asked after the path has been searched, so a function's own `meitner` wins."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [_LIBRARY]) if name == "meitner" else None
