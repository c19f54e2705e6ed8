"""The life of an instance: load one function, then answer its calls one at a time."""

from __future__ import annotations

import os
import time

from . import errors, event_style, fastjson, packages, signature, wire
from .call import Call, CallerLeftError
from .source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .sockets import Sockets

    Responder = Callable[[Call], None]
    # Makes what serves a handler's WebSockets.
    Host = Callable[[], Sockets]

# Made ahead of need: there may be no memory to make it with.
_OUT_OF_MEMORY = b'{"kind":"out_of_memory","message":"The function ran out of memory."}'
_WITH_SOCKETS = b'{"slots":1,"sockets":true}'
_SERVER_ERROR = b"500\ncontent-type\ntext/plain; charset=utf-8"


def run(channel: wire.Channel, flask: bool) -> None:
    """Never returns: the process ends when the agent closes the channel."""
    channel.send(wire.HELLO, 0, 0, b'{"pid":%d}' % os.getpid())
    _, _, _, head, _ = channel.receive()
    respond, host = _load(channel, fastjson.loads(head.decode()), flask) or (None, None)
    sockets = None
    while True:
        kind, flags, number, head, body = sockets.receive() if sockets else channel.next()
        # Any other frame belongs to a call that has ended.
        if kind == wire.CALL and respond:
            call = Call(channel, flags, number, head, body)
            try:
                if host and not call.received and "upgrade" in call.headers:
                    sockets = sockets or host()
                    sockets.open(call, number)
                else:
                    respond(call)
            except BaseException as error:
                _recover(call, error)


def _load(
    channel: wire.Channel, order: dict[str, Any], flask: bool
) -> tuple[Responder, Host | None] | None:
    """Carries out a `LOAD`, and tells the agent how it went."""
    source = Source(order["path"], order.get("entrypoint") or "")
    try:
        declared = signature.declared(source.compile(), source.function)
        if declared == 0 and not flask and not source.bundles("flask"):
            channel.send(wire.SWITCH, 0, 0, b'{"variant":"flask"}')
            return None
        _set_environment(order.get("env") or {})
        packages.arrange(source.folder)
        handler = source.load()
        if count := signature.arguments(handler, declared):
            respond = event_style.adapt(handler, count, order["function"], order["namespace"])
        else:
            from . import flask_style

            respond = flask_style.adapt(handler, source.root)
    except MemoryError:
        channel.send(wire.FAIL, 0, 0, _OUT_OF_MEMORY)
        return None
    except BaseException as error:
        errors.log(error)
        channel.send(wire.FAIL, 0, 0, _failure("load", errors.locate(error, source)))
        return None

    def host() -> Sockets:
        from .sockets import Sockets

        return Sockets(channel, handler, source.root)

    takes_sockets = count == 2 and signature.takes_sockets(handler)
    channel.send(wire.LOADED, 0, 0, _WITH_SOCKETS if takes_sockets else b'{"slots":1}')
    return respond, host if takes_sockets else None


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.update(variables)
    if "TZ" in variables:
        time.tzset()


def _recover(call: Call, error: BaseException) -> None:
    """Ends a call whose handler raised. The log comes first, to be filed under this call."""
    out_of_memory = isinstance(error, MemoryError)
    if not (out_of_memory or isinstance(error, CallerLeftError)):
        errors.log(error)
    if call.ended:
        return
    if out_of_memory:
        call.fail(_OUT_OF_MEMORY)
    elif call.cancelled:
        call.abandon()
    elif call.started:
        call.fail(_failure("crash", "The function raised an exception part-way through its reply."))
    else:
        call.reply(_SERVER_ERROR, b"Internal Server Error\n")
    call.ended = True


def _failure(kind: str, message: str) -> bytes:
    # A lone surrogate would make the head invalid JSON.
    message = message.encode(errors="backslashreplace").decode()
    return fastjson.dumps({"kind": kind, "message": message})
