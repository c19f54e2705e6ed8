"""Where a function is, from the headers that the router sets."""

# The client's address in a call that has none, such as a timer's.
NO_CLIENT = "127.0.0.1"


def server(scheme: str | None, host: str | None) -> tuple[str, int]:
    """The name and the port that the client asked for."""
    name, colon, port = (host or "").rpartition(":")
    if colon and port.isdecimal() and len(port) <= 5:
        return name, int(port)
    return host or "localhost", 443 if scheme == "https" else 80
