"""Percent-decoding, without the cost of importing `urllib.parse`."""

_HEX_DIGITS = "0123456789abcdefABCDEF"


def unescape(text: str) -> str:
    """Replaces each `%XX` with that byte, as a Latin-1 character. A stray `%` stays."""
    first, *rest = text.split("%")
    for part in rest:
        escaped = len(part) > 1 and not part[:2].strip(_HEX_DIGITS)
        first += chr(int(part[:2], 16)) + part[2:] if escaped else f"%{part}"
    return first


def decode(text: str) -> str:
    """Unescapes `text` and reads the result as UTF-8."""
    if "%" not in text and text.isascii():
        return text
    return unescape(text).encode("latin-1").decode(errors="replace")


def parse_query(query: str) -> dict[str, str]:
    """The first value of a repeated name wins, as in Flask's `request.args`."""
    values: dict[str, str] = {}
    for pair in query.replace("+", " ").split("&"):
        if pair:
            name, _, value = pair.partition("=")
            values.setdefault(decode(name), decode(value))
    return values


def pairs(query: str) -> list[tuple[str, str]]:
    parts = (pair.partition("=") for pair in query.replace("+", " ").split("&") if pair)
    return [(decode(name), decode(value)) for name, _, value in parts]
