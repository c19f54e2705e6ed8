"""The plain forms. `aio` has the same, line for line."""

from __future__ import annotations

from time import sleep

from . import _attempt, _calls, _keys
from ._connection import exchange
from ._errors import Conflict
from ._http import Response, accepted
from ._keys import Entry
from ._values import binary, integer, seconds, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    import builtins
    from collections.abc import Callable, Mapping
    from typing import Any, TypeVar

    from ._values import Binary, Duration

    T = TypeVar("T")


class Transaction(_attempt.Attempt):
    """Its reads see its own writes, and give the same each time."""

    def get(self, key: str, default: Any = None) -> Any:
        return _keys.decode(key, self.get_bytes(key), default)

    def get_bytes(self, key: str, default: bytes | None = None) -> bytes | None:
        if self._must_fetch(key):
            self._note(key, exchange(_keys.get(key)))
        value = self._values[key]
        return default if value is None else value


class State:
    """Keys whose values outlast instances. Values are JSON, except in the `_bytes` methods."""

    def get(self, key: str, default: Any = None) -> Any:
        return _keys.decode(key, _keys.content(exchange(_keys.get(key))), default)

    def get_bytes(self, key: str, default: bytes | None = None) -> bytes | None:
        value = _keys.content(exchange(_keys.get(key)))
        return default if value is None else value

    def entry(self, key: str) -> Entry:
        return _keys.entry(key, exchange(_keys.get(key)))

    def set(
        self, key: str, value: object, *, ttl: Duration | None = None, if_version: int | None = None
    ) -> int:
        """Returns the new version. Raises Conflict unless the key has `if_version`; 0 is absent."""
        return _keys.version(exchange(_keys.put(key, to_json(value), ttl, if_version)))

    def set_bytes(
        self, key: str, value: Binary, *, ttl: Duration | None = None, if_version: int | None = None
    ) -> int:
        return _keys.version(exchange(_keys.put(key, binary(value), ttl, if_version)))

    def compare_and_set(
        self, key: str, version: int, value: object, *, ttl: Duration | None = None
    ) -> bool:
        """Whether the key had this version, and so was set."""
        try:
            self.set(key, value, ttl=ttl, if_version=integer(version, "a version"))
        except Conflict:
            return False
        return True

    def delete(self, key: str, *, if_version: int | None = None) -> None:
        accepted(exchange(_keys.delete(key, if_version)))

    def increment(self, key: str, by: int = 1, *, ttl: Duration | None = None) -> int:
        """Returns the new number. `ttl` counts only when this creates the key."""
        return int(accepted(exchange(_keys.increment(key, by, ttl))).content)

    def list(self, prefix: str = "", *, limit: int | None = None) -> builtins.list[str]:
        listing = _keys.Listing(prefix, limit)
        while request := listing.next_request():
            listing.add(exchange(request))
        return listing.keys

    def transaction(self, function: Callable[[Transaction], T]) -> T:
        """Runs `function`, again if what it read has changed, and makes all its writes at once."""
        pauses = _attempt.pauses()
        while True:
            if pause := next(pauses):
                sleep(pause)
            transaction = Transaction()
            try:
                result = function(transaction)
            except Exception:
                # Values that never held at the same time may be the cause.
                check = transaction._end(with_writes=False)
                if check and _attempt.is_conflict(exchange(check)):
                    continue
                raise
            if hasattr(result, "__await__"):
                raise TypeError("an async function needs the transaction of meitner.aio")
            commit = transaction._end(with_writes=True)
            if not commit or _attempt.is_committed(exchange(commit)):
                return result


def call(
    name: str,
    *,
    json: object = None,
    body: str | Binary | None = None,
    method: str | None = None,
    path: str = "",
    headers: Mapping[str, str] | None = None,
    queue: bool = False,
    delay: Duration | None = None,
    key: str | None = None,
    timeout: Duration | None = None,
) -> Response:
    """Calls a sibling, and returns its answer whatever the status.

    With `queue` or `delay` the call is only queued. `key` keeps it from being queued twice.
    """
    request = _calls.call(name, json, body, method, path, headers, queue, delay, key)
    return accepted(exchange(request, None if timeout is None else seconds(timeout)))


def publish(topic: str, *, json: object = None, body: str | Binary | None = None) -> dict[str, Any]:
    """Returns the message's `seq`, and its `subscribers`."""
    return dict(accepted(exchange(_calls.publish(topic, json, body))).json())
