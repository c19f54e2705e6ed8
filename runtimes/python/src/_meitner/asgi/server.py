"""Loads an ASGI app, serves it until the agent retires it, and lets it finish."""

import asyncio
import inspect
import socket
from collections.abc import Callable
from typing import Any, NoReturn

from .. import apps, packages
from ..source import Source
from ..wire import Channel
from . import output
from .lifespan import Lifespan
from .link import Link
from .scopes import Scopes

# The agent lowers the slots to the function's own limit.
LOADED = b'{"slots":10000,"sockets":true,"stops":true,"imports":true}'
# For tasks that calls started and left. Some never end, such as those of a connection pool.
_LOOSE_TASK_SECONDS = 5
_CANCELLED_TASK_SECONDS = 1


def load(channel: Channel, source: Source) -> Callable[[], NoReturn]:
    output.install()
    loop = _new_loop(source)
    asyncio.set_event_loop(loop)
    found = _import(source, loop)
    # The module may have called `asyncio.run`, which leaves the thread with no loop.
    asyncio.set_event_loop(loop)
    app, lifespan = loop.run_until_complete(_start(found, source))
    scopes = Scopes(app, lifespan.state, is_mounted=source.interface == "asgi")

    def serve() -> NoReturn:
        # Not `run_forever`: AnyIO keeps its worker threads only as long as the task given here.
        loop.run_until_complete(_serve(channel, source, app, scopes, lifespan))
        output.finish(b"")
        apps.finish()

    return serve


def _new_loop(source: Source) -> asyncio.AbstractEventLoop:
    """uvloop's, if the app would have it under uvicorn."""
    if not packages.bundles(source, "uvloop"):
        return asyncio.new_event_loop()
    import uvloop

    loop: asyncio.AbstractEventLoop = uvloop.new_event_loop()
    return loop


def _import(source: Source, loop: asyncio.AbstractEventLoop) -> Any:
    """Some modules run a loop of their own, and others expect one to be running."""
    if source.interface == "fastapi":
        from .. import fastapi_style

        load: Callable[[Source], Any] = fastapi_style.load
    else:
        load = Source.load

    async def load_in_loop() -> Any:
        return load(source)

    try:
        return load(source)
    except RuntimeError as error:
        # asyncio has no type of its own for this error.
        if "no running event loop" not in str(error):
            raise
    return loop.run_until_complete(load_in_loop())


async def _start(found: Any, source: Source) -> tuple[Any, Lifespan]:
    app = found
    if source.interface == "asgi":
        app = apps.make(found, source)
        if inspect.iscoroutine(app):
            app = await app
        apps.prepare(app, source)
    lifespan = Lifespan(app)
    await lifespan.start()
    return app, lifespan


async def _serve(
    channel: Channel, source: Source, app: Any, scopes: Scopes, lifespan: Lifespan
) -> None:
    link = Link(app, scopes, source)
    from_the_start = asyncio.all_tasks()
    await link.loop.create_unix_connection(
        lambda: link, sock=socket.socket(fileno=channel.detach())
    )
    await link.retired.wait()
    if link.tasks:
        await asyncio.wait(link.tasks.values())
    if loose := asyncio.all_tasks() - from_the_start:
        await asyncio.wait(loose, timeout=_LOOSE_TASK_SECONDS)
    await lifespan.stop()
    if remaining := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in remaining:
            task.cancel()
        await asyncio.wait(remaining, timeout=_CANCELLED_TASK_SECONDS)
