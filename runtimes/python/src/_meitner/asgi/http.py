"""One HTTP request and its response."""

from __future__ import annotations

import asyncio
import re
import time
from typing import TYPE_CHECKING, Any

from .. import errors, heads
from ..call import FIRST_RESPONSE_BYTES, CallerLeftError
from ..wire import DATA, FAIL, MAX_HEAD_BYTES, REPLY
from .stream import App, Message, Stream

if TYPE_CHECKING:
    from .link import Link

_STATUSES = {code: b"%d" % code for code in range(200, 600)}
_find_control_character = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]").search
# An app has this long to see `http.disconnect`, before `send` raises to end its stream.
_NOTICE_SECONDS = 1


def encode_head(status: int, headers: Any) -> bytes:
    headers = headers if type(headers) is list else list(headers)
    try:
        lines = [_STATUSES[status]]
        for header in headers:
            lines += header
        head = b"\n".join(lines)
        if (
            head.count(b"\n") == 2 * len(headers)
            and len(head) <= MAX_HEAD_BYTES
            and not _find_control_character(head)
        ):
            return head
    except (KeyError, TypeError):
        pass
    # The slower way takes text too, and says what is wrong.
    return heads.encode(status, [(_text(name), value) for name, value in headers])


def _text(name: bytes | str) -> str:
    return name if isinstance(name, str) else name.decode("latin-1")


class Request(Stream):
    _head = b""
    _is_head_sent = False
    # Whether the app has had all of the request, and has given all of the response.
    _is_read = False
    _is_complete = False
    _dropping_since = 0.0

    def __init__(self, link: Link, number: int, body: bytes, received: bool) -> None:
        self._link = link
        self._number = number
        self._unread = body
        self._received = received
        if not received:
            self._may_receive -= len(body)

    async def run(self, app: App, scope: Message) -> None:
        await app(scope, self.receive, self.send)
        if not (self._is_complete or self.ended):
            if not self.cancelled:
                raise RuntimeError("the app returned before it had completed its response")
            self._end(REPLY, b"499")

    def fail(self, error: BaseException) -> None:
        if self._is_complete:
            return
        if isinstance(error, MemoryError):
            self._end(FAIL, errors.OUT_OF_MEMORY)
        elif self._is_head_sent:
            self._end(FAIL, errors.CUT_OFF)
        else:
            self._end(REPLY, *errors.SERVER_ERROR)

    async def receive(self) -> Message:
        while not (self.ended or self.cancelled):
            if not self._is_read:
                if self._unread or self._received:
                    body, self._unread = self._unread, b""
                    self._is_read = self._received
                    return {"type": "http.request", "body": body, "more_body": not self._received}
                self._ask_for_more()
            await self._change()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        kind = message["type"]
        if kind == "http.response.start" and not self._head:
            self._head = encode_head(message["status"], message.get("headers", ()))
            # The head waits to share a frame with the body, unless that may be long in coming.
            if b"\ncontent-length\n" not in self._head:
                self._link.loop.call_soon(self._send_head)
        elif kind != "http.response.body" or not self._head:
            raise RuntimeError(f"the app sent {kind} out of turn")
        elif self.ended or self._is_complete:
            await self._drop(message)
        else:
            body = message.get("body", b"")
            if type(body) is not bytes:
                body = memoryview(body).tobytes()
            self._is_complete = not message.get("more_body")
            self._send_body(body)
            if self._backlog:
                await self._drain()

    def _send_body(self, body: bytes) -> None:
        if self._is_complete and not self._is_head_sent and len(body) <= FIRST_RESPONSE_BYTES:
            self._end(REPLY, self._head, body)
        else:
            self._send_head()
            self._write(body, self._is_complete)

    def _send_head(self) -> None:
        if self.cancelled:
            self._end(REPLY, self._head)
        elif not (self._is_head_sent or self.ended):
            self._is_head_sent = True
            self._frame(REPLY, 0, self._head)

    async def _drop(self, message: Message) -> None:
        """Nobody is listening. An endless stream must not hold the loop, nor go on for ever."""
        if message.get("more_body"):
            self._dropping_since = self._dropping_since or time.monotonic()
            if time.monotonic() - self._dropping_since > _NOTICE_SECONDS:
                raise CallerLeftError("the call is over")
            await asyncio.sleep(0)

    def _on_data(self, data: bytes, last: bool) -> None:
        self._unread += data
        self._received = last

    def _on_cancel(self) -> None:
        # An app that has not begun to answer keeps its slot, and its timeout, until it does.
        if self._is_head_sent:
            self._end(DATA)


class HeadRequest(Request):
    """Asks again with GET if the app has no route for HEAD, as in most versions of FastAPI."""

    async def run(self, app: App, scope: Message) -> None:
        # Routers write to the scope.
        as_get = scope | {"method": "GET", "state": scope["state"].copy()}
        is_refused = False

        async def send(message: Message) -> None:
            nonlocal is_refused
            # A route for GET is hidden behind a 404 if a mounted app matches the path too.
            if message["type"] == "http.response.start":
                is_refused = message["status"] in (404, 405)
            if not is_refused:
                await self.send(message)

        async def ask(*_: object) -> None:
            await app(scope, self.receive, send)
            if is_refused:
                self._is_read = False
                await app(as_get, self.receive, self.send)

        await super().run(ask, scope)

    def _send_body(self, body: bytes) -> None:
        self._send_head()

    def _send_head(self) -> None:
        self._end(REPLY, self._head)
