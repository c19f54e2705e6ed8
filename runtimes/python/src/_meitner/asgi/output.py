"""Marks each line of output with the call that printed it, since calls run side by side."""

import io
import os
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

# The lines of the running call's head, of which the second is its id. `meitner` reads them too.
call_head: ContextVar[Sequence[bytes]] = ContextVar("call_head", default=(b"", b""))

# A longer line is written in parts.
_MAX_HELD_BYTES = 16 * 1024
# Lines that have no end yet, by descriptor and request id.
unfinished: dict[tuple[int, bytes], bytes] = {}


def install() -> None:
    if isinstance(sys.stdout.buffer, _Lines):
        return
    sys.stdout = sys.__stdout__ = _stream(1, "<stdout>")  # type: ignore[misc]
    sys.stderr = sys.__stderr__ = _stream(2, "<stderr>")  # type: ignore[misc]


def finish(call: bytes) -> None:
    """Writes what a call printed with no line break after it."""
    for fd in (1, 2):
        if rest := unfinished.pop((fd, call), b""):
            _write(fd, call, rest)


def _stream(fd: int, name: str) -> io.TextIOWrapper:
    lines: Any = _Lines(fd, name)
    return io.TextIOWrapper(lines, "utf-8", "backslashreplace", write_through=True)


def _write(fd: int, call: bytes, lines: bytes) -> None:
    mark = b"\x1e%b\x1e" % call
    data = mark + lines.replace(b"\n", b"\n" + mark) + b"\n"
    while data:
        data = data[os.write(fd, data) :]


class _Lines(io.RawIOBase):
    def __init__(self, fd: int, name: str) -> None:
        self._fd = fd
        self.name = name

    def fileno(self) -> int:
        return self._fd

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        call = call_head.get()[1]
        key = self._fd, call
        lines, end, rest = (unfinished.pop(key, b"") + data).rpartition(b"\n")
        if end:
            _write(self._fd, call, lines)
        if len(rest) > _MAX_HELD_BYTES:
            _write(self._fd, call, rest)
        elif rest:
            unfinished[key] = rest
        return len(data)
