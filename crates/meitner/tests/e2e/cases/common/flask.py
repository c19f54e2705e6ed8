"""The cases that every runtime shares, as Fission's `main()`."""

import itertools
import os
import signal
import sys
import time
from pathlib import Path

from flask import request

calls = itertools.count(1)


def stream(flag):
    yield "first\n"
    while not flag.exists():
        time.sleep(0.01)
    yield "second\n"


def main():
    path, query = request.path, request.query_string.decode()
    if path.startswith("/describe"):
        return f"{request.method} {path} {query} {request.headers.get('x-probe', '')}"
    match path:
        case "/echo":
            return request.get_data(), {"content-type": "application/octet-stream"}
        case "/status":
            return "teapot", 418, {"x-answer": "42", "set-cookie": ["a=1", "b=2"]}
        case "/stream":
            return stream(Path("/tmp", query))
        case "/touch":
            Path("/tmp", query).touch()
        case "/log":
            print("out", query)
            print("err", query, file=sys.stderr)
        case "/throw":
            raise RuntimeError("private detail")
        case "/crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "/sleep":
            time.sleep(1000)
        case "/env":
            return os.environ.get(query, "")
        case "/read":
            return Path(query).read_bytes()
        case "/count":
            return str(next(calls))
    return "ok"
