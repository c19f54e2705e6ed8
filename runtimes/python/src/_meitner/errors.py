"""Describes exceptions to the function's owner."""

from __future__ import annotations

import _socket
import errno
import os
import sys

from . import fastjson
from .packages import BUILT
from .source import EntrypointError, Source

_RUNTIME = os.path.dirname(__file__)
_NO_NETWORK = os.environ.get("MEITNER_NO_NETWORK")
_NETWORK_ERRNOS = (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL, errno.ECONNREFUSED)
_MAX_MESSAGE_CHARS = 4000

# Made ahead of need: there may be no memory to make it with.
OUT_OF_MEMORY = b'{"kind":"out_of_memory","message":"The function ran out of memory."}'
CUT_OFF = (
    b'{"kind":"crash","message":"The function raised an exception part-way through its reply."}'
)
SERVER_ERROR = b"500\ncontent-type\ntext/plain; charset=utf-8", b"Internal Server Error\n"


def log(error: BaseException) -> None:
    """Prints the traceback, from where the function's code begins if it was reached."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(_RUNTIME):
        trace = trace.tb_next
    sys.__excepthook__(type(error), error.with_traceback(trace), trace)
    if advice := _advice(error):
        print(advice, file=sys.stderr)


def load_failure(error: BaseException, source: Source) -> bytes:
    """The head of a `FAIL`."""
    # A lone surrogate would make the head invalid JSON.
    message = locate(error, source).encode(errors="backslashreplace").decode()
    return fastjson.dumps({"kind": "load", "message": message})


def locate(error: BaseException, source: Source) -> str:
    """A load error in one sentence, such as `main.py, line 3: NameError: …`."""
    root = f"{source.root}/"
    file, line = source.file, None
    trace = error.__traceback__
    while trace:
        name = trace.tb_frame.f_code.co_filename
        if name.startswith(root) and not name.startswith(f"{root}{BUILT}/"):
            file, line = name, trace.tb_lineno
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
