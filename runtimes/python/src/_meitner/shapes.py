"""Tells handlers, WSGI apps and ASGI apps apart, to refuse one that has the wrong interface."""

from __future__ import annotations

from .source import EntrypointError, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_WHAT = {"asgi": "an ASGI app", "wsgi": "a WSGI app", "handler": "a handler"}
_FUNCTION = type(lambda: None)


def handler(source: Source) -> Callable[..., Any]:
    """Loads what should be a handler."""
    found: Callable[..., Any] = source.load()
    if not callable(found):
        raise EntrypointError(f"the entrypoint '{source.function}' is not a function")
    if source.arguments:
        raise EntrypointError(
            f"{source.function}{source.arguments} is a call to a factory; "
            "deploy it with the interface wsgi or asgi"
        )
    if (shape := _shape(found)) in ("asgi", "wsgi"):
        raise _misfit(source.function, shape)
    return found


def check_app(app: Any, source: Source) -> None:
    name = source.function + source.arguments
    shape = _shape(app) if callable(app) else ""
    if shape and shape != source.interface:
        raise _misfit(name, shape)
    if callable(app) and takes(app, 3 if source.interface == "asgi" else 2):
        return
    if type(app) is _FUNCTION and takes(app, 0):
        advice = f"if it makes one, end the entrypoint with {name}(); if it is a handler"
        advice += ", deploy it with the interface handler"
    elif type(app) is _FUNCTION:
        advice = "if it is a handler, deploy it with the interface handler"
    else:
        advice = f"it is of the type {type(app).__name__}. If the code listens on a port"
        advice += ", deploy it with the interface server"
    raise EntrypointError(f"{name} is not {_WHAT[source.interface]}: {advice}")


def takes(target: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with that many arguments, as far as its signature tells."""
    import inspect

    try:
        inspect.signature(target, follow_wrapped=False).bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        pass
    return True


def _misfit(name: str, shape: str) -> EntrypointError:
    interface = "handler, or lambda if it was written for AWS" if shape == "handler" else shape
    return EntrypointError(f"{name} is {_WHAT[shape]}; deploy it with the interface {interface}")


def _shape(target: Callable[..., Any]) -> str:
    """Goes by the names of its parameters. Empty if they do not tell."""
    match [name.strip("_") for name in _parameters(target)]:
        case ["event", *_] | [_, "context"] | ["ws", "clients"]:
            return "handler"
        case ["scope", _, _, *_] | [_, "receive", "send", *_]:
            return "asgi"
        case ["environ", _, *_] | [_, "start_response", *_]:
            return "wsgi"
    return ""


def _parameters(target: Callable[..., Any]) -> Sequence[str]:
    # A plain handler is spared the import of `inspect`.
    if type(target) is _FUNCTION and not hasattr(target, "__wrapped__"):
        return target.__code__.co_varnames[: target.__code__.co_argcount]

    import inspect

    try:
        parameters = inspect.signature(target).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
