"""Collects a Django project's static files, if its settings load without its variables."""

import os
import subprocess
from pathlib import Path

from .installers import BIN

_TIMEOUT_SECONDS = 300


def collect_static(root: Path) -> None:
    script = next(iter([*root.glob("manage.py"), *sorted(root.glob("*/manage.py"))]), None)
    if not script:
        return
    command = [str(BIN / "python3"), script.name, "collectstatic", "--noinput"]
    # With these, Python finds the packages as it will in the function's cell.
    variables = os.environ | {"MEITNER_CODE": str(root), "MEITNER_ENTRYPOINT": ""}
    try:
        run = subprocess.run(
            command,
            cwd=script.parent,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        print(f"collectstatic was left out: it took more than {_TIMEOUT_SECONDS} s.")
        return
    last_line = (run.stderr if run.returncode else run.stdout).strip().rpartition("\n")[2]
    print(f"collectstatic was left out: {last_line}" if run.returncode else last_line)
