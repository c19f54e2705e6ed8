"""Turns what a `main(event, context)` returns into a response, by Flask's rules."""

from __future__ import annotations

from . import fastjson, heads, wsgi
from .wire import MAX_BODY_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from .call import Call

    Body = bytes | Iterable[bytes | str]
    Headers = list[tuple[str, Any]]

_HTML = "text/html; charset=utf-8"
_JSON = "application/json"
_PLAIN_HEADS = {kind: heads.encode(200, [("content-type", kind)]) for kind in (_HTML, _JSON)}


def send(call: Call, result: Any) -> None:
    status, chosen = None, None
    if isinstance(result, tuple):
        result, status, chosen = _unpack(result)
    elif isinstance(result, dict) and "statusCode" in result:
        from . import lambda_results

        if lambda_results.is_meant(result):
            lambda_results.send(call, result)
            return
    body: Body
    headers: Headers
    if hasattr(result, "get_wsgi_response"):
        usual_status, headers, body = wsgi.unpack(result, wsgi.environ(call))
    else:
        kind, body = _content(result)
        # Without this, a body that needs several frames would lose its length.
        large = isinstance(body, bytes) and len(body) > MAX_BODY_BYTES
        if status is None and not chosen and not large:
            call.reply(_PLAIN_HEADS[kind], body)
            return
        usual_status, headers = 200, [("content-type", kind)]
        if large and isinstance(body, bytes):
            headers.append(("content-length", len(body)))
    if chosen:
        headers = _override(headers, chosen)
    call.reply(heads.encode(usual_status if status is None else status, headers), body)


def _unpack(result: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    """The body, the status or None, and the headers or None."""
    match result:
        case (body, status, headers):
            return body, status, headers
        case (body, int() | str() as status):
            return body, status, None
        case (body, headers):
            return body, None, headers
    raise TypeError("a tuple must be (body, status), (body, headers) or (body, status, headers)")


def _content(value: Any) -> tuple[str, Body]:
    if isinstance(value, str):
        return _HTML, value.encode()
    if isinstance(value, (dict, list)):
        return _JSON, fastjson.dumps(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return _HTML, bytes(value)
    if hasattr(value, "__next__"):
        return _HTML, value
    if hasattr(value, "__anext__"):
        from . import aio

        return _HTML, aio.iterate(value)
    raise TypeError(
        f"the handler returned {type(value).__name__}; "
        "return text, bytes, a dict, a list, a generator, or a tuple that begins with one"
    )


def _override(headers: Headers, chosen: Any) -> Headers:
    """`chosen` is a mapping or a list of pairs. A list as a value repeats its header."""
    pairs = [
        (name, value)
        for name, values in (chosen.items() if hasattr(chosen, "items") else chosen)
        for value in (values if isinstance(values, (list, tuple)) else [values])
    ]
    names = {name.lower() for name, _ in pairs}
    return [header for header in headers if header[0].lower() not in names] + pairs
