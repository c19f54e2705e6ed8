"""Turns what an AWS Lambda handler returns into a response, as a function URL does."""

from __future__ import annotations

import sys

from . import fastjson, heads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .call import Call

_KEYS = {"statusCode", "headers", "multiValueHeaders", "cookies", "body", "isBase64Encoded"}
_has_warned = False


def is_meant(result: dict[Any, Any]) -> bool:
    """Whether a plain handler's dict with a `statusCode` is Lambda's result, and not data."""
    global _has_warned
    status = result["statusCode"]
    if isinstance(status, int) and 200 <= status <= 599 and result.keys() <= _KEYS:
        return True
    if not _has_warned:
        _has_warned = True
        print(
            "The handler returned a dict with a statusCode, which is sent as JSON with status 200. "
            "To choose the status, return (body, status).",
            file=sys.stderr,
        )
    return False


def send(call: Call, result: Any) -> None:
    if not (isinstance(result, dict) and "statusCode" in result):
        result = {"statusCode": 200, "body": fastjson.dumps(result)}
    status, headers, body = unpack(result)
    if body:
        headers = [header for header in headers if header[0].lower() != "content-length"]
        headers.append(("content-length", len(body)))
    call.reply(heads.encode(status, headers), body)


def unpack(result: dict[str, Any]) -> tuple[int, list[tuple[str, Any]], bytes]:
    status = result["statusCode"]
    if not (isinstance(status, int) or (isinstance(status, str) and status.isdecimal())):
        raise TypeError(f"statusCode must be a whole number, not {status!r}")
    return int(status), _headers(result), _body(result)


def _headers(result: dict[str, Any]) -> list[tuple[str, Any]]:
    repeated = _field(result, "multiValueHeaders", dict)
    # A name in both has the values of `multiValueHeaders` only.
    by_name = {
        name.lower(): values if isinstance(values, (list, tuple)) else [values]
        for name, values in [*_field(result, "headers", dict).items(), *repeated.items()]
    }
    by_name.setdefault("content-type", ["application/json"])
    headers = [
        # Lambda sends a result as JSON, which spells these in lower case.
        (name, str(value).lower() if isinstance(value, bool) else value)
        for name, values in by_name.items()
        for value in values
        if value is not None
    ]
    return headers + [("set-cookie", cookie) for cookie in _field(result, "cookies", list)]


def _field(result: dict[str, Any], name: str, kind: type) -> Any:
    value = result.get(name) or kind()
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def _body(result: dict[str, Any]) -> bytes:
    body = result.get("body")
    if body is None:
        return b""
    if not isinstance(body, (str, bytes)):
        return fastjson.dumps(body)
    if result.get("isBase64Encoded") in (True, "true"):
        import binascii

        try:
            return binascii.a2b_base64(body)
        except ValueError as error:
            raise ValueError(
                f"isBase64Encoded is set, but the body is not base64: {error}"
            ) from None
    return body.encode() if isinstance(body, str) else body
