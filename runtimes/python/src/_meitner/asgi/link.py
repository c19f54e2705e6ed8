"""Reads the agent's frames, and starts a task for each call."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING, Any

from .. import errors, imported
from ..call import CallerLeftError
from ..source import Source
from ..wire import CALL, HEADER, IMPORTS, LAST, MAX_BODY_BYTES, MAX_HEAD_BYTES, REPLY, RETIRE
from . import output
from .http import HeadRequest, Request
from .scopes import Scopes
from .stream import App, Stream

if TYPE_CHECKING:
    from .websocket import WebSocket

_HEADER_BYTES = HEADER.size
_BUFFER_BYTES = _HEADER_BYTES + MAX_HEAD_BYTES + MAX_BODY_BYTES
# When this many calls arrive at once, as many frames share a write. A write costs the platform
# about as much as a call costs the app, but with more to a write the two would work in turns.
_BATCH = 5


class Link(asyncio.BufferedProtocol):
    def __init__(self, app: App, scopes: Scopes, source: Source) -> None:
        self.loop = asyncio.get_running_loop()
        # The calls that have not had their final frame.
        self.streams: dict[int, Stream] = {}
        # The app's work for each call, which may go on after the response.
        self.tasks: dict[object, asyncio.Task[None]] = {}
        self.retired = asyncio.Event()
        self._app = app
        self._scopes = scopes
        self._source = source
        self._buffer = memoryview(bytearray(_BUFFER_BYTES))
        self._filled = 0
        # How many calls of such a batch have not begun to run.
        self._unstarted = 0
        self._held: list[bytes] = []

    def connection_made(self, transport: Any) -> None:
        # Each call's credit bounds what the transport may have to hold.
        self._write = transport.write

    def write(self, frame: bytes) -> None:
        held = self._held
        held.append(frame)
        if not self._unstarted or len(held) == _BATCH:
            self._flush()
        elif len(held) == 1:
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        if self._held:
            self._write(b"".join(self._held))
            self._held.clear()

    def connection_lost(self, error: Exception | None) -> None:
        os._exit(0)

    def get_buffer(self, size: int) -> memoryview:
        return self._buffer[self._filled :]

    def buffer_updated(self, size: int) -> None:
        buffer = self._buffer
        filled = self._filled + size
        start = 0
        tasks_before = len(self.tasks)
        while filled - start >= _HEADER_BYTES:
            kind, flags, number, head_bytes, body_bytes = HEADER.unpack_from(buffer, start)
            middle = start + _HEADER_BYTES + head_bytes
            end = middle + body_bytes
            if end > filled:
                break
            head = buffer[start + _HEADER_BYTES : middle].tobytes()
            body = buffer[middle:end].tobytes() if body_bytes else b""
            start = end
            if kind == CALL:
                self._begin(flags, number, head, body)
            elif stream := self.streams.get(number):
                stream.take(kind, flags, head, body)
            elif kind == RETIRE:
                self.retired.set()
            elif kind == IMPORTS:
                names = imported.report(self._source)
                self.write(HEADER.pack(IMPORTS, 0, 0, 0, len(names)) + names)
        if (arrived := len(self.tasks) - tasks_before) >= _BATCH:
            self._unstarted += arrived
        self._filled = filled - start
        if start and self._filled:
            buffer[: self._filled] = buffer[start:filled]

    def _begin(self, flags: int, number: int, head: bytes, body: bytes) -> None:
        lines = head.split(b"\n")
        call: Request | WebSocket
        if flags & LAST or b"upgrade" not in lines[4::2]:
            kind = HeadRequest if lines[2] == b"HEAD" else Request
            call = kind(self, number, body, bool(flags & LAST))
        else:
            try:
                from . import websocket
            except ImportError as error:
                errors.log(error)
                self.write(HEADER.pack(REPLY, LAST, number, 3, 0) + b"500")
                return
            call = websocket.WebSocket(self, number)
        self.streams[number] = call
        self.tasks[call] = self.loop.create_task(self._run(call, lines))

    async def _run(self, call: Request | WebSocket, lines: list[bytes]) -> None:
        if self._unstarted:
            self._unstarted -= 1
        output.call_head.set(lines)
        try:
            await call.run(self._app, self._scopes.make(lines))
        except BaseException as error:
            if not isinstance(error, MemoryError | CallerLeftError):
                errors.log(error)
            call.fail(error)
        finally:
            del self.tasks[call]
            if output.unfinished:
                output.finish(lines[1])
