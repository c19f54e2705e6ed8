"""Calls `main(event, context)`."""

from __future__ import annotations

from time import monotonic

from . import fastjson, results, urls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .call import Call


class Context:
    """What a handler can learn about the call that it is serving."""

    def __init__(self, function_name: str, namespace: str, call: Call) -> None:
        self.function_name = function_name
        self.namespace = namespace
        self.request_id = call.request_id
        self._deadline = monotonic() + int(call.timeout_ms) / 1000

    def remaining_ms(self) -> int:
        """The time left until the platform stops this call."""
        return max(0, int((self._deadline - monotonic()) * 1000))


def adapt(
    handler: Callable[..., Any], arguments: int, function_name: str, namespace: str
) -> Callable[[Call], None]:
    def respond(call: Call) -> None:
        context = Context(function_name, namespace, call)
        event = _event(call)
        result = handler(event, context) if arguments == 2 else handler(event)
        if hasattr(result, "__await__"):
            from . import aio

            result = aio.run(result)
        results.send(call, result)

    return respond


def _event(call: Call) -> dict[str, object]:
    raw = call.read_all()
    kind = call.headers.get("content-type")
    return {
        "method": call.method,
        "path": urls.decode(call.path),
        "query": urls.parse_query(call.query) if call.query else {},
        "raw_query": call.query,
        "headers": call.headers,
        "body": _body(raw, kind or "") if raw or kind else "",
        "raw_body": raw,
    }


def _body(raw: bytes, content_type: str) -> object:
    kind = content_type.partition(";")[0].strip().lower()
    if kind == "application/octet-stream":
        return raw
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        return raw
    unmarked = text.removeprefix("\ufeff")
    # `curl -d` and `fetch` mislabel JSON, so an object or array counts whatever its label.
    if kind.endswith(("/json", "+json")) or unmarked.lstrip().startswith(("{", "[")):
        try:
            return fastjson.loads(unmarked)
        except ValueError:
            pass
    return text
