"""GET /go/CODE leads to that code's URL, and counts the visit."""

from typing import Any

from meitner import state


def main(event: dict[str, Any], context: object) -> tuple[str, int, dict[str, str]]:
    code = event["path"].strip("/")[:100]
    url = state.get(f"url:{code}")
    if url is None:
        return "There is no such link.", 404, {}
    state.increment(f"visits:{code}")
    return "", 302, {"Location": url}
