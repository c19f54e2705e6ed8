"""Finds and imports the code that an entrypoint names."""

from __future__ import annotations

import os
import sys
from _frozen_importlib import module_from_spec
from _frozen_importlib_external import SourceFileLoader, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

# The name that Fission gives to a function made of one file.
LONE_MODULE = "mod"
# The module and the name in it, for an entrypoint that leaves them out.
_DEFAULTS = {
    "asgi": ("main", "app"),
    "wsgi": ("main", "app"),
    "lambda": ("lambda_function", "lambda_handler"),
}


class EntrypointError(Exception):
    """The entrypoint names nothing that can be called. The message is for the function's owner."""


class Source:
    """A function's code: one file, or a folder in which `a.b.run` means `run` in module `a.b`.

    In full, an entrypoint is `folder/module:name(arguments)`.
    """

    def __init__(self, path: str, entrypoint: str, interface: str = "handler") -> None:
        self.entrypoint = entrypoint
        self.interface = interface
        named, bracket, arguments = entrypoint.partition("(")
        # Empty unless the entrypoint is a factory.
        self.arguments = bracket + arguments
        first, _, named = named.rpartition("/")
        module, _, function = named.rpartition(":" if ":" in named else ".")
        usual_module, usual_function = _DEFAULTS.get(interface, ("main", "main"))
        self.function = function or usual_function
        self.folder = path.rstrip("/") if os.path.isdir(path) else None
        self.root = self.folder or os.path.dirname(path)
        self._module = (module or usual_module) if self.folder else LONE_MODULE
        # A file such as code.py or email.py must not displace the standard module of that name.
        self.name = LONE_MODULE if self._module in sys.stdlib_module_names else self._module
        # Where the function's own modules are.
        self.folders = _folders(self.folder, first, interface) if self.folder else []
        self.file = _module_file(self.folders, self._module) if self.folder else path
        self._code: CodeType | None = None

    def compile(self) -> CodeType:
        """Compiles the entrypoint's module and runs none of it."""
        if self._code is None:
            try:
                with open(self.file, "rb", buffering=0) as file:
                    text = file.read()
            except FileNotFoundError:
                raise self._missing() from None
            # Given bytes, the compiler deals with a BOM, a coding line and CRLF.
            self._code = compile(text, self.file, "exec", dont_inherit=True)
        return self._code

    def load(self) -> Any:
        """Runs the module and returns what the entrypoint names in it."""
        found: Any = self._import()
        for name in self.function.split("."):
            if not hasattr(found, name):
                raise EntrypointError(f"the entrypoint '{self.function}' is not defined")
            found = getattr(found, name)
        return found

    def spec(self) -> ModuleSpec:
        loader = SourceFileLoader(self.name, self.file)
        spec = spec_from_file_location(self.name, self.file, loader=loader)
        assert spec is not None
        return spec

    def _import(self) -> ModuleType:
        # An app may also be in a package that was installed.
        if "." in self.name or not os.path.exists(self.file):
            try:
                __import__(self._module)
            except ModuleNotFoundError as error:
                if f"{self._module}.".startswith(f"{error.name}."):
                    raise self._missing() from None
                raise
            return sys.modules[self._module]
        module = sys.modules[self.name] = module_from_spec(self.spec())
        exec(self.compile(), vars(module))
        return module

    def _missing(self) -> EntrypointError:
        return EntrypointError(f"no such file for the entrypoint {self._module}.{self.function}")


def _folders(root: str, first: str, interface: str) -> list[str]:
    folders = [os.path.normpath(f"{root}/{first}"), root] if first else [root]
    # In a plain handler's archive, `src` is a folder like any other.
    if os.path.isdir(f"{root}/src") and (
        interface != "handler" or os.path.exists(f"{root}/pyproject.toml")
    ):
        folders.append(f"{root}/src")
    return folders


def _module_file(folders: list[str], module: str) -> str:
    stem = module.replace(".", "/")
    files = [f"{folder}/{stem}{end}" for folder in folders for end in ("/__init__.py", ".py")]
    return next(filter(os.path.exists, files), files[1])
