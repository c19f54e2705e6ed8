"""Calls a WSGI app, as PEP 3333 describes."""

from __future__ import annotations

import io

from . import apps, heads, wsgi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .call import Call
    from .source import Source

# A larger body of unknown length waits in a file.
_MAX_SPOOLED_BYTES = 1024 * 1024


def load(source: Source) -> Callable[[Call], None]:
    app = apps.make(source.load(), source)
    apps.prepare(app, source)
    # Flask reads a body to its end. Most others read only as much as CONTENT_LENGTH says.
    needs_length = not hasattr(app, "wsgi_app")

    def respond(call: Call) -> None:
        environ = wsgi.environ(call)
        environ.pop("HTTP_TRANSFER_ENCODING", None)
        if needs_length and "CONTENT_LENGTH" not in environ:
            _measure_body(environ)
        if call.method != "HEAD":
            _Response(call).run(app, environ)
            return
        head = _Head(call).run(app, environ.copy())
        if head.startswith(b"405"):
            head = _Head(call).run(app, environ | {"REQUEST_METHOD": "GET"})
        call.reply(head, b"")

    return respond


def _measure_body(environ: dict[str, Any]) -> None:
    body = environ["wsgi.input"]
    if isinstance(body, io.BytesIO):
        length = len(body.getvalue())
    else:
        import shutil
        import tempfile

        whole = environ["wsgi.input"] = tempfile.SpooledTemporaryFile(_MAX_SPOOLED_BYTES)  # noqa: SIM115
        shutil.copyfileobj(body, whole)
        length = whole.tell()
        whole.seek(0)
    if length:
        environ["CONTENT_LENGTH"] = str(length)


class _Response:
    """The head leaves with the first piece of the body, so until then the app may replace it."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._head = b""
        # What the app's Content-Length still promises.
        self._remaining: int | None = None
        self._is_complete = False

    def run(self, app: Callable[..., Any], environ: dict[str, Any]) -> bytes:
        """Returns the head."""
        pieces = app(environ, self._start)
        try:
            if type(pieces) is list:
                self._write(b"".join(pieces), last=True)
            else:
                for piece in pieces:
                    self._write(piece)
                    if self._is_complete:
                        break
                else:
                    self._write(b"", last=True)
        finally:
            if close := getattr(pieces, "close", None):
                close()
        return self._head

    def _start(
        self, status: str, headers: list[tuple[str, str]], exc_info: Any = None
    ) -> Callable[[bytes], None]:
        if exc_info and (self._call.started or self._is_complete):
            raise exc_info[1].with_traceback(exc_info[2])
        self._head = heads.encode(status, headers)
        self._remaining = None
        for name, value in headers:
            if name.lower() == "content-length":
                self._remaining = int(value)
        return self._write

    def _write(self, piece: bytes, last: bool = False) -> None:
        if self._is_complete or not (piece or last):
            return
        if not self._head:
            raise RuntimeError("the app did not call start_response before it gave its body")
        if type(piece) is not bytes:
            if isinstance(piece, str):
                raise TypeError("a WSGI app's body must be bytes, not str")
            piece = memoryview(piece).tobytes()
        if self._remaining is not None:
            piece = piece[: self._remaining]
            self._remaining -= len(piece)
            last = last or not self._remaining
        self._send(piece, last)

    def _send(self, piece: bytes, last: bool) -> None:
        self._call.write(self._head, piece, last)
        self._is_complete = last


class _Head(_Response):
    """Runs the app only until its head is known, and sends nothing."""

    def _send(self, piece: bytes, last: bool) -> None:
        self._is_complete = True
