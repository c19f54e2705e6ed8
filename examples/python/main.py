from typing import Any

from greetings import greet


def main(event: dict[str, Any]) -> dict[str, str]:
    query = event["query"]
    return {"message": greet(query.get("name", "world"), query.get("language", "en"))}
