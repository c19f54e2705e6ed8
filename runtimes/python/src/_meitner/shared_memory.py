"""Lets `multiprocessing` work where `/dev/shm` is closed, because all functions would share it.

What would be a file there becomes one in the function's own temporary folder.
"""

import ctypes
import mmap
import os
import tempfile
from multiprocessing.util import Finalize
from types import SimpleNamespace
from typing import Any


def adapt(module: Any) -> None:
    if _is_open():
        return
    match module.__name__:
        case "multiprocessing.heap":
            module.Arena._dir_candidates = []
        case "multiprocessing.shared_memory":
            module._posixshmem = SimpleNamespace(shm_open=_open, shm_unlink=_unlink)
        case "multiprocessing.synchronize":
            module._multiprocessing.SemLock = _in_files(module._multiprocessing.SemLock)


def _is_open() -> bool:
    try:
        with tempfile.NamedTemporaryFile(dir="/dev/shm"):
            return True
    except OSError:
        return False


def _path(name: str) -> str:
    return f"{tempfile.gettempdir()}/shm-{name.lstrip('/')}"


def _open(name: str, flags: int, mode: int = 0o600) -> int:
    return os.open(_path(name), flags, mode)


def _unlink(name: str) -> None:
    os.unlink(_path(name))


def _address(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def _in_files(usual: Any) -> Any:
    class SemLock(usual):  # type: ignore[misc]
        # `multiprocessing` hands this to `_rebuild` in a process that it spawns.
        handle = ""

        def __new__(cls, kind: int, value: int, most: int, name: str, unlink: bool) -> Any:
            with open(_path(name), "xb") as file:
                file.truncate(mmap.PAGESIZE)
            lock = cls._rebuild(name, kind, most, None)
            if unlink:
                _unlink(name)
            else:
                Finalize(lock, _unlink, (name,), exitpriority=0)
            if ctypes.CDLL(None).sem_init(ctypes.c_void_p(_address(lock.memory)), 1, value):
                raise ValueError(f"a semaphore cannot start at {value}")
            return lock

        @classmethod
        def _rebuild(cls, handle: str, kind: int, most: int, name: None) -> Any:
            with open(_path(handle), "r+b") as file:
                memory = mmap.mmap(file.fileno(), mmap.PAGESIZE)
            lock = super()._rebuild(_address(memory), kind, most, None)
            lock.memory = memory
            lock.handle = handle
            return lock

    return SemLock
