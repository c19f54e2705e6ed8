"""The async forms of `meitner`. Many tasks may use them at once, and be cancelled."""

from __future__ import annotations

import asyncio
import builtins
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _attempt, _calls, _keys
from ._errors import Conflict, Error
from ._http import Response, accepted
from ._keys import Entry
from ._streams import exchange, exchange_at_once
from ._values import binary, integer, seconds, to_json

if TYPE_CHECKING:
    from ._values import Binary, Duration

__all__ = [
    "Conflict",
    "Entry",
    "Error",
    "Response",
    "State",
    "Transaction",
    "call",
    "publish",
    "state",
]

T = TypeVar("T")


class Transaction(_attempt.Attempt):
    """Its reads see its own writes, and give the same each time. Only they are awaited."""

    async def get(self, key: str, default: Any = None) -> Any:
        return _keys.decode(key, await self.get_bytes(key), default)

    async def get_bytes(self, key: str, default: bytes | None = None) -> bytes | None:
        if self._must_fetch(key):
            self._note(key, await exchange(_keys.get(key)))
        value = self._values[key]
        return default if value is None else value


class State:
    """Keys whose values outlast instances. Values are JSON, except in the `_bytes` methods."""

    async def get(self, key: str, default: Any = None) -> Any:
        return _keys.decode(key, _keys.content(await exchange(_keys.get(key))), default)

    async def get_bytes(self, key: str, default: bytes | None = None) -> bytes | None:
        value = _keys.content(await exchange(_keys.get(key)))
        return default if value is None else value

    async def entry(self, key: str) -> Entry:
        return _keys.entry(key, await exchange(_keys.get(key)))

    async def set(
        self, key: str, value: object, *, ttl: Duration | None = None, if_version: int | None = None
    ) -> int:
        """Returns the new version. Raises Conflict unless the key has `if_version`; 0 is absent."""
        return _keys.version(await exchange(_keys.put(key, to_json(value), ttl, if_version)))

    async def set_bytes(
        self, key: str, value: Binary, *, ttl: Duration | None = None, if_version: int | None = None
    ) -> int:
        return _keys.version(await exchange(_keys.put(key, binary(value), ttl, if_version)))

    async def compare_and_set(
        self, key: str, version: int, value: object, *, ttl: Duration | None = None
    ) -> bool:
        """Whether the key had this version, and so was set."""
        try:
            await self.set(key, value, ttl=ttl, if_version=integer(version, "a version"))
        except Conflict:
            return False
        return True

    async def delete(self, key: str, *, if_version: int | None = None) -> None:
        accepted(await exchange(_keys.delete(key, if_version)))

    async def increment(self, key: str, by: int = 1, *, ttl: Duration | None = None) -> int:
        """Returns the new number. `ttl` counts only when this creates the key."""
        return int(accepted(await exchange(_keys.increment(key, by, ttl))).content)

    async def list(self, prefix: str = "", *, limit: int | None = None) -> builtins.list[str]:
        listing = _keys.Listing(prefix, limit)
        while request := listing.next_request():
            listing.add(await exchange(request))
        return listing.keys

    async def transaction(self, function: Callable[[Transaction], Awaitable[T] | T]) -> T:
        """Runs `function`, again if what it read has changed, and makes all its writes at once."""
        pauses = _attempt.pauses()
        while True:
            if pause := next(pauses):
                await asyncio.sleep(pause)
            transaction = Transaction()
            try:
                outcome = function(transaction)
                result = await outcome if isinstance(outcome, Awaitable) else outcome
            except Exception:
                # Values that never held at the same time may be the cause.
                check = transaction._end(with_writes=False)
                if check and _attempt.is_conflict(await exchange(check)):
                    continue
                raise
            commit = transaction._end(with_writes=True)
            if not commit or _attempt.is_committed(await exchange(commit)):
                return result


state = State()


async def call(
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
    return accepted(await exchange_at_once(request, None if timeout is None else seconds(timeout)))


async def publish(
    topic: str, *, json: object = None, body: str | Binary | None = None
) -> dict[str, Any]:
    """Returns the message's `seq`, and its `subscribers`."""
    return dict(accepted(await exchange(_calls.publish(topic, json, body))).json())
