"""One call: its request, its response, and the flow control of both bodies."""

from __future__ import annotations

from . import wire
from .wire import CANCEL, CREDIT, DATA, FAIL, LAST, MAX_BODY_BYTES, REPLY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

FIRST_REQUEST_BYTES = 64 * 1024
FIRST_RESPONSE_BYTES = 256 * 1024
# How far the agent may run ahead of a handler that reads the request body.
_WINDOW_BYTES = 1024 * 1024


class CallerLeftError(ConnectionError):
    """The agent cancelled the call."""


class Call:
    """Begins with a `CALL` frame, and ends with the one final frame that frees the slot."""

    def __init__(
        self, channel: wire.Channel, flags: int, number: int, head: bytes, body: bytes
    ) -> None:
        self.lines = lines = head.decode("latin-1").split("\n")
        self.timeout_ms, self.request_id, self.method, target = lines[:4]
        self.path, _, self.query = target.partition("?")
        self.headers = _fold(lines)
        self.received = bool(flags & LAST)
        self.cancelled = self.started = self.ended = False
        self._channel = channel
        self._number = number
        self._unread = body
        self._may_receive = FIRST_REQUEST_BYTES - len(body)
        self._may_send = FIRST_RESPONSE_BYTES

    def read(self) -> bytes:
        """The next piece of the request body; empty at its end."""
        while not (self._unread or self.received):
            if self.cancelled or self.ended:
                raise CallerLeftError("the call is over")
            if self._may_receive < _WINDOW_BYTES // 2:
                credit = b"%d" % (_WINDOW_BYTES - self._may_receive)
                self._channel.send(CREDIT, 0, self._number, credit)
                self._may_receive = _WINDOW_BYTES
            self._take_frame()
        piece, self._unread = self._unread, b""
        return piece

    def read_all(self) -> bytes:
        return self.read() if self.received else b"".join(iter(self.read, b""))

    def reply(self, head: bytes, body: bytes | Iterable[bytes | str]) -> None:
        """Sends the response. Each piece of an iterable leaves as soon as it is produced."""
        if not isinstance(body, bytes):
            self._stream(head, body)
        elif len(body) <= FIRST_RESPONSE_BYTES:
            self._channel.send(REPLY, LAST, self._number, head, body)
        else:
            self._write(head, body, LAST)
        self.ended = True

    def write(self, head: bytes, data: bytes, last: bool) -> None:
        """Sends a piece of the response, and `head` if it is the first."""
        if last and not self.started:
            self.reply(head, data)
        else:
            self._write(head, data, LAST if last else 0)
            self.ended = last

    def abandon(self) -> None:
        """Ends a call whose caller has left."""
        self._send(b"499", b"", LAST)

    def fail(self, reason: bytes) -> None:
        self._channel.send(FAIL, 0, self._number, reason)

    def _stream(self, head: bytes, pieces: Iterable[bytes | str]) -> None:
        # The head waits for the first piece, so that a failure before it can still be a 500.
        try:
            for piece in pieces:
                data = piece.encode() if isinstance(piece, str) else memoryview(piece).tobytes()
                self._write(head, data, 0)
        finally:
            if close := getattr(pieces, "close", None):
                close()
        self._send(head, b"", LAST)

    def _write(self, head: bytes, data: bytes, flags: int) -> None:
        """Sends `data` as credit allows, with `flags` on its last frame."""
        start = 0
        while True:
            while not self.cancelled and (
                (data and not self._may_send) or self._channel.has_input()
            ):
                self._take_frame()
            if self.cancelled:
                raise CallerLeftError("the call is over")
            end = start + min(self._may_send, MAX_BODY_BYTES)
            if end >= len(data):
                self._send(head, data[start:], flags)
                return
            self._send(head, data[start:end], 0)
            start = end

    def _send(self, head: bytes, body: bytes, flags: int) -> None:
        if not self.started:
            self._channel.send(REPLY, flags, self._number, head, body)
        elif body or flags:
            self._channel.send(DATA, flags, self._number, b"", body)
        self.started = True
        self._may_send -= len(body)

    def _take_frame(self) -> None:
        kind, flags, number, head, body = frame = self._channel.receive()
        if number != self._number:
            self._channel.put_aside.append(frame)
        elif kind == DATA:
            self._unread += body
            self._may_receive -= len(body)
            self.received = bool(flags & LAST)
        elif kind == CREDIT:
            self._may_send += int(head)
        elif kind == CANCEL:
            self.cancelled = True


def _fold(lines: list[str]) -> dict[str, str]:
    """The headers in the lines of a `CALL`, with the values of a repeated name joined."""
    headers: dict[str, str] = {}
    for index in range(4, len(lines) - 1, 2):
        name, value = lines[index], lines[index + 1]
        if name in headers:
            value = headers[name] + ("; " if name == "cookie" else ", ") + value
        headers[name] = value
    return headers
