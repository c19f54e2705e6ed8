"""Describes exceptions to the function's owner."""

from __future__ import annotations

import _socket
import errno
import os
import sys

from .source import EntrypointError, Source

_RUNTIME = os.path.dirname(__file__)
_NO_NETWORK = os.environ.get("MEITNER_NO_NETWORK")
_NETWORK_ERRNOS = (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL, errno.ECONNREFUSED)
_MAX_MESSAGE_CHARS = 4000


def log(error: BaseException) -> None:
    """Prints the traceback, from where the function's code begins if it was reached."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(_RUNTIME):
        trace = trace.tb_next
    sys.__excepthook__(type(error), error.with_traceback(trace), trace)
    if advice := _advice(error):
        os.write(2, f"{advice}\n".encode())


def locate(error: BaseException, source: Source) -> str:
    """A load error in one sentence, such as `main.py, line 3: NameError: …`."""
    root = f"{source.root}/"
    file, line = source.file, None
    trace = error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename.startswith(root):
            file, line = trace.tb_frame.f_code.co_filename, trace.tb_lineno
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename and error.filename.startswith(root):
        file, line, text = error.filename, error.lineno, error.msg
    else:
        text = _text(error)
    if not isinstance(error, EntrypointError):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    place = file.removeprefix(root) + (f", line {line}" if line else "")
    return f"{place}: {text[:_MAX_MESSAGE_CHARS]}\n{_advice(error)}".rstrip()


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _advice(error: BaseException) -> str:
    """The agent's explanation, if the error stems from the cell having no network."""
    if not _NO_NETWORK:
        return ""
    chain = [error]
    for link in chain:
        if isinstance(link, _socket.gaierror) or (
            isinstance(link, OSError) and link.errno in _NETWORK_ERRNOS
        ):
            return _NO_NETWORK
        members = getattr(link, "exceptions", ())
        for cause in (
            link.__cause__,
            link.__context__,
            *(members if type(members) is tuple else ()),
        ):
            if isinstance(cause, BaseException) and cause not in chain:
                chain.append(cause)
    return ""
