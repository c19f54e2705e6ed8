"""Finds and imports the code that an entrypoint names."""

from __future__ import annotations

import os
import sys
from _frozen_importlib import module_from_spec
from _frozen_importlib_external import SourceFileLoader, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType

# The name that Fission gives to a function made of one file.
_LONE_MODULE = "mod"


class EntrypointError(Exception):
    """The entrypoint names nothing that can be called. The message is for the function's owner."""


class Source:
    """A function's code: one file, or a folder in which `a.b.run` means `run` in module `a.b`."""

    def __init__(self, path: str, entrypoint: str) -> None:
        module, _, function = entrypoint.rpartition(".")
        self.function = function or "main"
        self.folder = path.rstrip("/") if os.path.isdir(path) else None
        self.root = self.folder or os.path.dirname(path)
        self._module = (module or "main") if self.folder else _LONE_MODULE
        self.file = _module_file(self.folder, self._module) if self.folder else path
        self._code: CodeType | None = None

    def bundles(self, package: str) -> bool:
        return self.folder is not None and os.path.isdir(f"{self.folder}/{package}")

    def compile(self) -> CodeType:
        """Compiles the entrypoint's module and runs none of it."""
        if self._code is None:
            try:
                with open(self.file, "rb", buffering=0) as file:
                    text = file.read()
            except FileNotFoundError:
                entrypoint = f"{self._module}.{self.function}"
                raise EntrypointError(f"no such file for the entrypoint {entrypoint}") from None
            # Given bytes, the compiler deals with a BOM, a coding line and CRLF.
            self._code = compile(text, self.file, "exec", dont_inherit=True)
        return self._code

    def load(self) -> Callable[..., object]:
        """Runs the module and returns the handler."""
        module = self._import()
        if not hasattr(module, self.function):
            raise EntrypointError(f"the entrypoint '{self.function}' is not defined")
        handler: Callable[..., object] = getattr(module, self.function)
        if not callable(handler):
            raise EntrypointError(f"the entrypoint '{self.function}' is not a function")
        return handler

    def _import(self) -> ModuleType:
        if "." in self._module:
            __import__(self._module)
            return sys.modules[self._module]
        # A file such as code.py or email.py must not displace the standard module of that name.
        name = _LONE_MODULE if self._module in sys.stdlib_module_names else self._module
        spec = spec_from_file_location(name, self.file, loader=SourceFileLoader(name, self.file))
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        exec(self.compile(), vars(module))
        return module


def _module_file(folder: str, module: str) -> str:
    stem = f"{folder}/{module.replace('.', '/')}"
    package = f"{stem}/__init__.py"
    return package if os.path.exists(package) else f"{stem}.py"
