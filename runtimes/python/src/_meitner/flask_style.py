"""Calls Fission's `main()` inside a Flask request context."""

import logging
import sys
from collections.abc import Callable
from typing import Any

import flask
from werkzeug.routing import Rule

from . import fastjson, heads, results, wsgi
from .call import Call

_ROOT = Rule("/", endpoint="function")
_ANY_PATH = Rule("/<path:path>", endpoint="function")


class _Router:
    """Stands in for Werkzeug's, which takes a quarter of a call and has nothing to choose."""

    def __init__(self, app: flask.Flask, request: flask.Request) -> None:
        self._app = app
        self._request = request

    def match(self, *given: Any, **options: Any) -> Any:
        if given or options != {"return_rule": True}:
            return self._real().match(*given, **options)
        path = self._request.path[1:]
        return (_ANY_PATH, {"path": path}) if path else (_ROOT, {})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def _real(self) -> Any:
        return flask.Flask.create_url_adapter(self._app, self._request)


class _App(flask.Flask):
    """Sends every path and every method to one handler."""

    handler: Callable[[], Any]
    _context: object = None

    def __init__(self) -> None:
        super().__init__("function", static_folder=None, root_path="/", instance_path="/")
        self.url_map.add(_ROOT)
        self.url_map.add(_ANY_PATH)
        output = logging.StreamHandler(sys.stdout)
        output.setFormatter(logging.Formatter("%(asctime)s - %(levelname)s - %(message)s"))
        self.logger.handlers = [output]
        self.logger.setLevel(logging.DEBUG)
        self.logger.propagate = False
        # A Flask before 2.2, which a function may bundle, has no provider.
        if provider := getattr(self, "json", None):
            provider.response = _refusing_nan(provider.response)

    def create_url_adapter(self, request: flask.Request | None) -> Any:
        return super().create_url_adapter(None) if request is None else _Router(self, request)

    def dispatch_request(self, *_: object) -> Any:
        result = self.handler()
        if hasattr(result, "__await__"):
            from . import aio

            result = aio.run(result)
        if isinstance(result, tuple) and result:
            return (_blocking(result[0]), *result[1:])
        if isinstance(result, dict) and "statusCode" in result:
            from . import lambda_results

            if lambda_results.is_meant(result):
                status, headers, body = lambda_results.unpack(result)
                return body, status, headers
        return _blocking(result)

    def finalize_request(self, *arguments: Any, **options: Any) -> Any:
        """Leaves plain text as it is, unless something waits to see it as a response."""
        if type(arguments[0]) in (str, bytes) and not (
            getattr(self._context, "_after_request_functions", True)
            or getattr(flask.request_finished, "receivers", None)
            or self.after_request_funcs
            or self.secret_key
        ):
            return arguments[0]
        return super().finalize_request(*arguments, **options)

    def respond(self, call: Call) -> None:
        environ = wsgi.environ(call)
        # Unlike `wsgi_app`, this lets exceptions out, and a generator can still use `request`.
        with self.request_context(environ) as self._context:
            response: Any = self.full_dispatch_request()
            if isinstance(response, (str, bytes)):
                results.send(call, response)
            else:
                status, headers, body = wsgi.unpack(response, environ)
                call.reply(heads.encode(status, headers), body)


def _refusing_nan(respond: Callable[..., flask.Response]) -> Callable[..., flask.Response]:
    """Python writes NaN and Infinity where JSON has no such numbers."""

    def checked(*values: Any, **named: Any) -> flask.Response:
        response = respond(*values, **named)
        body = response.get_data()
        if b"NaN" in body or b"Infinity" in body:
            try:
                fastjson.loads(body.decode())
            except ValueError:
                raise ValueError(fastjson.NOT_FINITE) from None
        return response

    return checked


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
