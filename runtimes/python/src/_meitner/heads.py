"""Builds the head of a `REPLY` from a status and headers that user code chose."""

from __future__ import annotations

from .wire import MAX_HEAD_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_NAME_CHARACTERS = "-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+.^_`|~"
_CONTROL_CHARACTERS = frozenset(map(chr, [*range(32), 127])) - {"\t"}


def encode(status: int | str, headers: Iterable[tuple[str, object]]) -> bytes:
    """Raises ValueError for anything that HTTP cannot carry or that would break the frame."""
    code = int(status.partition(" ")[0] if isinstance(status, str) else status)
    if not 200 <= code <= 599:
        raise ValueError(f"the status must be from 200 to 599, not {status!r}")
    lines = [str(code)]
    for name, value in headers:
        if not name or name.strip(_NAME_CHARACTERS):
            raise ValueError(f"{name!r} is not a valid header name")
        lines += name, _value(name, value)
    head = "\n".join(lines).encode("latin-1")
    if len(head) > MAX_HEAD_BYTES:
        raise ValueError(f"the response headers are larger than {MAX_HEAD_BYTES // 1024} KiB")
    return head


def _value(name: str, value: object) -> str:
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    if not text.isprintable() and not _CONTROL_CHARACTERS.isdisjoint(text):
        raise ValueError(f"the header {name} holds a line break or another control character")
    if not text.isascii() and max(text) > "\xff":
        return text.encode().decode("latin-1")
    return text
