"""Imports modules in a process that is thrown away, and watches what each one does."""

from __future__ import annotations

import _frozen_importlib
import marshal
import os
import sys
from _frozen_importlib_external import PathFinder

from . import process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

_MAX_PASSES = 6
_LOWEST_PRIORITY = 19
# Each function has its own of these. The first three are beside each other in any cell.
_TOP = os.path.dirname(os.environ.get("TMPDIR", "/tmp")).rstrip("/")
_OWN_FOLDERS = (f"{_TOP}/tmp/", f"{_TOP}/secrets/", f"{_TOP}/configs/", "/dev/shm/")
_OWN_VARIABLES = (
    "PWD",
    "MEITNER_CODE",
    "MEITNER_ENTRYPOINT",
    "MEITNER_LOCAL_URL",
    "MEITNER_LOCAL_TOKEN",
    "FISSION_STATE_URL",
    "FISSION_STATE_TOKEN_PATH",
)
# Reading it is how Django's modules begin to depend on a project's settings.
_DJANGO_SETTINGS = "DJANGO_SETTINGS_MODULE"
_REMEMBERS = "remembers the working directory"
_WRITES = "writes files"
_LISTS = "looks at the function's files"
# The starts of the names of modules that may do so all the same.
_EXCUSED = {
    # `inheritance` renews it for the first two. The others only shorten paths that they show.
    _REMEMBERS: ("multiprocessing.process", "billiard.process", "rich", "matplotlib"),
    # Its cache of fonts is read only at import.
    _WRITES: ("matplotlib",),
    _LISTS: ("matplotlib",),
}
# These try a file out, and remember only what holds for every function.
_PROBES = {("tempfile", "_get_default_tempdir"), ("_meitner.shared_memory", "_is_open")}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# Among the variables that were read, it stands for all.
EVERY_VARIABLE = "*"


class Findings:
    def __init__(self) -> None:
        # The modules that each instance must import itself, with the cause if it is their own.
        self.left_out: dict[str, str] = {}
        # What the other modules have looked at, and a function could change.
        self.variables: set[str] = set()
        self.missing_paths: set[str] = set()


def examine(names: list[str], own_folders: list[str]) -> Findings:
    """An import that is broken off may spoil later ones, so it repeats until none is."""
    findings = Findings()
    for _ in range(_MAX_PASSES):
        known = len(findings.left_out)
        findings = _in_a_fork(_Pass(names, own_folders, findings.left_out).run)
        if len(findings.left_out) == known:
            return findings
    raise RuntimeError("its imports do something else each time")


