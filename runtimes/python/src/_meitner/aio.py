"""Runs async handlers. One loop serves every call, so a client made in one works in the next."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

_END = object()

_loop = asyncio.new_event_loop()
asyncio.set_event_loop(_loop)


def run(work: Awaitable[Any]) -> Any:
    return _loop.run_until_complete(work)


def iterate(source: AsyncIterator[Any]) -> Iterator[Any]:
    """Yields what `source` does, and advances it only on demand.

    One task runs all of it, because timeouts and context variables belong to a task.
    """
    pieces: asyncio.Queue[Any] = asyncio.Queue()

    async def produce() -> None:
        try:
            async for piece in source:
                pieces.put_nowait(piece)
                await pieces.join()
        finally:
            pieces.put_nowait(_END)
            if close := getattr(source, "aclose", None):
                await close()

    task = _loop.create_task(produce())
    try:
        while (piece := run(pieces.get())) is not _END:
            yield piece
            pieces.task_done()
        run(task)
    finally:
        if task.cancel():
            run(asyncio.wait([task]))
