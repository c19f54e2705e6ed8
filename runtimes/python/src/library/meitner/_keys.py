"""The requests for keys, and what their answers mean."""

from __future__ import annotations

from ._errors import Error
from ._http import Response, accepted, field, request
from ._values import duration, from_json, integer, quote, segment, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._values import Duration

_PAGE_KEYS = 1000


class Entry(tuple["Any", int]):
    """A value with its version. An absent key has None and 0."""

    __module__ = "meitner"
    __slots__ = ()

    def __new__(cls, value: Any, version: int) -> Entry:
        return tuple.__new__(cls, (value, version))

    def __getnewargs__(self) -> tuple[Any, int]:
        return self[0], self[1]

    @property
    def value(self) -> Any:
        return self[0]

    @property
    def version(self) -> int:
        return self[1]

    def __repr__(self) -> str:
        return f"Entry(value={self[0]!r}, version={self[1]})"


def get(key: str) -> bytes:
    return request(b"GET /v1/state/" + segment(key))


def put(key: str, value: bytes, ttl: Duration | None, if_version: int | None) -> bytes:
    headers = _condition(if_version)
    if ttl is not None:
        headers += b"x-fission-state-ttl: %b\r\n" % duration(ttl).encode()
    return request(b"PUT /v1/state/" + segment(key), headers, value)


def delete(key: str, if_version: int | None) -> bytes:
    return request(b"DELETE /v1/state/" + segment(key), _condition(if_version))


def increment(key: str, by: int, ttl: Duration | None) -> bytes:
    order: dict[str, object] = {"by": integer(by, "by")}
    if ttl is not None:
        order["ttl"] = duration(ttl)
    return post(b"/v1/state/%b/increment" % segment(key), order)


def post(target: bytes, order: object) -> bytes:
    return request(b"POST " + target, b"content-type: application/json\r\n", to_json(order))


def _condition(version: int | None) -> bytes:
    return b"" if version is None else b"if-match: %d\r\n" % integer(version, "a version")


def content(response: Response) -> bytes | None:
    """None if the key is absent."""
    return None if response.status == 404 else accepted(response).content


def version(response: Response) -> int:
    return int(field(accepted(response), b"\nx-fission-state-version:"))


def decode(key: str, data: bytes | None, default: Any = None) -> Any:
    if data is None:
        return default
    try:
        return from_json(data)
    except ValueError:
        raise Error(
            f"the value of {key!r} is not JSON; read it with get_bytes", "not_json"
        ) from None


def entry(key: str, response: Response) -> Entry:
    data = content(response)
    return Entry(None, 0) if data is None else Entry(decode(key, data), version(response))


class Listing:
    """Gathers keys, page by page."""

    def __init__(self, prefix: str, limit: int | None) -> None:
        if limit is not None and integer(limit, "limit") < 0:
            raise ValueError("limit cannot be negative")
        self.keys: list[str] = []
        self._start = b"GET /v1/state?prefix=" + quote(prefix)
        self._limit = limit
        self._cursor: str | None = ""

    def next_request(self) -> bytes | None:
        wanted = _PAGE_KEYS if self._limit is None else self._limit - len(self.keys)
        if self._cursor is None or wanted <= 0:
            return None
        cursor = b"&cursor=" + quote(self._cursor) if self._cursor else b""
        return request(b"%b&limit=%d%b" % (self._start, min(wanted, _PAGE_KEYS), cursor))

    def add(self, response: Response) -> None:
        page = accepted(response).json()
        self.keys += page["keys"]
        self._cursor = page.get("cursor") or None
