"""What a request and a WebSocket share: the frames of one call, under flow control."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from ..call import FIRST_REQUEST_BYTES, FIRST_RESPONSE_BYTES
from ..wire import CANCEL, CREDIT, DATA, HEADER, LAST, MAX_BODY_BYTES

if TYPE_CHECKING:
    from .link import Link

Message = dict[str, Any]
App = Callable[..., Awaitable[None]]

# How far the agent may run ahead of an app that is reading.
_WINDOW_BYTES = 512 * 1024


class Stream:
    # Defaults on the class cost a call nothing until it changes them.
    ended = False
    cancelled = False
    _may_send = FIRST_RESPONSE_BYTES
    _may_receive = FIRST_REQUEST_BYTES
    # What waits for credit, and whether the call ends after it.
    _backlog: deque[memoryview] | None = None
    _is_last = False
    _waiters: list[asyncio.Future[None]] | None = None

    _link: Link
    _number: int

    def take(self, kind: int, flags: int, head: bytes, body: bytes) -> None:
        """Takes a frame from the agent."""
        if kind == DATA:
            self._may_receive -= len(body)
            self._on_data(body, bool(flags & LAST))
        elif kind == CREDIT:
            self._may_send += int(head)
            self._pump()
            self._on_credit()
        elif kind == CANCEL:
            self.cancelled = True
            self._backlog = None
            self._on_cancel()
        self._wake()

    def _on_data(self, data: bytes, last: bool) -> None:
        raise NotImplementedError

    def _on_cancel(self) -> None:
        raise NotImplementedError

    def _on_credit(self) -> None:
        pass

    def _frame(self, kind: int, flags: int, head: bytes, body: bytes | memoryview = b"") -> None:
        self._link.write(HEADER.pack(kind, flags, self._number, len(head), len(body)) + head + body)

    def _end(self, kind: int, head: bytes = b"", body: bytes | memoryview = b"") -> None:
        """Sends the call's one final frame."""
        if not self.ended:
            self.ended = True
            self._backlog = None
            self._link.streams.pop(self._number, None)
            self._frame(kind, LAST, head, body)
            if self._waiters:
                self._wake()

    def _write(self, data: bytes, last: bool) -> None:
        """Sends what credit allows, and keeps the rest for later."""
        if self.ended or self._is_last:
            return
        if self._backlog is None:
            self._backlog = deque()
        if data:
            self._backlog.append(memoryview(data))
        self._is_last = last
        self._pump()

    def _pump(self) -> None:
        backlog = self._backlog
        while backlog and self._may_send:
            piece = backlog.popleft()
            size = min(len(piece), self._may_send, MAX_BODY_BYTES)
            if size < len(piece):
                backlog.appendleft(piece[size:])
            self._may_send -= size
            if self._is_last and not backlog:
                self._end(DATA, b"", piece)
            else:
                self._frame(DATA, 0, b"", piece[:size])
        if self._is_last and not backlog:
            self._end(DATA)

    async def _drain(self) -> None:
        while self._backlog:
            await self._change()

    def _ask_for_more(self) -> None:
        if self._may_receive < _WINDOW_BYTES // 2 and not self.ended:
            self._frame(CREDIT, 0, b"%d" % (_WINDOW_BYTES - self._may_receive))
            self._may_receive = _WINDOW_BYTES

    async def _change(self) -> None:
        """Waits for a frame, or for the call's end."""
        waiter = self._link.loop.create_future()
        if self._waiters is None:
            self._waiters = []
        self._waiters.append(waiter)
        try:
            await waiter
        finally:
            self._waiters.remove(waiter)

    def _wake(self) -> None:
        for waiter in self._waiters or ():
            if not waiter.done():
                waiter.set_result(None)
