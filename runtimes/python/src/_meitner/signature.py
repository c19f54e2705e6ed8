"""Tells the calling styles apart by the number of arguments that a handler takes."""

from __future__ import annotations

from .source import EntrypointError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import CodeType

_HAS_VARARGS = 0x04


def declared(module: CodeType, name: str) -> int | None:
    """A guess that runs no code: how many parameters the module's `def name` has, if it has one."""
    for constant in reversed(module.co_consts):
        if isinstance(constant, type(module)) and constant.co_name == name:
            return constant.co_argcount
    return None


def arguments(handler: Callable[..., object], guess: int | None) -> int:
    """How many of `(event, context)` to pass. None of them means Fission's style."""
    if type(handler) is type(arguments) and not handler.__code__.co_flags & _HAS_VARARGS:
        names = handler.__code__.co_varnames[: handler.__code__.co_argcount]
        return _choose(names, required=len(names) - len(handler.__defaults__ or ()))

    import inspect

    parameters = inspect.signature(handler).parameters.values()
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    if not positional and any(p.kind is p.VAR_POSITIONAL for p in parameters):
        # A decorator that hides the signature: only the source can tell.
        return min(guess or 0, 2)
    required = sum(p.default is p.empty for p in positional)
    return _choose([p.name for p in positional], required)


def takes_sockets(handler: Callable[..., object]) -> bool:
    """Whether a handler of two arguments may be Fission's `(ws, clients)`."""
    code = getattr(getattr(handler, "__wrapped__", handler), "__code__", None)
    return code is not None and "event" not in code.co_varnames[: code.co_argcount]


def _choose(names: Sequence[str], required: int) -> int:
    if required > 2:
        raise EntrypointError(
            f"a handler takes (event, context) or nothing, not ({', '.join(names)})"
        )
    # Fission passes nothing, so optional parameters stay unfilled unless they ask for the event.
    return min(len(names), 2) if required or "event" in names[:1] else 0
