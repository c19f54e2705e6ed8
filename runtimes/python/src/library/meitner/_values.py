"""Writes users' values so that each stays in its place in a request."""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import timedelta
    from typing import Any, TypeAlias

    # Text such as "1h30m", or seconds.
    Duration: TypeAlias = str | float | timedelta
    Binary: TypeAlias = bytes | bytearray | memoryview

_UNRESERVED = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
_IN_SEGMENT = _UNRESERVED + b":@"
_IN_TARGET = _IN_SEGMENT + b"!$&'()*+,;=/?%"
_IN_TOKEN = _UNRESERVED + b"!#$%&'*+^`|"
_CONTROLS = bytes([*range(9), *range(10, 32), 127])
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def quote(text: str, safe: bytes = _IN_SEGMENT) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"a key, a name or a path must be a str, not {type(text).__name__}")
    data = text.encode()
    if not data.translate(None, safe):
        return data
    return b"".join([b"%c" % byte if byte in safe else b"%%%02X" % byte for byte in data])


def segment(text: str) -> bytes:
    if text in ("", ".", ".."):
        raise ValueError(f"{text!r} cannot be a key or a name")
    return quote(text)


def subpath(path: str) -> bytes:
    """It may have a query, and escapes of its own."""
    target = quote(path, _IN_TARGET)
    parts = target.partition(b"?")[0].lower().replace(b"%2e", b".").split(b"/")
    if b"." in parts or b".." in parts:
        raise ValueError(f"a path cannot have . or .. in it: {path!r}")
    return target if target[:1] in b"/?" else b"/" + target


def token(text: str) -> bytes:
    if not text or text.encode().translate(None, _IN_TOKEN):
        raise ValueError(f"{text!r} cannot be a method or a header's name")
    return text.encode()


def header(name: str, value: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"the header {name} must be a str, not {type(value).__name__}")
    data = value.encode("latin-1" if max(value, default="") <= "\xff" else "utf-8")
    if data.translate(None, _CONTROLS) != data:
        raise ValueError(f"the header {name} has a line break or another control character")
    return b"%b: %b\r\n" % (token(name), data)


def integer(value: int, name: str) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    return value


def binary(value: Binary) -> bytes:
    # `bytes(3)` would make three zeros.
    return value if type(value) is bytes else memoryview(value).tobytes()


def seconds(value: Duration) -> float:
    if isinstance(value, str):
        return _parse_duration(value)
    number = value.total_seconds() if hasattr(value, "total_seconds") else value
    if not isinstance(number, int | float) or isinstance(number, bool):
        raise TypeError(f"a duration is text, seconds or a timedelta, not {type(value).__name__}")
    if not 0 <= number < float("inf"):
        raise ValueError(f"a duration must be finite and not negative, unlike {value!r}")
    return number


def duration(value: Duration) -> str:
    number = seconds(value)
    # What is short must not become no time at all.
    return f"{max(round(number * 1000), 1 if number else 0)}ms"


def _parse_duration(text: str) -> float:
    total, rest = 0.0, text
    while True:
        tail = rest.lstrip("0123456789.")
        number = rest.removesuffix(tail)
        unit = "ms" if tail.startswith("ms") else tail[:1]
        if unit not in _UNIT_SECONDS or not number.replace(".", "", 1).isdigit():
            raise ValueError(f"{text!r} is not a duration such as 500ms, 90s, 1h30m or 7d")
        total += float(number) * _UNIT_SECONDS[unit]
        if not (rest := tail.removeprefix(unit)):
            return total


def to_json(value: object) -> bytes:
    """Raises ValueError for NaN and Infinity."""
    return "".join(_encode(value, 0)).encode()


def from_json(data: bytes) -> Any:
    text = data.decode().strip(" \t\r\n")
    try:
        value, end = _scan(text, 0)
    # Some versions raise SystemError for bad syntax when `json` has not been imported.
    except (StopIteration, SystemError):
        end = -1
    if end != len(text):
        raise ValueError(f"not JSON: {text[:80]!r}")
    return value


def _refuse(value: object) -> object:
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


class _Options:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_float = float
    # As `parse_constant`, it raises ValueError for NaN and Infinity.
    parse_int = parse_constant = int


# The `json` package imports `re`, which takes 5 ms.
_accelerator: Any = _json
_scan = _accelerator.make_scanner(_Options)
_encode = _accelerator.make_encoder(
    None, _refuse, _json.encode_basestring_ascii, None, ":", ",", False, False, False
)
