"""Makes this process a warm one."""

from __future__ import annotations

import gc
import os
import sys
import time

from .. import children, fastjson, instance, packages, wire
from ..source import Source
from . import process, trial
from .inheritance import Inheritance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RUNTIME = str(__package__).partition(".")[0]


def run(channel: wire.Channel) -> None:
    """Returns when the imports are done, and the agent has been told."""
    channel.send(wire.HELLO, 0, 0, b'{"pid":%d}' % os.getpid())
    _, _, _, head, body = channel.receive()
    order = fastjson.loads(head.decode())
    os.environ.update(order["env"])
    time.tzset()
    inheritance = Inheritance()
    own_folders = _arrange(order)
    names = [name for name in body.decode().split() if all(map(str.isidentifier, name.split(".")))]
    if f"{_RUNTIME}.asgi.output" in names:
        from ..asgi import output

        # Libraries keep the streams that they find.
        output.install()

    findings = trial.examine(names, own_folders)
    inheritance.prepare(findings, own_folders, lambda: _import(names, findings))
    instance.inheritance = inheritance
    causes = ((name, cause) for name, cause in findings.left_out.items() if cause)
    notes = [f"each instance imports {name} itself, because that {cause}" for name, cause in causes]
    channel.send(wire.LOADED, 0, 0, fastjson.dumps({"notes": notes}))
    os.close(channel.detach())


def _arrange(order: dict[str, Any]) -> list[str]:
    """Gives the folders in which the function's own modules are among its libraries."""
    source = Source(order.get("path") or packages.layer() or os.devnull, "", order["interface"])
    packages.arrange(source)
    children.export(source)
    return source.folders if order.get("path") else []


def _import(names: list[str], findings: trial.Findings) -> None:
    holdings = process.Holdings()
    gc.disable()
    for name in names:
        if name not in findings.left_out:
            __import__(name)
    if flask_style := sys.modules.get(f"{_RUNTIME}.flask_style"):
        flask_style.warm_up()
    gc.collect()
    gc.enable()
    if gain := holdings.gain():
        raise RuntimeError(f"an import {gain}, which it did not do on trial")
