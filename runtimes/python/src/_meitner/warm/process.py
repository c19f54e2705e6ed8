"""What an import may have left in this process that its forks cannot share."""

import os
import stat
import sys
import time

# pyarrow's allocator has it, and does without it in a fork.
_HARMLESS_THREADS = ("jemalloc_bg_thd",)
_SETTLING_SECONDS = 0.05


class Holdings:
    """Notices what the process has gained since this was made."""

    def __init__(self) -> None:
        self._held = self._count()

    def gain(self) -> str | None:
        """As the end of a sentence about the module that was just imported."""
        if not self._first_gain():
            return None
        # A thread that has done its work may be about to end.
        time.sleep(_SETTLING_SECONDS)
        return self._first_gain()

    def _first_gain(self) -> str | None:
        return next(
            (what for what, count in self._count().items() if count > self._held[what]), None
        )

    @staticmethod
    def _count() -> dict[str, int]:
        return {
            "starts a thread": _threads(),
            "leaves a file or a connection open": _descriptors(),
            "starts a process": _has_children(),
            "patches the standard library": is_patched(),
            "configures logging": _root_log_handlers(),
        }


def is_patched() -> bool:
    """Whether gevent or eventlet has replaced what other modules import."""
    records = (("gevent.monkey", "saved"), ("eventlet.patcher", "already_patched"))
    return any(getattr(sys.modules.get(module), name, None) for module, name in records)


def shared_mappings() -> int:
    """Such as the locks of `multiprocessing`, which every fork would contend for."""
    with open("/proc/self/maps", "rb") as maps:
        return maps.read().count(b" rw-s ")


def native_libraries() -> set[str]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return {line[line.index("/") : -1] for line in maps if " r-xp " in line and "/" in line}


def _threads() -> int:
    if _running_threads() == 1:
        return 0
    # A library that is ready for forks, such as OpenBLAS, stops its threads before each.
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)
    return _running_threads() - 1


def _running_threads() -> int:
    threads = os.listdir("/proc/self/task")
    return sum(map(_is_running, threads)) if len(threads) > 1 else 1


def _is_running(thread: str) -> bool:
    try:
        with open(f"/proc/self/task/{thread}/stat", errors="replace") as file:
            name, _, fields = file.read().partition("(")[2].rpartition(") ")
    except OSError:
        return False
    # One that has been joined may still be listed, with the flag PF_EXITING.
    return name not in _HARMLESS_THREADS and not int(fields.split()[6]) & 4


def _descriptors() -> int:
    """Devices such as /dev/urandom have no position to share."""
    count = 0
    for name in os.listdir("/proc/self/fd"):
        try:
            count += not stat.S_ISCHR(os.fstat(int(name)).st_mode)
        except OSError:
            pass
    return count


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _root_log_handlers() -> int:
    """With one, the function's own `basicConfig` would do nothing."""
    root = getattr(sys.modules.get("logging"), "root", None)
    return len(root.handlers) if root else 0
