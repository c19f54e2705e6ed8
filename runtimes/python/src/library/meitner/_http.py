"""As much of HTTP/1.1 as the local door speaks, with no I/O."""

from __future__ import annotations

import os

from ._errors import Conflict, Error
from ._values import from_json, header

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

READ_BYTES = 64 * 1024
# The door gets a request of this size in one read.
SMALL_REQUEST_BYTES = 8 * 1024

_door: tuple[tuple[str, int], bytes] | None = None


class Response:
    """An answer that has been read to its end."""

    __module__ = "meitner"
    __slots__ = ("_head", "_lowered", "content", "status")

    def __init__(self, head: bytes) -> None:
        self._head = head
        self._lowered = head.lower()
        self.status = int(head[9:12])
        self.content = b""

    @property
    def ok(self) -> bool:
        """Whether the status is from 200 to 299."""
        return 200 <= self.status < 300

    @property
    def headers(self) -> dict[str, str]:
        """Names are in lower case. The values of a repeated name are joined."""
        found: dict[str, str] = {}
        for line in self._head.decode("latin-1").split("\r\n")[1:-1]:
            name, _, value = line.partition(":")
            name, value = name.lower(), value.strip(" \t")
            found[name] = f"{found[name]}, {value}" if name in found else value
        return found

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    def json(self) -> Any:
        return from_json(self.content)

    @property
    def id(self) -> str | None:
        """That of a queued call."""
        try:
            return str(self.json()["invocationId"]) if self.status == 202 else None
        except (ValueError, LookupError, TypeError):
            return None

    def __repr__(self) -> str:
        return f"<Response {self.status}, {len(self.content)} bytes>"


def field(response: Response, start: bytes) -> bytes:
    """One header's value, in lower case, without the work of parsing the others."""
    return response._lowered.partition(start)[2].partition(b"\r")[0].strip()


def door() -> tuple[tuple[str, int], bytes]:
    """Its address, and what follows each target. A warm process has neither, so this is lazy."""
    global _door
    if _door is None:
        url, token = os.environ.get("MEITNER_LOCAL_URL"), os.environ.get("MEITNER_LOCAL_TOKEN")
        if not (url and token):
            message = "meitner works only in a running function, not in a build or elsewhere"
            cause = "MEITNER_LOCAL_URL or MEITNER_LOCAL_TOKEN is not set"
            raise Error(f"{message}: {cause}", "not_in_function")
        authority = url.removeprefix("http://")
        host, _, port = authority.rpartition(":")
        lines = header("host", authority) + header("authorization", f"Bearer {token}")
        _door = (host, int(port)), b" HTTP/1.1\r\n" + lines
    return _door


def request(start: bytes, headers: bytes = b"", body: bytes | None = None) -> bytes:
    """`start` is the method and the target."""
    common = (_door or door())[1]
    if body is None:
        return b"%b%b%b\r\n" % (start, common, headers)
    return b"%b%b%bcontent-length: %d\r\n\r\n%b" % (start, common, headers, len(body), body)


def accepted(response: Response) -> Response:
    """Raises a refusal of the door's. A sibling's own errors pass."""
    if response.status < 400 or not (code := field(response, b"\nx-meitner-refusal:").decode()):
        return response
    try:
        message = str(response.json()["error"])
    except (ValueError, LookupError, TypeError):
        message = code
    raise (Conflict if code == "version_conflict" else Error)(message, code, response.status)


def leaves_open(sent: bytes, response: Response) -> bool:
    """Whether the connection is fit for another request, which could not be sent again."""
    if b"\nconnection: close" in response._lowered:
        return False
    # The door hangs up unannounced if it has answered without reading all of a body.
    return len(sent) <= SMALL_REQUEST_BYTES or (
        response.status < 300 and sent.startswith((b"PUT /v1/state/", b"POST /v1/transaction "))
    )


def parse(sent: bytes, data: bytes) -> Generator[Response | None, bytes, None]:
    """Yields None for as long as it must be sent more bytes, and then the response."""
    while (end := data.find(b"\r\n\r\n")) < 0:
        data += yield None
    response = Response(data[: end + 2])
    data = data[end + 4 :]
    if response.status in (204, 304) or sent.startswith(b"HEAD "):
        pass
    elif length := field(response, b"\ncontent-length:"):
        pieces, missing = [data], int(length) - len(data)
        while missing > 0:
            pieces.append((yield None))
            missing -= len(pieces[-1])
        response.content = b"".join(pieces)
    else:
        response.content = yield from _unchunk(bytearray(data))
    yield response


def _unchunk(data: bytearray) -> Generator[None, bytes, bytes]:
    pieces = []
    while True:
        while (end := data.find(b"\r\n")) < 0:
            data += yield None
        if not (size := int(data[:end].partition(b";")[0], 16)):
            break
        while len(data) < end + size + 4:
            data += yield None
        pieces.append(data[end + 2 : end + 2 + size])
        del data[: end + size + 4]
    # Trailers may come before the empty line.
    while b"\r\n\r\n" not in data:
        data += yield None
    return b"".join(pieces)


def received(data: bytes) -> bytes:
    if not data:
        raise ConnectionResetError("it closed before the answer was complete")
    return data
