"""Calls Fission's `main(ws, clients)`: each WebSocket has a greenlet, and nothing is patched."""

import base64
import contextlib
import hashlib
import logging
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import gevent
from gevent.event import Event
from gevent.lock import Semaphore
from gevent.socket import wait_read
from geventwebsocket.exceptions import WebSocketError
from geventwebsocket.websocket import WebSocket

from . import errors, wsgi
from .call import FIRST_REQUEST_BYTES, FIRST_RESPONSE_BYTES, Call
from .wire import CANCEL, CREDIT, DATA, LAST, MAX_BODY_BYTES, REPLY, Channel, Frame

# From RFC 6455.
_ACCEPT_SUFFIX = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_NORMAL, _INTERNAL_ERROR = 1000, 1011
# What the library expects of the server around it.
_SERVER = SimpleNamespace(logger=logging.Logger(__name__), server=SimpleNamespace(application=None))


class Sockets:
    """The open WebSockets of an instance."""

    def __init__(self, channel: Channel, handler: Callable[..., object], root: str) -> None:
        self._channel = channel
        self._handler = handler
        self._root = root
        self._streams: dict[int, _Stream] = {}
        self._clients: list[_Socket] = []

    def open(self, call: Call, number: int) -> None:
        key = call.headers.get("sec-websocket-key", "").encode("latin-1")
        if not key or call.headers.get("sec-websocket-version") != "13":
            call.reply(b"400\nsec-websocket-version\n13", b"Not a WebSocket handshake\n")
            return
        # What follows is no body.
        call.received = True
        stream = self._streams[number] = _Stream(self._channel, number)
        socket = _Socket(wsgi.environ(call), stream, _SERVER)
        stream.on_end = lambda: self._clients.remove(socket)
        accept = base64.b64encode(hashlib.sha1(key + _ACCEPT_SUFFIX).digest())
        self._channel.send(REPLY, 0, number, b"101\nsec-websocket-accept\n" + accept)
        self._clients.append(socket)
        gevent.spawn(self._serve, socket, stream)

    def receive(self) -> Frame:
        """Runs the sockets until a frame comes that is for none of them."""
        while True:
            while not (self._channel.put_aside or self._channel.has_input()):
                wait_read(self._channel.fileno())
            frame = self._channel.next()
            if stream := self._streams.get(frame[2]):
                stream.take(frame)
                if stream.ended:
                    del self._streams[stream.number]
            else:
                return frame

    def _serve(self, socket: "_Socket", stream: "_Stream") -> None:
        code = _NORMAL
        try:
            with self._context(socket.environ):
                self._handler(socket, self._clients)
        except BaseException as error:
            code = _INTERNAL_ERROR
            # Handlers commonly end by using a socket whose client has left.
            if not (isinstance(error, WebSocketError) and (socket.closed or stream.ended)):
                errors.log(error)
        socket.close(code)
        self._streams.pop(stream.number, None)

    def _context(self, environ: dict[str, Any]) -> contextlib.AbstractContextManager[Any]:
        if "flask" not in sys.modules:
            return contextlib.nullcontext()
        from . import flask_style

        return flask_style.context(environ, self._root)


class _Socket(WebSocket):  # type: ignore[misc]
    closed: bool

    def close(self, code: int = _NORMAL, message: bytes | str | None = b"") -> None:
        """The library's own leaves the code out of its frame, and the connection open."""
        if self.closed:
            return
        reason = message.encode() if isinstance(message, str) else bytes(message or b"")
        with contextlib.suppress(WebSocketError):
            self.send_frame(code.to_bytes(2, "big") + reason[:123], self.OPCODE_CLOSE)
        self.closed = True
        self.stream.end()


class _Stream:
    """The bytes of one connection, under flow control. Only the calling greenlet waits."""

    def __init__(self, channel: Channel, number: int) -> None:
        self.number = number
        self.ended = False
        self.on_end: Callable[[], None] = lambda: None
        self._channel = channel
        self._unread = bytearray()
        self._received = False
        self._owed = 0
        self._may_send = FIRST_RESPONSE_BYTES
        self._readable, self._writable = Event(), Event()
        # Any greenlet may send to any socket, and messages must not mix.
        self._writing = Semaphore()

    def take(self, frame: Frame) -> None:
        kind, flags, _, head, body = frame
        if kind == DATA:
            self._unread += body
            self._received = bool(flags & LAST)
            self._readable.set()
        elif kind == CREDIT:
            self._may_send += int(head)
            self._writable.set()
        elif kind == CANCEL:
            self.end()

    def read(self, size: int) -> bytes:
        """Gives less only at the end."""
        data = bytearray()
        while len(data) < size:
            if piece := self._unread[: size - len(data)]:
                del self._unread[: len(piece)]
                data += piece
                self._owed += len(piece)
                if self._owed >= FIRST_REQUEST_BYTES // 2:
                    self._channel.send(CREDIT, 0, self.number, b"%d" % self._owed)
                    self._owed = 0
            elif self._received or self.ended:
                break
            else:
                self._readable.clear()
                self._readable.wait()
        return bytes(data)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        with self._writing:
            while rest:
                if self.ended:
                    raise BrokenPipeError("the client has left")
                if piece := bytes(rest[: min(self._may_send, MAX_BODY_BYTES)]):
                    self._channel.send(DATA, 0, self.number, b"", piece)
                    self._may_send -= len(piece)
                    rest = rest[len(piece) :]
                else:
                    self._writable.clear()
                    self._writable.wait()

    def end(self) -> None:
        if not self.ended:
            self.ended = True
            self._channel.send(DATA, LAST, self.number, b"")
            self._readable.set()
            self._writable.set()
            self.on_end()
