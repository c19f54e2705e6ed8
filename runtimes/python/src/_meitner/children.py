"""Passes a function's imports on to the Python processes that it starts."""

from __future__ import annotations

import os
import sys
from _frozen_importlib import module_from_spec
from _frozen_importlib_external import PathFinder

from . import hooks, packages
from .source import LONE_MODULE, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

_RUNTIME = os.path.dirname(os.path.dirname(__file__))
_prepared = False


def export(source: Source) -> None:
    """Sets what bin/start sets for a server."""
    variables = os.environ
    variables["MEITNER_CODE"] = source.folder or source.file
    variables["MEITNER_ENTRYPOINT"] = source.entrypoint
    variables["MEITNER_INTERFACE"] = source.interface
    # The function's folder is not put here, where it would come before the standard library.
    variables["PYTHONPATH"] = f"{_RUNTIME}/startup:{variables.get('PYTHONPATH', '')}".rstrip(":")
    scripts = ":".join(packages.script_folders(source))
    system = variables.get("PATH") or os.defpath
    variables["PATH"] = f"{_RUNTIME}/bin:{scripts}:{system}:{source.root}/bin"
    if layer := packages.layer():
        variables["PATH"] += f":{layer}/bin"


def prepare() -> None:
    """Runs in the new process, before any of the function's code."""
    global _prepared
    if _prepared or not (path := os.environ.get("MEITNER_CODE")):
        return
    _prepared = True
    interface = os.environ.get("MEITNER_INTERFACE", "")
    source = Source(path, os.environ.get("MEITNER_ENTRYPOINT", ""), interface)
    hooks.install()
    packages.arrange(source)
    if source.name == LONE_MODULE:
        sys.meta_path.append(_LoneModule(source))
    if "MEITNER_DEBUG_PORT" in os.environ:
        from . import debug

        debug.listen(source)


def customize() -> None:
    """Runs the function's own sitecustomize, which tracing tools rely on."""
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


class _LoneModule:
    """Finds the module whose file has another name, so that its objects can be unpickled."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self._source.spec() if name == LONE_MODULE else None
