"""Lets `multiprocessing` work where `/dev/shm` is closed, because all functions would share it."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def arrange() -> None:
    if not os.path.islink("/dev/shm"):
        sys.meta_path.insert(0, _FirstUse())


class _FirstUse:
    """Finds nothing. It only notices that locks are about to be needed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "multiprocessing.synchronize":
            _allow_unnamed()


def _allow_unnamed() -> None:
    import ctypes
    import mmap

    module: Any = __import__("_multiprocessing")
    named: Any = module.SemLock

    class SemLock(named):  # type: ignore[misc]
        """Lives in memory that forks share, if it cannot be a file and need not have a name."""

        def __new__(cls, kind: int, value: int, most: int, name: str, unlink: bool) -> Any:
            try:
                return super().__new__(cls, kind, value, most, name, unlink)
            except OSError:
                if not unlink:
                    raise
            memory = mmap.mmap(-1, mmap.PAGESIZE)
            address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
            if ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, value):
                raise ValueError(f"a semaphore cannot start at {value}")
            lock = cls._rebuild(address, kind, most, None)
            lock.memory = memory
            return lock

    module.SemLock = SemLock
