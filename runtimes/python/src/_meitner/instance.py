"""The life of an instance: load one function, then answer its calls."""

from __future__ import annotations

import os
import sys
import time

from . import (
    children,
    errors,
    event_style,
    fastjson,
    imported,
    packages,
    shapes,
    signature,
    wire,
)
from .call import Call, CallerLeftError
from .source import EntrypointError, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from .sockets import Sockets
    from .warm.inheritance import Inheritance

    Responder = Callable[[Call], None]
    # Serves calls, once the function has loaded.
    Server = Callable[[], NoReturn]

_LOADED = b'{"slots":1,"imports":true%b}'

# What a warm process has done for the instances that it forks.
inheritance: Inheritance | None = None


def run(channel: wire.Channel, may_switch: bool, is_fresh: bool = False) -> NoReturn:
    """The process ends when the agent closes the channel."""
    channel.send(wire.HELLO, 0, 0, b'{"pid":%d}' % os.getpid())
    _, _, _, head, _ = channel.receive()
    order = fastjson.loads(head.decode())
    interface = order.get("interface") or "handler"
    if interface == "handler" and order.get("dialect") == "fastapi":
        interface = "fastapi"
    source = Source(order["path"], order.get("entrypoint") or "", interface)
    imported.begin()
    try:
        if may_switch and _wants_base_flask(source):
            channel.send(wire.SWITCH, 0, 0, b'{"variant":"flask"}')
            _await_end(channel)
        _enter(channel, source, order.get("env") or {}, is_fresh)
        if inheritance:
            _leave_if_unfit(channel, inheritance.enter(source))
        loaded, serve = _load(channel, source, order)
        if inheritance:
            _leave_if_unfit(channel, inheritance.check(source, order.get("is_first", False)))
    except MemoryError:
        channel.send(wire.FAIL, 0, 0, errors.OUT_OF_MEMORY)
        _await_end(channel)
    except BaseException as error:
        errors.log(error)
        channel.send(wire.FAIL, 0, 0, errors.load_failure(error, source))
        _await_end(channel)
    packages.on_wait = None
    channel.send(wire.LOADED, 0, 0, loaded)
    serve()


def _leave_if_unfit(channel: wire.Channel, cause: str | None) -> None:
    if cause:
        channel.send(wire.UNFIT, 0, 0, fastjson.dumps(cause))
        _await_end(channel)


def _await_end(channel: wire.Channel) -> NoReturn:
    while True:
        channel.receive()


def _wants_base_flask(source: Source) -> bool:
    """Whether the zygote that has imported Flask would start this function sooner."""
    if source.interface == "handler":
        declared = signature.declared(source.compile(), source.function)
        return declared == 0 and not packages.bundles(source, "flask")
    if source.interface == "wsgi" and os.path.exists(source.file):
        return "flask" in source.compile().co_names and not packages.shadows_flask(source)
    return False


def _enter(
    channel: wire.Channel, source: Source, variables: dict[str, str], is_fresh: bool
) -> None:
    """Gives the process the function's variables, directory and imports."""
    os.environ.update(variables)
    if "TZ" in variables:
        time.tzset()
    os.chdir(source.root)
    os.environ["PWD"] = source.root

    def report_wait(begins: bool) -> None:
        channel.send(wire.WAITING, 0, 0, b'"packages"' if begins else b"null")

    packages.on_wait = report_wait
    if not inheritance and "flask" in sys.modules and packages.shadows_flask(source):
        packages.forget_flask()
    packages.arrange(source)
    children.export(source)
    if is_fresh:
        children.customize()
    if "MEITNER_DEBUG_PORT" in os.environ:
        from . import debug

        debug.listen(source)


def _load(channel: wire.Channel, source: Source, order: dict[str, Any]) -> tuple[bytes, Server]:
    """Runs the function's module. Returns the head of `LOADED`, and what serves the calls."""
    match source.interface:
        case "handler":
            return _load_handler(channel, source, order)
        case "lambda":
            from . import lambda_style

            respond = lambda_style.load(source, order)
            return _LOADED % b"", lambda: _serve(channel, source, respond)
        case "wsgi":
            from . import wsgi_app

            respond = wsgi_app.load(source)
            return _LOADED % b',"stops":true', lambda: _serve(channel, source, respond)
        case "asgi" | "fastapi":
            from .asgi import server

            return server.LOADED, server.load(channel, source)
    raise EntrypointError(f"Python has no interface {source.interface}; try asgi, wsgi or handler")


def _load_handler(
    channel: wire.Channel, source: Source, order: dict[str, Any]
) -> tuple[bytes, Server]:
    declared = signature.declared(source.compile(), source.function)
    handler = shapes.handler(source)
    if count := signature.arguments(handler, declared):
        respond = event_style.adapt(handler, count, order["function"], order["namespace"])
    else:
        from . import flask_style

        respond = flask_style.adapt(handler, source.root)
    if count != 2 or not signature.takes_sockets(handler):
        return _LOADED % b"", lambda: _serve(channel, source, respond)

    def host() -> Sockets:
        from .sockets import Sockets

        return Sockets(channel, handler, source.root)

    return _LOADED % b',"sockets":true', lambda: _serve(channel, source, respond, host)


def _serve(
    channel: wire.Channel,
    source: Source,
    respond: Responder,
    host: Callable[[], Sockets] | None = None,
) -> NoReturn:
    """Answers calls one at a time. `host` makes what serves a handler's WebSockets."""
    sockets = None
    while True:
        kind, flags, number, head, body = sockets.receive() if sockets else channel.next()
        # Any other frame belongs to a call that has ended.
        if kind == wire.CALL:
            call = Call(channel, flags, number, head, body)
            try:
                if host and not call.received and "upgrade" in call.headers:
                    sockets = sockets or host()
                    sockets.open(call, number)
                else:
                    respond(call)
            except BaseException as error:
                _recover(call, error)
        elif kind == wire.RETIRE:
            from . import apps

            apps.finish()
        elif kind == wire.IMPORTS:
            channel.send(wire.IMPORTS, 0, 0, b"", imported.report(source))


def _recover(call: Call, error: BaseException) -> None:
    """Ends a call whose handler raised. The log comes first, to be filed under this call."""
    out_of_memory = isinstance(error, MemoryError)
    if not (out_of_memory or isinstance(error, CallerLeftError)):
        errors.log(error)
    if call.ended:
        return
    if out_of_memory:
        call.fail(errors.OUT_OF_MEMORY)
    elif call.cancelled:
        call.abandon()
    elif call.started:
        call.fail(errors.CUT_OFF)
    else:
        call.reply(*errors.SERVER_ERROR)
    call.ended = True
