"""Exchanges a request for its answer, on asyncio streams that each event loop keeps."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncGenerator

from ._errors import unanswered
from ._http import READ_BYTES, Response, door, leaves_open, parse, received

_Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
# How many are kept, and how many requests for keys run at once.
_CONNECTIONS = 64


class _Pool:
    def __init__(self) -> None:
        self.idle: list[_Connection] = []
        self.turns = asyncio.Semaphore(_CONNECTIONS)
        self.lifetime = self._live()

    async def _live(self) -> AsyncGenerator[None, None]:
        """`asyncio.run` closes async generators, which is the only notice that a loop is ending."""
        try:
            yield
        finally:
            while self.idle:
                self.idle.pop()[1].close()


# A fork leaves its parent's alone: closing them would change a selector that the two share.
_pools: dict[tuple[int, asyncio.AbstractEventLoop], _Pool] = {}


async def _pool() -> _Pool:
    owner = os.getpid(), asyncio.get_running_loop()
    if owner not in _pools:
        for pid, loop in list(_pools):
            if loop.is_closed():
                _pools.pop((pid, loop), None)
        _pools[owner] = _Pool()
        await anext(_pools[owner].lifetime)
    return _pools[owner]


async def exchange(request: bytes) -> Response:
    """For keys. Tasks take turns, so that thousands of them do not use up the descriptors."""
    pool = await _pool()
    async with pool.turns:
        return await _exchange(pool, request)


async def exchange_at_once(request: bytes, timeout: float | None) -> Response:
    """For calls, which may be long, and may wait for each other."""
    try:
        return await asyncio.wait_for(_exchange(await _pool(), request), timeout)
    except asyncio.TimeoutError:
        raise unanswered(TimeoutError()) from None


async def _exchange(pool: _Pool, request: bytes) -> Response:
    """Sends it once, whatever happens."""
    writer = None
    try:
        reader, writer = pool.idle.pop() if pool.idle else await asyncio.open_connection(*door()[0])
        # No drain: a refusal or a sibling's stream may begin before a large body ends.
        writer.write(request)
        parser = parse(request, b"")
        response = next(parser)
        while response is None:
            response = parser.send(received(await reader.read(READ_BYTES)))
        if leaves_open(request, response) and len(pool.idle) < _CONNECTIONS:
            pool.idle.append((reader, writer))
            writer = None
        return response
    except OSError as error:
        raise unanswered(error) from error
    finally:
        # After a cancellation, the next request would get this one's answer.
        if writer:
            writer.transport.abort()
