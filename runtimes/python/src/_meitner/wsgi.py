"""Translates between a call and WSGI's variables, and Werkzeug's responses."""

from __future__ import annotations

import io
import sys

from . import place, urls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from werkzeug import Response

    from .call import Call

_CONSTANTS = {
    "SERVER_PROTOCOL": "HTTP/1.1",
    "wsgi.version": (1, 0),
    "wsgi.multithread": False,
    "wsgi.multiprocess": True,
    "wsgi.run_once": False,
    # Lets Werkzeug read a chunked body, which has no length.
    "wsgi.input_terminated": True,
}
# What WSGI calls each header. It learns the names that come, up to a limit.
_NAMES = {"content-type": "CONTENT_TYPE", "content-length": "CONTENT_LENGTH"}
_MAX_NAMES = 256
_MAX_NAME_LENGTH = 64
_last_place: tuple[object, dict[str, Any]] = None, {}


def environ(call: Call) -> dict[str, Any]:
    body = io.BytesIO(call.read()) if call.received else io.BufferedReader(_Body(call))
    header = call.headers.get
    host = header("x-forwarded-host") or header("host")
    variables = _located(header("x-forwarded-proto"), host, header("x-forwarded-prefix")) | {
        "REMOTE_ADDR": header("x-forwarded-for", place.NO_CLIENT),
        "REQUEST_METHOD": call.method,
        "PATH_INFO": urls.unescape(call.path),
        "QUERY_STRING": call.query,
        "wsgi.input": body,
        "wsgi.errors": sys.stderr,
    }
    for name, value in call.headers.items():
        if name in _NAMES:
            variables[_NAMES[name]] = value
        # WSGI spells "-" as "_", so a name with "_" could pose as a header that the platform sets.
        elif "_" not in name:
            variables[_spell(name)] = value
    if host:
        variables["HTTP_HOST"] = host
    return variables


def _located(scheme: str | None, host: str | None, prefix: str | None) -> dict[str, Any]:
    """The variables that calls to the same place share."""
    global _last_place
    key = scheme, host, prefix
    if key != _last_place[0]:
        name, port = place.server(scheme, host)
        variables = {
            "SCRIPT_NAME": urls.unescape(prefix or ""),
            "SERVER_NAME": name,
            "SERVER_PORT": str(port),
            "wsgi.url_scheme": scheme or "http",
        }
        _last_place = key, _CONSTANTS | variables
    return _last_place[1]


def _spell(name: str) -> str:
    spelled = "HTTP_" + name.upper().replace("-", "_")
    if len(_NAMES) < _MAX_NAMES and len(name) <= _MAX_NAME_LENGTH:
        _NAMES[name] = spelled
    return spelled


def unpack(
    response: Response, variables: dict[str, Any]
) -> tuple[int, list[tuple[str, str]], bytes | Iterable[bytes]]:
    """The status, headers and body. A body already in memory is joined, to go in one frame."""
    pieces, _, headers = response.get_wsgi_response(variables)
    if not response.is_sequence:
        return response.status_code, headers, pieces
    body = b"".join(pieces)
    response.close()
    return response.status_code, headers, body


class _Body(io.RawIOBase):
    """A request body that is still arriving."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(self._call.read())
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size

    def readall(self) -> bytes:
        rest, self._rest = self._rest, memoryview(b"")
        return bytes(rest) + self._call.read_all()
