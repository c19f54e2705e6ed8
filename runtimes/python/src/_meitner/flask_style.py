"""Calls Fission's `main()` inside a Flask request context."""

import logging
import sys
from collections.abc import Callable
from typing import Any

import flask
from werkzeug.routing import Rule

from . import heads, wsgi
from .call import Call


class _App(flask.Flask):
    """Sends every path and every method to one handler."""

    handler: Callable[[], Any]

    def __init__(self) -> None:
        super().__init__("function", static_folder=None, root_path="/", instance_path="/")
        # The rules choose nothing. They are there because a failed match is slower.
        self.url_map.add(Rule("/", endpoint="function"))
        self.url_map.add(Rule("/<path:path>", endpoint="function"))
        output = logging.StreamHandler(sys.stdout)
        output.setFormatter(logging.Formatter("%(asctime)s - %(levelname)s - %(message)s"))
        self.logger.handlers = [output]
        self.logger.setLevel(logging.DEBUG)
        self.logger.propagate = False

    def dispatch_request(self, *_: object) -> Any:
        result = self.handler()
        if hasattr(result, "__await__"):
            from . import aio

            result = aio.run(result)
        if isinstance(result, tuple) and result:
            return (_blocking(result[0]), *result[1:])
        return _blocking(result)

    def respond(self, call: Call) -> None:
        environ = wsgi.environ(call)
        # Unlike `wsgi_app`, this lets exceptions out, and a generator can still use `request`.
        with self.request_context(environ):
            status, headers, body = wsgi.unpack(self.full_dispatch_request(), environ)
            call.reply(heads.encode(status, headers), body)


def _blocking(body: Any) -> Any:
    """Makes an async generator, bare or in a response, into one that Flask can iterate."""
    if isinstance(body, flask.Response):
        body.response = _blocking(body.response)
    elif hasattr(body, "__anext__"):
        from . import aio

        return aio.iterate(body)
    return body


# Built on import, so that the zygote pays for it.
_app = _App()


def adapt(handler: Callable[[], object], root: str) -> Callable[[Call], None]:
    _app.handler = handler
    _app.root_path = root
    return _app.respond


def context(environ: dict[str, Any], root: str) -> flask.ctx.RequestContext:
    """For a WebSocket's handler."""
    _app.root_path = root
    return _app.request_context(environ)


def warm_up() -> None:
    """Goes through a request in the zygote, so that no instance pays for Flask's lazy set-up."""
    environ = {"REQUEST_METHOD": "GET", "HTTP_HOST": "localhost", "wsgi.url_scheme": "http"}
    with _app.request_context(environ):
        wsgi.unpack(_app.make_response({"query": flask.request.args.to_dict()}), environ)
