"""Exchanges a request for its answer, on a blocking socket that each thread keeps."""

from __future__ import annotations

import _socket
import sys
from _thread import _local
from os import getpid
from time import monotonic

from ._errors import unanswered
from ._http import READ_BYTES, SMALL_REQUEST_BYTES, Response, door, leaves_open, parse, received


class _Connection:
    def __init__(self) -> None:
        # uWSGI forks without telling Python, so a hook would not do.
        self.pid = getpid()
        # gevent patches `socket`, which is too slow to import for those who have no use for it.
        self.socket: _socket.socket = sys.modules.get("socket", _socket).socket()

    def open(self) -> None:
        self.socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        # The function may have set a default timeout.
        self.socket.setblocking(True)
        self.socket.connect(door()[0])

    def __del__(self) -> None:
        # Spares a thread that ends a ResourceWarning.
        if hasattr(self, "socket"):
            self.socket.close()


_thread = _local()


def exchange(request: bytes, timeout: float | None = None) -> Response:
    """Sends it once, whatever happens."""
    # It is taken while in use, so that a greenlet or a signal handler cannot share it.
    kept = _thread.__dict__
    connection: _Connection | None = kept.pop("connection", None)
    try:
        if connection is None or connection.pid != getpid():
            connection = _Connection()
            connection.open()
        if timeout is None and len(request) <= SMALL_REQUEST_BYTES:
            socket = connection.socket
            socket.sendall(request)
            parser = parse(request, received(socket.recv(READ_BYTES)))
            response = next(parser)
            while response is None:
                response = parser.send(received(socket.recv(READ_BYTES)))
        else:
            response = _exchange_both_ways(connection.socket, request, timeout)
    except BaseException as error:
        if connection:
            connection.socket.close()
        # A signal handler's own TimeoutError has no errno, and must reach its owner as it is.
        if isinstance(error, ConnectionError | _LateError) or getattr(error, "errno", None):
            raise unanswered(error) from error  # type: ignore[arg-type]
        raise
    if leaves_open(request, response):
        kept["connection"] = connection
    return response


class _LateError(TimeoutError):
    pass


def _exchange_both_ways(socket: _socket.socket, request: bytes, timeout: float | None) -> Response:
    """Reads while it sends: a refusal or a sibling's stream may begin before a large body ends."""
    import select

    deadline = None if timeout is None else monotonic() + timeout
    unsent = memoryview(request)
    parser = parse(request, b"")
    response = next(parser)
    poll = select.poll()
    socket.setblocking(False)
    while response is None:
        poll.register(socket, select.POLLIN | (select.POLLOUT if unsent else 0))
        left_ms = None if deadline is None else min((deadline - monotonic()) * 1000, 2**31 - 1)
        if (left_ms is not None and left_ms <= 0) or not (ready := poll.poll(left_ms)):
            raise _LateError
        if ready[0][1] != select.POLLOUT:
            response = parser.send(received(socket.recv(READ_BYTES)))
            continue
        try:
            unsent = unsent[socket.send(unsent) :]
        except ConnectionError:
            # The answer may be there all the same.
            unsent = unsent[:0]
    socket.setblocking(True)
    return response
