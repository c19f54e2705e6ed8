"""The requests that call a sibling, and publish to a topic."""

from __future__ import annotations

import sys

from ._http import request
from ._values import binary, duration, header, segment, subpath, to_json, token

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from ._values import Binary, Duration

_DEPTH = "x-fission-invocation-depth"
# These are about the connection to the door. They are dropped, so that a function can pass on all
# the headers that it got.
_OWN_HEADERS = {
    "authorization",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
}


def call(
    name: str,
    json: object,
    body: str | Binary | None,
    method: str | None,
    path: str,
    headers: Mapping[str, str] | None,
    queue: bool,
    delay: Duration | None,
    key: str | None,
) -> bytes:
    content, fields = _content(json, body)
    given = ((field.lower(), value) for field, value in (headers or {}).items())
    fields.update((field, value) for field, value in given if field not in _OWN_HEADERS)
    if queue or delay is not None:
        fields["x-fission-invoke-mode"] = "async"
    elif key is not None:
        raise ValueError("only a queued call can have a key; add queue=True")
    if delay is not None:
        fields["x-meitner-delay"] = duration(delay)
    if key is not None:
        fields["x-fission-dedup-key"] = key
    verb = token(method or ("GET" if content is None else "POST")).upper()
    return request(
        b"%b /v1/call/%b%b" % (verb, segment(name), subpath(path)), _lines(fields), content
    )


def publish(topic: str, json: object, body: str | Binary | None) -> bytes:
    content, fields = _content(json, body)
    return request(b"POST /v1/topics/" + segment(topic), _lines(fields), content or b"")


def _content(json: object, body: str | Binary | None) -> tuple[bytes | None, dict[str, str]]:
    if body is None:
        return (None, {}) if json is None else (to_json(json), {"content-type": "application/json"})
    if json is not None:
        raise ValueError("give json or body, not both")
    if isinstance(body, str):
        return body.encode(), {"content-type": "text/plain; charset=utf-8"}
    return binary(body), {"content-type": "application/octet-stream"}


def _lines(fields: dict[str, str]) -> bytes:
    return b"".join(header(name, value) for name, value in (fields | _lineage()).items())


def _lineage() -> dict[str, str]:
    """Under ASGI calls run side by side, so the door cannot tell which one this is for."""
    output = sys.modules.get("_meitner.asgi.output")
    lines = output.call_head.get() if output else None
    if not (lines and lines[1]):
        return {}
    depth = dict(zip(lines[4::2], lines[5::2], strict=False)).get(_DEPTH.encode(), b"0")
    return {"x-request-id": lines[1].decode("latin-1"), _DEPTH: depth.decode("latin-1")}