def _in_a_fork(work: Callable[[], Findings]) -> Findings:
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.nice(_LOWEST_PRIORITY)
            for output in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), output)
            with open(writing, "wb") as pipe:
                marshal.dump(vars(work()), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    findings = Findings()
    with open(reading, "rb") as pipe:
        vars(findings).update(marshal.load(pipe))
    os.waitpid(child, 0)
    return findings


class _LeftOut(BaseException):
    """Breaks an import off. Libraries catch `Exception`, and would go on without the module."""


class _Pass:
    def __init__(self, names: list[str], own_folders: list[str], left_out: dict[str, str]) -> None:
        self._names = dict.fromkeys(names)
        self._own_folders = own_folders
        self._findings = Findings()
        self._findings.left_out.update(left_out)
        # The modules that are being imported, the innermost last.
        self._stack: list[str] = []
        self._is_looking = False

    def run(self) -> Findings:
        self._watch()
        mappings = process.shared_mappings()
        for name in self._names:
            if name in sys.modules or name in self._findings.left_out:
                continue
            try:
                __import__(name)
            except BaseException:
                self._findings.left_out.setdefault(name, "")
            # This is too slow to look at after each module.
            before, mappings = mappings, process.shared_mappings()
            if mappings > before:
                self._findings.left_out[name] = "shares memory"
        return self._findings

    def _leave_out(self, cause: str = "") -> None:
        """The module that is being imported, and all that are waiting for it."""
        if not self._stack:
            return
        self._findings.left_out.setdefault(self._stack[-1], cause)
        for name in self._stack:
            self._findings.left_out.setdefault(name, "")

    def _refuse(self, cause: str = "") -> None:
        if not self._stack or self._is_looking:
            return
        if not self._stack[-1].startswith(_EXCUSED.get(cause, ())) and not _is_probing():
            self._leave_out(cause)
            raise _LeftOut

    def _watch(self) -> None:
        machinery: Any = _frozen_importlib
        self._load_module = machinery._load_unlocked
        machinery._load_unlocked = self._load
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._on_event)
        _before(os, "stat", self._on_path)
        _before(os, "lstat", self._on_path)
        _before(os, "access", self._on_path)
        _before(os, "getcwd", lambda: self._refuse(_REMEMBERS))
        _before(type(os.environ), "__getitem__", lambda _, name: self._on_variable(name))
        _before(type(os.environ), "__iter__", lambda _: self._on_variable(EVERY_VARIABLE))

    def _load(self, spec: ModuleSpec) -> Any:
        self._stack.append(spec.name)
        try:
            if spec.name in self._findings.left_out:
                self._refuse()
            holdings = self._unwatched(process.Holdings)
            module = self._load_module(spec)
            if gain := self._unwatched(holdings.gain):
                sys.modules.pop(spec.name, None)
                self._refuse(gain)
            return module
        except BaseException:
            # The function could import it, so whoever does without it here is not as it was there.
            if spec.name in self._names:
                self._leave_out()
            raise
        finally:
            self._stack.pop()

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> None:
        is_unknown = (
            path is None and name not in self._names and name not in sys.stdlib_module_names
        )
        if is_unknown and PathFinder.find_spec(name, self._own_folders):
            self._refuse(f"imports the function's own {name}")

    def _on_variable(self, name: str | bytes) -> None:
        name = os.fsdecode(name)
        if name == _DJANGO_SETTINGS:
            self._refuse()
        elif name in _OWN_VARIABLES and EVERY_VARIABLE not in self._findings.variables:
            self._refuse(f"reads the variable {name}")
        self._findings.variables.add(name)

    def _on_path(self, path: Any, *_: Any, **__: Any) -> None:
        if self._is_looking or not _is_own(path):
            return
        if not self._unwatched(lambda: os.path.lexists(path)) and not _is_probing():
            self._findings.missing_paths.add(os.fsdecode(path))

    def _unwatched(self, look: Callable[[], Any]) -> Any:
        self._is_looking = True
        try:
            return look()
        finally:
            self._is_looking = False

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            if flags & _WRITING and _is_own(path):
                self._refuse(_WRITES)
            self._on_path(path)
        elif event in ("os.listdir", "os.scandir") and _is_own(arguments[0] or "."):
            self._refuse(_LISTS)
        elif event == "os.mkdir" and _is_own(arguments[0]):
            self._refuse(_WRITES)
        elif event == "os.chdir":
            self._refuse("changes the working directory")
        elif event == "os.putenv" and arguments[0] in (b"PATH", b"PYTHONPATH"):
            self._refuse("changes the search path")
        elif event in ("socket.connect", "socket.getaddrinfo"):
            self._refuse("uses the network")


def _before(owner: Any, name: str, notice: Callable[..., None]) -> None:
    original = getattr(owner, name)

    def noticing(*values: Any, **named: Any) -> Any:
        notice(*values, **named)
        return original(*values, **named)

    setattr(owner, name, noticing)


def _is_own(path: Any) -> bool:
    """Whether the path leads somewhere else for each function."""
    if isinstance(path, int):
        return False
    path = os.fsdecode(path)
    return not path.startswith("/") or f"{path}/".startswith(_OWN_FOLDERS)


def _is_probing() -> bool:
    frame: Any = sys._getframe()
    while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) not in _PROBES:
        frame = frame.f_back
    return frame is not None
