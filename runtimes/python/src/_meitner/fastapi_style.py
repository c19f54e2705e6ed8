"""Calls `main(request)` as Fission's FastAPI image does: as the one route of a FastAPI app."""

import inspect
import logging
import os
import sys
from typing import Any

from fastapi import FastAPI, Request

from . import shapes
from .source import EntrypointError, Source

_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def load(source: Source) -> FastAPI:
    _log_to_stdout()
    handler = shapes.handler(source)
    if not shapes.takes(handler, 1):
        raise EntrypointError(
            f"{source.function} must take one argument, the request, in a FastAPI environment"
        )
    app = FastAPI(openapi_url=None)

    @app.api_route("/{path_name:path}", methods=_METHODS, response_model=None)
    async def route(request: Request) -> Any:
        # A plain function runs on the loop too, as it does in that image.
        result = handler(request)
        return await result if inspect.isawaitable(result) else result

    return app


def _log_to_stdout() -> None:
    level = getattr(logging, os.environ.get("LOG_LEVEL", ""), None)
    logging.basicConfig(
        stream=sys.stdout,
        level=level if isinstance(level, int) else logging.INFO,
        format="%(asctime)s - %(levelname)s - %(message)s",
    )
