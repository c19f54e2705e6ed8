"""Serves a Django project's static files, which Django leaves to a web server in front of it."""

import os
from collections.abc import AsyncIterator
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.exceptions import SuspiciousFileOperation
from django.core.handlers.base import BaseHandler
from django.urls import get_script_prefix
from django.utils._os import safe_join
from django.views.static import serve

_PIECE_BYTES = 256 * 1024


def arrange() -> None:
    if not (apps.ready and apps.is_installed("django.contrib.staticfiles")):
        return
    url = settings.STATIC_URL
    # Any other URL is another host's.
    if url and _is_path(url):
        _link_under_prefix(url)
        _serve_before_the_app(url)


def _is_path(url: str) -> bool:
    return url.startswith("/") and not url.startswith("//")


def _prefixed(url: str) -> str:
    prefix: str = get_script_prefix()
    return prefix + url[1:] if _is_path(url) and not url.startswith(prefix) else url


def _link_under_prefix(url: str) -> None:
    """Django works out STATIC_URL once, but calls may come both by a hostname and under a path."""
    from django.contrib.staticfiles.storage import staticfiles_storage as storage

    usual = storage.url
    storage.url = lambda *given, **options: _prefixed(usual(*given, **options))
    type(settings).STATIC_URL = property(lambda _: _prefixed(url))
    if hasattr(storage, "manifest_name") and not storage.hashed_files:
        # collectstatic has not run, so there are no hashed names to link to.
        storage.stored_name = lambda name: name


def _serve_before_the_app(url: str) -> None:
    usual, usual_async = BaseHandler.get_response, getattr(BaseHandler, "get_response_async", None)
    app_serves = any("whitenoise" in name.lower() for name in settings.MIDDLEWARE or ())

    def respond(request: Any) -> Any:
        path = request.path_info if request.path_info.startswith(url) else request.path
        if not path.startswith(url) or request.method not in ("GET", "HEAD"):
            return None
        file = _find(path.removeprefix(url), app_serves)
        return serve(request, os.path.basename(file), os.path.dirname(file)) if file else None

    def get_response(handler: Any, request: Any) -> Any:
        response = respond(request)
        return usual(handler, request) if response is None else response

    async def get_response_async(handler: Any, request: Any) -> Any:
        response = respond(request)
        if response is None:
            assert usual_async is not None
            return await usual_async(handler, request)
        # Django warns of a plain iterator here, from the version that takes an async one.
        if hasattr(response, "is_async"):
            response.streaming_content = _pieces(response.file_to_stream)
        return response

    BaseHandler.get_response = get_response
    BaseHandler.get_response_async = get_response_async


def _find(name: str, app_serves: bool) -> str | None:
    """The file among those that were collected, or else where collectstatic would find it."""
    try:
        if settings.STATIC_ROOT and os.path.isfile(file := safe_join(settings.STATIC_ROOT, name)):
            return None if app_serves else str(file)
        file = finders.find(name)
    except (SuspiciousFileOperation, ValueError):
        return None
    return str(file) if file and os.path.isfile(file) else None


async def _pieces(file: Any) -> AsyncIterator[bytes]:
    while piece := file.read(_PIECE_BYTES):
        yield piece
