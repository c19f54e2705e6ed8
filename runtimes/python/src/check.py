"""Says what is wrong with a package's files and its entrypoint, and runs none of them."""

import dis
import json
import os
import sys
from collections.abc import Iterator
from types import CodeType

sys.path.insert(0, os.path.dirname(__file__))
from _meitner.errors import locate
from _meitner.source import EntrypointError, Source

# With one of these, a module can have names that its source does not spell out.
DYNAMIC = {"__getattr__", "exec", "globals", "locals", "setattr", "vars"}


def check_file(name: str) -> str | None:
    if not os.path.isfile(name):
        return f"{name}: no such file"
    if not name.endswith(".py"):
        return None
    source = Source(os.path.abspath(name), "")
    source.root = os.getcwd()
    try:
        source.compile()
    except Exception as error:
        return locate(error, source)
    return None


def check_entrypoint(entrypoint: str) -> str | None:
    source = Source(os.getcwd(), entrypoint, "asgi" if ":" in entrypoint else "handler")
    try:
        if not may_define(source.compile(), source.function.partition(".")[0]):
            raise EntrypointError(f"the entrypoint '{source.function}' is not defined")
    except Exception as error:
        return locate(error, source)
    return None


def may_define(module: CodeType, name: str) -> bool:
    if name in stored(module, "STORE_NAME") or ("*",) in module.co_consts:
        return True
    return any(
        name in stored(code, "STORE_GLOBAL") or not DYNAMIC.isdisjoint(code.co_names)
        for code in walk(module)
    )


def walk(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk(constant)


def stored(code: CodeType, operation: str) -> set[str]:
    return {step.argval for step in dis.get_instructions(code) if step.opname == operation}


def main() -> None:
    order = json.load(sys.stdin.buffer)
    entrypoint = order.get("entrypoint")
    verdict = {
        "files": {name: check_file(name) for name in order["files"]},
        "entrypoint": None if entrypoint is None else check_entrypoint(entrypoint),
    }
    print(json.dumps(verdict))


if __name__ == "__main__":
    main()
