"""Serves an ASGI app: many calls at once, on one event loop that also runs between them."""
