"""What an instance gets from its warm process, and whether that suits its function."""

from __future__ import annotations

import gc
import mmap
import os
import sys
from _frozen_importlib_external import PathFinder

from .. import hooks, imported, packages
from . import process
from .trial import EVERY_VARIABLE, Findings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from random import Random
    from typing import Any

    from ..source import Source

_SEARCH_PATHS = ("PATH", "PYTHONPATH")
_SETS_A_VARIABLE = (
    r"""environ\[\s*["'](\w+)["']\s*\]\s*\+?=[^=]|(?:environ\.setdefault|putenv)\(\s*["'](\w+)"""
)


class Inheritance:
    """It is made before the process has any function's path."""

    def __init__(self) -> None:
        self._standard_path = list(sys.path)
        self._search_paths = {name: os.environ.get(name) for name in _SEARCH_PATHS}
        self._generators: list[Random] = []
        self._is_noting = True

    def prepare(self, findings: Findings, own_folders: list[str], load: Callable[[], None]) -> None:
        """Notes what `load`, which does the imports, leaves behind."""
        self._findings = findings
        self._own_folders = own_folders
        variables, libraries = dict(os.environ), process.native_libraries()
        hooks.after_import("random", self._note_generators)
        load()
        self._is_noting = False

        self._set_by_libraries = dict(os.environ.items() - variables.items())
        self._native_libraries = [
            path for path in process.native_libraries() - libraries if _contains(path, b"getenv")
        ]
        self._numpy_generators = _self_seeded_numpy_generators()
        self._modules = dict(sys.modules)
        # Whether it was found or not, a function's own module of such a name would have been.
        self._names = {name for name in hooks.requested if "." not in name}
        self._names -= sys.stdlib_module_names
        self._missing_names = self._names - sys.modules.keys()
        self._loggers = [logger for logger in _loggers() if not logger.disabled]
        self._finders = list(sys.meta_path)

        # Each instance arranges these for its own function.
        sys.path[:] = self._standard_path
        for name, value in self._search_paths.items():
            os.environ.pop(name, None)
            os.environ.update({name: value} if value else {})

    def _note_generators(self, random: Any) -> None:
        """Those that seed themselves from the system are to differ between instances."""
        seed = random.Random.seed

        def seed_and_note(generator: Random, a: Any = None, version: int = 2) -> None:
            if self._is_noting and a is None and generator not in self._generators:
                self._generators.append(generator)
            seed(generator, a, version)

        random.Random.seed = seed_and_note

    def enter(self, source: Source) -> str | None:
        """Runs before the function's code. Gives the cause if that must be loaded elsewhere."""
        os.environ.update(self._set_by_libraries)
        self._renew()
        self._variables = dict(os.environb)
        self._path = set(sys.path)
        if (top := source.name.partition(".")[0]) in self._modules:
            return f"another function imports {top} as a library"
        has_programs = os.path.isdir(f"{source.root}/bin") and not self._own_folders
        if has_programs and "PATH" in self._findings.variables and not _is_link(source.root, "bin"):
            return "a library looks for programs when it is imported, and the function has its own"
        return self._find_namesake(set(source.folders) - set(self._own_folders))

    def _renew(self) -> None:
        for generator in self._generators:
            generator.seed()
        for bits in self._numpy_generators:
            bits.state = type(bits)().state
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        if torch := sys.modules.get("torch"):
            torch.default_generator.seed()
        for name in ("multiprocessing.process", "billiard.process"):
            if module := sys.modules.get(name):
                module.current_process().authkey = os.urandom(32)
                vars(module)["ORIGINAL_DIR"] = os.getcwd()
        if tex := sys.modules.get("matplotlib.texmanager"):
            from pathlib import Path

            tex.TexManager._cache_dir = Path(os.environ["TMPDIR"], "tex.cache")

    def check(self, source: Source, is_first: bool) -> str | None:
        """The same, once the code has run. What it did may have been meant to precede an import."""
        if process.is_patched():
            return "it patches the standard library"
        if name := self._find_replaced_module():
            return f"it replaces the module {name}"
        ahead = sys.meta_path[: sys.meta_path.index(PathFinder)]
        if any(finder not in self._finders for finder in ahead):
            return "it installs an import hook"
        if any(logger.disabled for logger in self._loggers):
            return "it disables the loggers that exist when it configures logging"
        if path := next(filter(os.path.lexists, self._findings.missing_paths), None):
            return f"a library looks for {path} when it is imported"
        if name := self._find_read_variable(source, is_first):
            return f"it sets {name}, which a library may read when it is imported"
        return self._find_namesake(set(map(str, sys.path)) - self._path - set(self._own_folders))

    def _find_replaced_module(self) -> str | None:
        if not self._modules.items() <= sys.modules.items():
            return next(
                name for name, was in self._modules.items() if sys.modules.get(name) is not was
            )
        return next(iter(self._missing_names & sys.modules.keys()), None)

    def _find_namesake(self, folders: Iterable[str]) -> str | None:
        for folder in filter(os.path.isdir, folders):
            for entry in os.listdir(folder):
                name = entry.partition(".")[0]
                if name in self._names and _is_module(folder, entry):
                    return f"it has a module {name} of its own"
        return None

    def _find_read_variable(self, source: Source, is_first: bool) -> str | None:
        changes = os.environb.items() ^ self._variables.items()
        names = {os.fsdecode(name) for name, _ in changes}
        # The slow searches are made once, since they find the same in every instance.
        if is_first:
            names.update(_variables_set_in(_own_files(source, self._modules)))
        read = self._findings.variables
        for name in sorted(names):
            if name in read or EVERY_VARIABLE in read or (is_first and self._is_native(name)):
                return name
        return None

    def _is_native(self, variable: str) -> bool:
        """Nothing tells which variables native code reads, but it has their names in it."""
        # A linker may keep a long name as the end of another. A short one ends too many.
        text = os.fsencode(f"{variable}\0" if "_" in variable else f"\0{variable}\0")
        return any(_contains(path, text) for path in self._native_libraries)


