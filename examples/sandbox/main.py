"""Runs code that a model wrote. What makes that safe is in meitner.toml, not here."""

import json
import subprocess
import sys
import tempfile
from typing import Any

MAX_SECONDS = 10
MAX_OUTPUT_BYTES = 20_000


def main(event: dict[str, Any], context: object) -> tuple[dict[str, object], int]:
    try:
        code = json.loads(event["raw_body"])["code"].encode()
    except (ValueError, LookupError, TypeError, AttributeError):
        return {"error": 'send {"code": "print(1)"}'}, 400

    with tempfile.TemporaryFile() as output:
        try:
            exit_code = subprocess.run(
                [sys.executable, "-u", "-"],
                input=code,
                stdout=output,
                stderr=output,
                cwd=tempfile.gettempdir(),
                timeout=MAX_SECONDS,
                check=False,
            ).returncode
        except subprocess.TimeoutExpired:
            return {"error": f"the program did not end within {MAX_SECONDS} seconds"}, 400
        output.seek(0)
        return {
            "exit_code": exit_code,
            "output": output.read(MAX_OUTPUT_BYTES).decode(errors="replace"),
        }, 200
