"""Meitner's Python runtime; docs/runtime-protocol.md is its contract with the agent.

Whatever `zygote` imports is paid for at the start of every cell. So these modules use the C
halves of the standard library (`_socket`, `_json`), import the rest where it is first needed,
and define `TYPE_CHECKING` themselves to avoid `typing`.
"""