def _self_seeded_numpy_generators() -> list[Any]:
    """A seed from the system has 128 bits, and one that somebody chose is small."""
    if not (numpy_random := sys.modules.get("numpy.random")):
        return []
    found = (it for it in gc.get_objects() if issubclass(type(it), numpy_random.BitGenerator))
    seeds = ((bits, getattr(bits._seed_seq, "entropy", None)) for bits in found)
    # The global one is seeded by its own function.
    own = numpy_random.mtrand._rand._bit_generator
    return [
        bits for bits, seed in seeds if isinstance(seed, int) and seed >> 64 and bits is not own
    ]


def _loggers() -> list[Any]:
    logging = sys.modules.get("logging")
    known = logging.root.manager.loggerDict.values() if logging else ()
    return [logger for logger in known if hasattr(logger, "disabled")]


def _contains(path: str, text: bytes) -> bool:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return content.find(text) >= 0
    except (OSError, ValueError):
        return False


def _is_link(folder: str, entry: str) -> bool:
    """Whether it only leads to the layer."""
    path, layer = f"{folder}/{entry}", packages.layer()
    return bool(layer) and os.path.realpath(path).startswith(f"{layer}/")


def _is_module(folder: str, entry: str) -> bool:
    is_code = entry.endswith((".py", ".so")) or os.path.exists(f"{folder}/{entry}/__init__.py")
    return is_code and not (os.path.islink(f"{folder}/{entry}") and _is_link(folder, entry))


def _own_files(source: Source, inherited: dict[str, Any]) -> Iterator[str]:
    for name, module in list(sys.modules.items()):
        file = (
            None if name.partition(".")[0] in inherited else imported.attribute(module, "__file__")
        )
        if isinstance(file, str) and file.startswith(f"{source.root}/") and file.endswith(".py"):
            yield file


def _variables_set_in(files: Iterable[str]) -> Iterator[str]:
    """A handler may set one and then import a library, when it is too late to start afresh."""
    for path in files:
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                text = file.read()
        except OSError:
            continue
        if "environ" in text or "putenv" in text:
            import re

            yield from map("".join, re.findall(_SETS_A_VARIABLE, text))
