"""One attempt at a transaction: what it has read, and what it means to write."""

from __future__ import annotations

import os

from . import _keys
from ._errors import Conflict, Error
from ._http import Response, accepted
from ._values import binary, duration, segment, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ._values import Binary, Duration

_ATTEMPTS = 30
_FIRST_PAUSE_SECONDS = 0.002
_LONGEST_PAUSE_SECONDS = 0.25


def pauses() -> Iterator[float]:
    """The seconds to wait before each attempt. Raises Conflict after the last."""
    yield 0
    for number in range(_ATTEMPTS - 1):
        # Not `random`: the function may have seeded it alike in every instance.
        share = (os.urandom(1)[0] + 1) / 256
        yield share * min(_FIRST_PAUSE_SECONDS * 2**number, _LONGEST_PAUSE_SECONDS)
    message = f"the transaction met a conflict in each of {_ATTEMPTS} attempts"
    raise Conflict(message, "version_conflict", 412)


def is_conflict(response: Response) -> bool:
    return response.status == 412


def is_committed(response: Response) -> bool:
    return not is_conflict(response) and accepted(response).ok


class Attempt:
    def __init__(self) -> None:
        self._versions: dict[str, int] = {}
        # What each key holds as this attempt sees it. None is absent.
        self._values: dict[str, bytes | None] = {}
        # The keys that were written, with their times to live.
        self._written: dict[str, str | None] = {}
        self._is_over = False

    def set(self, key: str, value: object, *, ttl: Duration | None = None) -> None:
        """Like `set_bytes` and `delete`, it sends nothing until the transaction commits."""
        self._write(key, to_json(value), ttl)

    def set_bytes(self, key: str, value: Binary, *, ttl: Duration | None = None) -> None:
        self._write(key, binary(value), ttl)

    def delete(self, key: str) -> None:
        self._write(key, None, None)

    def _write(self, key: str, value: bytes | None, ttl: Duration | None) -> None:
        self._admit(key)
        self._written[key] = None if ttl is None else duration(ttl)
        self._values[key] = value

    def _admit(self, key: str) -> None:
        if self._is_over:
            raise Error("the transaction is over", "transaction_over")
        segment(key)

    def _must_fetch(self, key: str) -> bool:
        self._admit(key)
        return key not in self._values

    def _note(self, key: str, response: Response) -> None:
        """The first read counts, if tasks made several at once."""
        value = _keys.content(response)
        if key not in self._values:
            self._versions[key] = 0 if value is None else _keys.version(response)
            self._values[key] = value

    def _end(self, with_writes: bool) -> bytes | None:
        """The request that checks the reads and makes the writes, if there are any."""
        self._is_over = True
        written = self._written if with_writes else {}
        operations = [self._operation(key, key in written) for key in self._versions | written]
        return _keys.post(b"/v1/transaction", {"operations": operations}) if operations else None

    def _operation(self, key: str, is_write: bool) -> dict[str, object]:
        from binascii import b2a_base64

        operation: dict[str, object] = {"op": "delete" if is_write else "check", "key": key}
        if is_write and (value := self._values[key]) is not None:
            operation.update(op="set", value=b2a_base64(value, newline=False).decode())
            if ttl := self._written[key]:
                operation["ttl"] = ttl
        if key in self._versions:
            operation["if_version"] = self._versions[key]
        return operation
