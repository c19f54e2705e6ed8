"""POST {"url": "..."} makes a short code, and GET lists the codes with their visits."""

import json
import secrets
from typing import Any
from urllib.parse import urlsplit

from meitner import state

MAX_URL_LENGTH = 2000


def url_in(body: bytes) -> str | None:
    try:
        url = json.loads(body)["url"]
        is_for_the_web = urlsplit(url).scheme in ("http", "https")
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    # It becomes a header.
    is_plain = url.isascii() and url.isprintable() and len(url) <= MAX_URL_LENGTH
    return url if is_for_the_web and is_plain else None


def main(event: dict[str, Any], context: object) -> tuple[object, int]:
    if event["method"] == "GET":
        codes = [key.removeprefix("url:") for key in state.list("url:", limit=100)]
        return {
            code: {"url": state.get(f"url:{code}"), "visits": state.get(f"visits:{code}", 0)}
            for code in codes
        }, 200

    url = url_in(event["raw_body"])
    if url is None:
        return {
            "error": f"send a url that starts with http, in up to {MAX_URL_LENGTH} ASCII characters"
        }, 400
    while True:
        code = secrets.token_urlsafe(5)
        # The version 0 stands for a key that is absent, so no link replaces another.
        if state.compare_and_set(f"url:{code}", 0, url):
            return {"code": code}, 201
