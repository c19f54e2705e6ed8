"""Reads a project's manifests."""

import codecs
import json
from pathlib import Path
from typing import Any

from pip._vendor import tomli

Table = dict[str, Any]

_MAX_BYTES = 32 * 1024 * 1024


class BuildError(Exception):
    """The message is for the build's log."""


def read_text(path: Path) -> str:
    if path.stat().st_size > _MAX_BYTES:
        raise BuildError(f"{path.name} is larger than {_MAX_BYTES >> 20} MiB.")
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def read_toml(path: Path) -> Table:
    """Empty if there is no such file."""
    try:
        return tomli.loads(read_text(path)) if path.is_file() else {}
    except tomli.TOMLDecodeError as error:
        raise BuildError(f"{path.name} is not valid TOML: {error}") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except ValueError as error:
        raise BuildError(f"{path.name} is not valid JSON: {error}") from None


def table(document: Table, *keys: str) -> Table:
    """The table below those keys, or an empty one."""
    for key in keys:
        document = document.get(key, {})
    return document
