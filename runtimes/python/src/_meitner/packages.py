"""The import path: the standard library, then the function's folder, then the base packages."""

from __future__ import annotations

import os
import sys
import time
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

_HOME = os.environ.get("MEITNER_PACKAGES", "")
_LIB = f"{_HOME}/lib"
_POLL_SECONDS = 0.02

# The top-level modules of requirements.txt. No other import ever waits for them to be installed.
_FLASK_MODULES = {"blinker", "click", "flask", "itsdangerous", "jinja2", "markupsafe", "werkzeug"}
_BASE_MODULES = _FLASK_MODULES | {
    "async_timeout",
    "certifi",
    "charset_normalizer",
    "dateutil",
    "gevent",
    "geventwebsocket",
    "greenlet",
    "hiredis",
    "httplib2",
    "idna",
    "pyparsing",
    "redis",
    "requests",
    "sentry_sdk",
    "six",
    "urllib3",
    "zope",
}


def attach() -> bool:
    """Puts the base packages at the end of the path, if they are installed."""
    if _HOME and _LIB not in sys.path and os.path.isdir(_LIB):
        sys.path.append(_LIB)
    return _LIB in sys.path


def arrange(folder: str | None) -> None:
    """Sets up imports for a function, given its folder if it has one."""
    if _LIB in sys.path:
        sys.path.remove(_LIB)
    if folder:
        sys.path.append(folder)
        if "flask" in sys.modules and _shadows_flask(folder):
            _forget_flask()
    if _HOME and not attach():
        sys.meta_path.append(_AwaitedPackages())


def _shadows_flask(folder: str) -> bool:
    return any(name.removesuffix(".py") in _FLASK_MODULES for name in os.listdir(folder))


def _forget_flask() -> None:
    """Undoes the zygote's preloading, so that the function's own copies are imported."""
    for name in [name for name in sys.modules if name.partition(".")[0] in _FLASK_MODULES]:
        del sys.modules[name]
    sys.modules.pop(f"{__package__}.flask_style", None)
    vars(sys.modules[str(__package__)]).pop("flask_style", None)


class _AwaitedPackages:
    """The finder of last resort: holds the import of a base package until it is installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _BASE_MODULES:
            return None
        while not attach():
            if cause := _installation_error():
                message = f"No module named '{name}': the base packages failed to install: {cause}"
                raise ModuleNotFoundError(message, name=name)
            time.sleep(_POLL_SECONDS)
        return PathFinder.find_spec(name)


def _installation_error() -> str:
    try:
        with open(f"{_HOME}/error", encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except FileNotFoundError:
        return ""
