"""Makes the scope of a call."""

import sys
from functools import lru_cache
from typing import Any

from .. import place, urls

_VERSIONS = {"version": "3.0", "spec_version": "2.3"}
_NO_CLIENT = place.NO_CLIENT.encode()


class Scopes:
    def __init__(self, app: Any, state: dict[str, Any], is_mounted: bool) -> None:
        """An app that is not mounted is told of no prefix."""
        self._state = state
        self._is_mounted = is_mounted
        self._path_has_prefix = is_mounted and _takes_prefix_off(app)
        self._located = lru_cache(maxsize=64)(self._locate)

    def make(self, lines: list[bytes]) -> dict[str, Any]:
        """`lines` are those of a `CALL`."""
        headers = list(zip(lines[4::2], lines[5::2]))  # noqa: B905
        header = dict(headers).get
        sent_host = header(b"host")
        host = header(b"x-forwarded-host") or sent_host or b"localhost"
        if host != sent_host:
            headers = [(b"host", host), *(pair for pair in headers if pair[0] != b"host")]
        shared, prefix = self._located(
            header(b"x-forwarded-proto"), host, header(b"x-forwarded-prefix")
        )
        path, _, query = lines[3].partition(b"?")
        path = prefix + path
        scope = shared.copy()
        scope["method"] = lines[2].decode()
        scope["path"] = urls.decode(path.decode("latin-1"))
        scope["raw_path"] = path
        scope["query_string"] = query
        scope["headers"] = headers
        scope["client"] = header(b"x-forwarded-for", _NO_CLIENT).decode(), 0
        scope["state"] = self._state.copy()
        return scope

    def _locate(
        self, proto: bytes | None, host: bytes, prefix: bytes | None
    ) -> tuple[dict[str, Any], bytes]:
        """What calls to the same place share, and what their paths start with."""
        scheme = (proto or b"http").decode()
        prefix = prefix if prefix and self._is_mounted else b""
        shared = {
            "type": "http",
            "asgi": _VERSIONS,
            "http_version": "1.1",
            "scheme": scheme,
            "server": place.server(scheme, host.decode("latin-1")),
            "root_path": urls.decode(prefix.decode("latin-1")),
        }
        return shared, prefix if self._path_has_prefix else b""


def _takes_prefix_off(app: Any) -> bool:
    """By the specification `path` starts with `root_path`. These apps would route by all of it."""
    if type(app).__module__.partition(".")[0] in ("falcon", "socketio"):
        return False
    # An app that names its own prefix looks for that one.
    if "fastapi" in sys.modules and isinstance(app, sys.modules["fastapi"].FastAPI):  # noqa: SIM102
        if app.root_path:
            return False
    if "django.core.handlers.asgi" in sys.modules:
        settings = sys.modules["django.conf"].settings
        return not (settings.configured and settings.FORCE_SCRIPT_NAME)
    if "starlette.routing" in sys.modules:
        major, minor, *_ = sys.modules["starlette"].__version__.split(".")
        return (int(major), int(minor)) >= (0, 33)
    return True
