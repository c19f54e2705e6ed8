"""Calls an AWS Lambda handler with the event and the context of a function URL, payload 2.0."""

from __future__ import annotations

import binascii
import os
import time

from . import errors, hooks, lambda_results, place, shapes, urls
from .call import CallerLeftError
from .source import EntrypointError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from .call import Call
    from .source import Source

_BAD_GATEWAY = b"502\ncontent-type\ntext/plain; charset=utf-8", b"Internal Server Error\n"
_TEXT_ENDINGS = ("/json", "+json", "/xml", "+xml", "/javascript", "/yaml", "/graphql")
# `strftime` would follow the function's locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Identity:
    cognito_identity_id = cognito_identity_pool_id = None


class Context:
    identity = Identity()
    client_context = None

    def __init__(self, order: dict[str, Any], call: Call) -> None:
        name = self.function_name = order["function"]
        self.function_version = _version(order)
        self.invoked_function_arn = f"arn:aws:lambda:local:000000000000:function:{name}"
        self.memory_limit_in_mb = _megabytes(order)
        self.aws_request_id = call.request_id
        self.log_group_name = f"/aws/lambda/{name}"
        self.log_stream_name = f"{order['namespace']}/{name}"
        self._deadline = time.monotonic() + int(call.timeout_ms) / 1000

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._deadline - time.monotonic()) * 1000))


def load(source: Source, order: dict[str, Any]) -> Callable[[Call], None]:
    os.environ.setdefault("AWS_LAMBDA_FUNCTION_NAME", order["function"])
    os.environ.setdefault("AWS_LAMBDA_FUNCTION_VERSION", _version(order))
    os.environ.setdefault("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", _megabytes(order))
    os.environ.setdefault("LAMBDA_TASK_ROOT", source.root)
    # On Lambda, setting a logger's level is enough to have its lines logged.
    hooks.after_import("logging", lambda logging: logging.lastResort.setLevel(logging.NOTSET))
    handler = shapes.handler(source)
    code = getattr(handler, "__code__", None)
    if not (code and code.co_argcount == 2) and not shapes.takes(handler, 2):
        raise EntrypointError(
            f"{source.function} does not take (event, context); "
            "deploy it with the interface handler"
        )

    def respond(call: Call) -> None:
        context = Context(order, call)
        try:
            result = handler(_event(call, order["function"]), context)
            if hasattr(result, "__await__"):
                from . import aio

                result = aio.run(result)
            lambda_results.send(call, result)
        except (MemoryError, CallerLeftError):
            raise
        except BaseException as error:
            errors.log(error)
            call.reply(*_BAD_GATEWAY)

    return respond


def _version(order: dict[str, Any]) -> str:
    return str(order.get("version") or "$LATEST")


def _megabytes(order: dict[str, Any]) -> str:
    """Text, as on Lambda."""
    return str((order.get("memory_bytes") or 0) >> 20)


def _event(call: Call, function: str) -> dict[str, Any]:
    headers = _joined(zip(call.lines[4::2], call.lines[5::2], strict=False))
    event = {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": call.path,
        "rawQueryString": call.query,
        "headers": headers,
        "requestContext": _request_context(call, function),
        "isBase64Encoded": False,
    }
    if cookies := call.headers.get("cookie"):
        headers["cookie"] = cookies
        event["cookies"] = [cookie.strip() for cookie in cookies.split(";") if cookie.strip()]
    if query := _joined(urls.pairs(call.query)):
        event["queryStringParameters"] = query
    if body := call.read_all():
        event["body"], event["isBase64Encoded"] = _body(body, headers.get("content-type", ""))
    return event


def _joined(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in pairs:
        values[name] = f"{values[name]},{value}" if name in values else value
    return values


def _body(raw: bytes, content_type: str) -> tuple[str, bool]:
    """The body, and whether it is in base64."""
    kind = content_type.partition(";")[0].strip().lower()
    if not kind or kind.startswith("text/") or kind.endswith(_TEXT_ENDINGS):
        try:
            return raw.decode(), False
        except UnicodeDecodeError:
            pass
    return binascii.b2a_base64(raw, newline=False).decode(), True


def _request_context(call: Call, function: str) -> dict[str, Any]:
    header = call.headers.get
    domain = header("x-forwarded-host") or header("host") or "localhost"
    now = time.time()
    moment = time.gmtime(now)
    return {
        "accountId": "anonymous",
        "apiId": function,
        "domainName": domain,
        "domainPrefix": domain.partition(".")[0],
        "http": {
            "method": call.method,
            "path": urls.decode(call.path),
            "protocol": "HTTP/1.1",
            "sourceIp": header("x-forwarded-for", place.NO_CLIENT),
            "userAgent": header("user-agent", ""),
        },
        "requestId": call.request_id,
        "routeKey": "$default",
        "stage": "$default",
        "time": time.strftime(f"%d/{_MONTHS[moment.tm_mon - 1]}/%Y:%H:%M:%S +0000", moment),
        "timeEpoch": int(now * 1000),
    }
