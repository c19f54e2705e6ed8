"""The import path: the standard library, the function's folder, its layer, the base packages."""

from __future__ import annotations

import os
import sys
import time
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec

    from .source import Source

# What a build leaves in the function's folder. Some packages, such as Streamlit, take themselves
# for a checkout unless their path has `site-packages` in it.
BUILT = ".packages"
INSTALLED = f"{BUILT}/site-packages"
DEBUGGER = f"{BUILT}/debugger"
# Names the .pth files that were installed beside the code. Others there may be PyTorch's weights.
PATH_FILES = f"{BUILT}/path-files"

_HOME = os.environ.get("MEITNER_PACKAGES", "")
_LIB = f"{_HOME}/lib"
# Kept from plain handlers: sentry_sdk imports every framework that it can find.
_ASGI_LIB = f"{_LIB}/.asgi"
# Kept from apps: Flask-SocketIO uses gevent if it can import it, and then hangs in threads.
_GEVENT_LIB = f"{_LIB}/.gevent"
_POLL_SECONDS = 0.02

# The top-level modules of requirements.txt. No other import ever waits for them to be installed.
_FLASK_MODULES = {"blinker", "click", "flask", "itsdangerous", "jinja2", "markupsafe", "werkzeug"}
_BASE_MODULES = _FLASK_MODULES | {
    "async_timeout",
    "certifi",
    "charset_normalizer",
    "dateutil",
    "greenlet",
    "h11",
    "hiredis",
    "httplib2",
    "idna",
    "pyparsing",
    "redis",
    "requests",
    "sentry_sdk",
    "six",
    "urllib3",
    "wsproto",
    "zope",
}
_ASGI_MODULES = {"anyio", "fastapi", "pydantic", "starlette", "typing_extensions", "uvicorn"}
_GEVENT_MODULES = {"gevent", "geventwebsocket"}

# Told when a wait for the base packages begins, and when it ends.
on_wait: Callable[[bool], None] | None = None
# What the .pth files of each folder have added to the path. A fork does not run them again.
_added_by: dict[str, list[str]] = {}


def attach(folder: str = _LIB) -> bool:
    """Puts base packages at the end of the path, if they are installed."""
    if _HOME and folder not in sys.path and os.path.isdir(_LIB):
        sys.path.append(folder)
    return folder in sys.path


def layer() -> str:
    """The folder of the function's dependencies, if they are apart from its code."""
    return os.environ.get("MEITNER_LAYER", "")


def is_base(path: str) -> bool:
    return bool(_HOME) and path.startswith(f"{_HOME}/")


def arrange(source: Source) -> None:
    """Sets up imports for a function."""
    sys.path[:] = [entry for entry in sys.path if entry not in (_LIB, _ASGI_LIB, _GEVENT_LIB)]
    sys.path.extend(folder for folder in source.folders if folder not in sys.path)
    if _is_hiding_part_of_layer(source):
        sys.path.append(layer())
    built = _built_folders(source)
    sys.path.extend(f"{root}/{INSTALLED}" for root in built)
    base, modules = _base_for(source.interface)
    if _HOME and not all(map(attach, base)):
        sys.meta_path.append(_AwaitedPackages(base, modules))
    if built:
        for root in built:
            _run_path_files(root)
        # What those added belongs to the function, and so comes before the base packages.
        sys.path.sort(key=base.__contains__)


def _built_folders(source: Source) -> list[str]:
    """Those that a build has left its own folder in. A link to the layer's is not another."""
    roots = dict.fromkeys(filter(None, [source.folder, layer()]))
    built = (root for root in roots if os.path.isdir(f"{root}/{BUILT}"))
    return [root for root in built if not os.path.islink(f"{root}/{BUILT}")]


def _is_hiding_part_of_layer(source: Source) -> bool:
    """Packages beside the code are links there, but for names that the code has itself."""
    if layer() in ("", source.root):
        return False
    names = (name for name in os.listdir(layer()) if name != BUILT)
    return not all(os.path.islink(f"{source.root}/{name}") for name in names)


def script_folders(source: Source) -> list[str]:
    return [f"{root}/{INSTALLED}/bin" for root in filter(None, [source.root, layer()])]


def _base_for(interface: str) -> tuple[list[str], set[str]]:
    """The folders of the base packages that an interface sees, and the modules in them."""
    folders, modules = [_LIB], set(_BASE_MODULES)
    if interface in ("asgi", "fastapi", "server"):
        folders.append(_ASGI_LIB)
        modules |= _ASGI_MODULES
    if interface not in ("asgi", "wsgi", "server"):
        folders.append(_GEVENT_LIB)
        modules |= _GEVENT_MODULES
    return folders, modules


def bundles(source: Source, package: str) -> bool:
    return any(os.path.isdir(f"{folder}/{package}") for folder in _own_folders(source))


def shadows_flask(source: Source) -> bool:
    folders = filter(os.path.isdir, _own_folders(source))
    names = (name for folder in folders for name in os.listdir(folder))
    return any(name.removesuffix(".py") in _FLASK_MODULES for name in names)


def _own_folders(source: Source) -> list[str]:
    return [*source.folders, *(f"{root}/{INSTALLED}" for root in _built_folders(source))]


def _run_path_files(root: str) -> None:
    if root in _added_by:
        sys.path.extend(_added_by[root])
        return
    import site

    before = set(sys.path)
    site.addsitedir(f"{root}/{INSTALLED}")
    if os.path.exists(f"{root}/{PATH_FILES}"):
        with open(f"{root}/{PATH_FILES}", encoding="utf-8") as file:
            for name in file.read().splitlines():
                site.addpackage(root, name, None)
    _added_by[root] = [entry for entry in sys.path if entry not in before]


def forget_flask() -> None:
    """Undoes the zygote's preloading, so that the function's own copies are imported."""
    for name in [name for name in sys.modules if name.partition(".")[0] in _FLASK_MODULES]:
        del sys.modules[name]
    sys.modules.pop(f"{__package__}.flask_style", None)
    vars(sys.modules[str(__package__)]).pop("flask_style", None)


class _AwaitedPackages:
    """The finder of last resort: holds the import of a base package until it is installed."""

    def __init__(self, folders: list[str], modules: set[str]) -> None:
        self._folders = folders
        self._modules = modules

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        if not os.path.isdir(_LIB):
            _wait(name)
        for folder in self._folders:
            attach(folder)
        return PathFinder.find_spec(name)


def _wait(name: str) -> None:
    if on_wait:
        on_wait(True)
    try:
        while not os.path.isdir(_LIB):
            if cause := _installation_error():
                message = f"No module named '{name}': the base packages failed to install: {cause}"
                raise ModuleNotFoundError(message, name=name)
            time.sleep(_POLL_SECONDS)
    finally:
        if on_wait:
            on_wait(False)


def _installation_error() -> str:
    try:
        with open(f"{_HOME}/error", encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except FileNotFoundError:
        return ""
