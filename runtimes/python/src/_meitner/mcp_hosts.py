"""Lets an MCP server answer at its function's hosts.

Unless told otherwise the SDK takes itself to be on a laptop, and refuses every host but loopback.
Its check of `Origin` stays, and that keeps web pages out.
"""

from typing import Any

_DEFAULT_HOSTS = ["127.0.0.1:*", "localhost:*", "[::1]:*"]


def adapt(module: Any) -> None:
    middleware = module.TransportSecurityMiddleware
    usual = getattr(middleware, "_validate_host", None)
    if usual is None:
        return

    def validate_host(self: Any, host: str | None) -> bool:
        return self.settings.allowed_hosts == _DEFAULT_HOSTS or bool(usual(self, host))

    middleware._validate_host = validate_host
