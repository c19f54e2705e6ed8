"""One WebSocket. wsproto reads and writes its frames."""

from __future__ import annotations

import base64
import hashlib
from collections import deque
from typing import TYPE_CHECKING, Any

from wsproto.connection import Connection, ConnectionState, ConnectionType
from wsproto.events import BytesMessage, CloseConnection, Ping, TextMessage

from .. import errors
from ..call import CallerLeftError
from ..wire import DATA, FAIL, REPLY
from .http import encode_head
from .stream import App, Message, Stream

if TYPE_CHECKING:
    from .link import Link

# From RFC 6455.
_ACCEPT_SUFFIX = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_NORMAL, _LOST, _TOO_BIG, _INTERNAL_ERROR = 1000, 1006, 1009, 1011
_MAX_MESSAGE_BYTES = 16 * 1024 * 1024


class WebSocket(Stream):
    def __init__(self, link: Link, number: int) -> None:
        self._link = link
        self._number = number
        self._key = b""
        self._connection = Connection(ConnectionType.SERVER)
        self._is_accepted = False
        # The app has answered the handshake with an ordinary response.
        self._is_denied = False
        self._messages: deque[Message] = deque([{"type": "websocket.connect"}])
        self._partial = bytearray()
        self._disconnect: Message | None = None

    async def run(self, app: App, scope: Message) -> None:
        headers = dict(scope["headers"])
        self._key = headers.get(b"sec-websocket-key", b"")
        if not self._key or headers.get(b"sec-websocket-version") != b"13":
            self._end(REPLY, b"400\nsec-websocket-version\n13", b"Not a WebSocket handshake\n")
            return
        offers = (value for name, value in scope["headers"] if name == b"sec-websocket-protocol")
        offered = b",".join(offers).decode("latin-1").split(",")
        del scope["method"]
        scope.update(
            type="websocket",
            scheme="wss" if scope["scheme"] == "https" else "ws",
            subprotocols=[name.strip() for name in offered if name.strip()],
            extensions={"websocket.http.response": {}},
        )
        await app(scope, self.receive, self.send)
        self._close(_NORMAL)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, MemoryError):
            self._end(FAIL, errors.OUT_OF_MEMORY)
        elif self._is_accepted:
            self._close(_INTERNAL_ERROR)
        elif self._is_denied:
            self._end(FAIL, errors.CUT_OFF)
        else:
            self._end(REPLY, *errors.SERVER_ERROR)

    async def receive(self) -> Message:
        while not self._messages:
            if self._disconnect:
                return self._disconnect
            self._ask_if_idle()
            await self._change()
        return self._messages.popleft()

    async def send(self, message: Message) -> None:
        kind = message["type"]
        is_answered = self._is_accepted or self._is_denied
        if kind == "websocket.close":
            self._close(message.get("code") or _NORMAL, message.get("reason") or "")
        elif self._disconnect:
            raise CallerLeftError("the WebSocket is closed")
        elif kind == "websocket.send" and self._is_accepted:
            text = message.get("text")
            event = BytesMessage(message["bytes"]) if text is None else TextMessage(text)
            self._write(self._connection.send(event), last=False)
        elif kind == "websocket.accept" and not is_answered:
            self._accept(message)
        elif kind == "websocket.http.response.start" and not is_answered:
            self._frame(REPLY, 0, encode_head(message["status"], message.get("headers", ())))
            self._is_denied = True
        elif kind == "websocket.http.response.body" and self._is_denied:
            self._write(message.get("body", b""), last=not message.get("more_body"))
            if self._is_last:
                self._note_disconnect(_LOST)
        else:
            raise RuntimeError(f"the app sent {kind} out of turn")
        await self._drain()

    def _accept(self, message: Message) -> None:
        proof = base64.b64encode(hashlib.sha1(self._key + _ACCEPT_SUFFIX).digest())
        headers: list[Any] = [(b"sec-websocket-accept", proof), *(message.get("headers") or ())]
        if chosen := message.get("subprotocol"):
            headers.append((b"sec-websocket-protocol", chosen.encode()))
        self._frame(REPLY, 0, b"101" + encode_head(200, headers).removeprefix(b"200"))
        self._is_accepted = True
        self._read_events()

    def _close(self, code: int, reason: str = "") -> None:
        if self._disconnect:
            return
        if self._is_denied:
            self._write(b"", last=True)
        elif not self._is_accepted:
            self._end(REPLY, b"403")
        elif self._connection.state is not ConnectionState.CLOSED:
            self._write(self._connection.send(CloseConnection(code, reason)), last=True)
        self._note_disconnect(code, reason)

    def _note_disconnect(self, code: int, reason: str = "") -> None:
        if not self._disconnect:
            self._disconnect = {"type": "websocket.disconnect", "code": int(code), "reason": reason}
            self._wake()

    def _on_data(self, data: bytes, last: bool) -> None:
        if self._disconnect:
            return
        self._connection.receive_data(data)
        if self._is_accepted:
            self._read_events()
        if last and not self._disconnect:
            self._on_cancel()

    def _read_events(self) -> None:
        for event in self._connection.events():
            if self._disconnect:
                return
            if isinstance(event, TextMessage | BytesMessage):
                self._collect(event)
            elif isinstance(event, Ping):
                self._write(self._connection.send(event.response()), last=False)
            elif isinstance(event, CloseConnection):
                self._close(event.code, event.reason or "")
        self._ask_if_idle()

    def _collect(self, event: TextMessage | BytesMessage) -> None:
        data = event.data
        self._partial += data.encode() if isinstance(data, str) else data
        if len(self._partial) > _MAX_MESSAGE_BYTES:
            self._close(_TOO_BIG, f"a message may have {_MAX_MESSAGE_BYTES >> 20} MiB")
        elif event.message_finished:
            whole, self._partial = self._partial, bytearray()
            content = {"text": whole.decode()} if isinstance(data, str) else {"bytes": bytes(whole)}
            self._messages.append({"type": "websocket.receive", **content})

    def _ask_if_idle(self) -> None:
        """A client that outruns the app, or pings and reads nothing, is made to wait."""
        if self._is_accepted and not (self._messages or self._backlog):
            self._ask_for_more()

    def _on_credit(self) -> None:
        self._ask_if_idle()

    def _on_cancel(self) -> None:
        if self._is_accepted or self._is_denied:
            self._end(DATA)
        else:
            self._end(REPLY, b"499")
        self._note_disconnect(_LOST)
