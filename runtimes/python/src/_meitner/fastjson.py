"""JSON straight from the C accelerator. The `json` package imports `re`, which takes 5 ms."""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NOT_FINITE = "the response holds NaN or Infinity, which JSON has no way to write"


def loads(text: str) -> Any:
    """Raises ValueError unless all of `text` is one JSON value."""
    text = text.strip(" \t\r\n")
    try:
        value, end = _scan(text, 0)
    # Some versions raise SystemError for bad syntax when `json` has not been imported.
    except (StopIteration, SystemError, RecursionError):
        raise ValueError("not JSON") from None
    if end != len(text):
        raise ValueError("text after the JSON value")
    return value


def dumps(value: object) -> bytes:
    try:
        return "".join(_encode(value, 0)).encode()
    except ValueError as error:
        # The encoder has no type of its own for this error.
        if str(error).startswith("Out of range float"):
            raise ValueError(NOT_FINITE) from None
        raise


def _simplify(value: Any) -> object:
    """Covers the types beyond JSON's own that a Flask view may return."""
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "__dataclass_fields__"):
        import dataclasses

        return dataclasses.asdict(value)

    from decimal import Decimal
    from uuid import UUID

    if isinstance(value, Decimal | UUID):
        return str(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent as JSON")


class _Options:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_float = float
    parse_int = int
    # Raises ValueError for NaN and Infinity, which are not JSON.
    parse_constant = int


_accelerator: Any = _json
_scan = _accelerator.make_scanner(_Options)
_encode = _accelerator.make_encoder(
    markers=None,
    default=_simplify,
    encoder=_json.encode_basestring_ascii,
    indent=None,
    key_separator=":",
    item_separator=",",
    sort_keys=False,
    skipkeys=False,
    allow_nan=False,
)
