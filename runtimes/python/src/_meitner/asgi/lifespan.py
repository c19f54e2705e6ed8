"""Tells an app when it starts and stops, if it wants to know."""

import asyncio
import sys
from typing import Any

from .. import errors
from ..source import EntrypointError
from .stream import App, Message


class Lifespan:
    def __init__(self, app: App) -> None:
        # What the app keeps for its calls, each of which gets a copy.
        self.state: dict[str, Any] = {}
        self._events: asyncio.Queue[Message] = asyncio.Queue()
        # None once the app has returned or raised.
        self._answers: asyncio.Queue[Message | None] = asyncio.Queue()
        self._error: BaseException | None = None
        self._has_started = False
        self._is_misunderstood = False
        self._task = asyncio.create_task(self._run(app))

    async def start(self) -> None:
        """Raises what made the start fail."""
        answer = await self._ask("lifespan.startup")
        if answer and answer["type"] == "lifespan.startup.failed":
            # The exception has a file and a line, and the message may have neither.
            raise self._error or EntrypointError(
                f"the app failed to start: {answer.get('message') or 'it gave no reason'}"
            )
        # An app that knows no lifespan may raise too, but as a rule before it takes the event.
        if not answer and self._error and self._events.empty() and not self._is_misunderstood:
            if not isinstance(self._error, KeyError | AssertionError):
                raise self._error
            errors.log(self._error)

    async def stop(self) -> None:
        if self._task.done():
            return
        answer = await self._ask("lifespan.shutdown")
        if answer and answer["type"] == "lifespan.shutdown.failed" and not self._error:
            print(f"The app failed to shut down: {answer.get('message', '')}", file=sys.stderr)

    async def _ask(self, event: str) -> Message | None:
        self._events.put_nowait({"type": event})
        return await self._answers.get()

    async def _run(self, app: App) -> None:
        versions = {"version": "3.0", "spec_version": "2.0"}
        scope = {"type": "lifespan", "asgi": versions, "state": self.state}
        try:
            await app(scope, self._events.get, self._send)
        except asyncio.CancelledError:
            pass
        except BaseException as error:
            self._error = error
            if self._has_started:
                errors.log(error)
        finally:
            self._answers.put_nowait(None)

    async def _send(self, message: Message) -> None:
        if not message["type"].startswith("lifespan."):
            self._is_misunderstood = True
            raise RuntimeError(f"the app sent {message['type']} in answer to a lifespan event")
        if message["type"] == "lifespan.startup.complete":
            self._has_started = True
        self._answers.put_nowait(message)
