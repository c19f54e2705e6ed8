"""What WSGI and ASGI apps share: how one is made, and how its process ends."""

import atexit
import os
import sys
from typing import Any, NoReturn

from . import shapes
from .source import EntrypointError, Source


def make(found: Any, source: Source) -> Any:
    """The app, given what the entrypoint names."""
    if not source.arguments:
        return found
    values, named = _arguments(source.arguments)
    if not callable(found) or not (values or named or shapes.takes(found, 0)):
        raise EntrypointError(f"{source.function} is not a factory that needs no arguments")
    return found(*values, **named)


def prepare(app: Any, source: Source) -> None:
    shapes.check_app(app, source)
    # A warm process may have imported it for another function.
    if (
        "django.core.handlers.base" in sys.modules
        and sys.modules["django.conf"].settings.configured
    ):
        from . import django_static

        django_static.arrange()


def finish() -> NoReturn:
    """Ends the process as a script's ends: after its threads, and its `atexit` functions."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    """Reads `("production", debug=False)`."""
    import ast

    try:
        call = ast.parse(f"factory{text}", mode="eval").body
        if isinstance(call, ast.Call):
            named = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
            return [ast.literal_eval(value) for value in call.args], named
    except (SyntaxError, ValueError):
        pass
    raise EntrypointError(f"a factory's arguments must be literals in brackets, not {text}")
