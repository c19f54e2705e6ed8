"""Frames on the socket between an instance and the agent."""

import _socket
import os
from _struct import Struct

CALL, REPLY, DATA, CREDIT, CANCEL, FAIL, HELLO, LOAD, LOADED, SWITCH = range(1, 11)
RETIRE, WAITING, WARM, IMPORTS, UNFIT = 12, 14, 15, 16, 17
LAST = 1
MAX_HEAD_BYTES = 128 * 1024
MAX_BODY_BYTES = 256 * 1024
# Its kind, flags, call number, head and body.
Frame = tuple[int, int, int, bytes, bytes]

HEADER = Struct("<BBIII")
_HEADER_BYTES = HEADER.size
# Holds a call's first frame, yet is small enough that malloc does not turn to mmap.
_READ_BYTES = 96 * 1024


class Channel:
    """A blocking connection to the agent. The process ends when the agent closes it."""

    __slots__ = ("_pending", "_socket", "put_aside")

    def __init__(self, fd: int) -> None:
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, fd)
        self._socket.setblocking(True)
        self._pending = b""
        # What came for WebSockets while a call was waiting for its own frames.
        self.put_aside: list[Frame] = []

    def fileno(self) -> int:
        return self._socket.fileno()

    def detach(self) -> int:
        """Gives the descriptor away."""
        return self._socket.detach()

    def next(self) -> Frame:
        return self.put_aside.pop(0) if self.put_aside else self.receive()

    def send(self, kind: int, flags: int, call: int, head: bytes, body: bytes = b"") -> None:
        try:
            self._socket.sendall(HEADER.pack(kind, flags, call, len(head), len(body)) + head + body)
        except ConnectionError:
            os._exit(0)

    def receive(self) -> Frame:
        """Waits for a frame."""
        data = self._pending
        while len(data) < _HEADER_BYTES:
            data += self._read(_READ_BYTES, 0)
        kind, flags, call, head_bytes, body_bytes = HEADER.unpack_from(data)
        middle = _HEADER_BYTES + head_bytes
        end = middle + body_bytes
        while len(data) < end:
            data += self._read(end - len(data), _socket.MSG_WAITALL)
        self._pending = data[end:]
        return kind, flags, call, data[_HEADER_BYTES:middle], data[middle:end]

    def has_input(self) -> bool:
        """Whether a frame has begun to arrive. Does not wait."""
        try:
            self._pending = self._pending or self._read(_READ_BYTES, _socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        return True

    def _read(self, size: int, flags: int) -> bytes:
        try:
            data = self._socket.recv(size, flags)
        except ConnectionError:
            data = b""
        if not data:
            os._exit(0)
        return data
