"""Installs the base packages into the folder named by the first argument.

`--no-compile` after it leaves out the bytecode, for packages that another interpreter will run.
"""

import importlib.util
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

PYTHON = [sys.executable, "-I"]

# Native packages that Flask does not need. A platform with no wheel for one goes without it.
OPTIONAL = {"gevent", "greenlet", "hiredis", "pydantic-core", "uv", "zope.interface"}
# FastAPI, uvicorn and what only they need.
ASGI = [
    "annotated_doc",
    "annotated_types",
    "anyio",
    "exceptiongroup",
    "fastapi",
    "opentelemetry",
    "opentelemetry_api",
    "pydantic",
    "pydantic_core",
    "starlette",
    "typing_extensions",
    "typing_inspection",
    "uvicorn",
]


def find_pip() -> list[str]:
    """The command that runs pip: the installed one, or else the wheel that ensurepip carries."""
    if importlib.util.find_spec("pip"):
        return [*PYTHON, "-m", "pip"]
    bundled = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    for folder in filter(None, [bundled, sysconfig.get_config_var("WHEEL_PKG_DIR")]):
        for wheel in Path(folder).glob("pip-*.whl"):
            return [*PYTHON, str(wheel / "pip")]
    sys.exit(
        f"{sys.executable} has no pip, which Meitner needs to install Flask. "
        "Install it (on Debian or Ubuntu: apt install python3-pip)."
    )


def install(pins: list[str], target: Path) -> None:
    flags = ["--quiet", "--no-input", "--disable-pip-version-check", "--no-compile", "--no-deps"]
    command = [*find_pip(), "install", *flags, "--only-binary=:all:", f"--target={target}", *pins]
    pip = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
    if pip.returncode == 0:
        return
    missing = re.search(r"No matching distribution found for ([\w.-]+)", pip.stderr)
    if not missing or missing[1] not in OPTIONAL:
        sys.exit(pip.stderr.strip() or f"pip ended with status {pip.returncode}.")
    print(f"Leaving out {missing[1]}: it has no wheel for this platform.", file=sys.stderr)
    install([pin for pin in pins if not pin.startswith(f"{missing[1]}==")], target)


def set_aside(target: Path, name: str, packages: list[str]) -> None:
    """Moves packages to a folder whose name no import can spell."""
    folder = target / name
    folder.mkdir()
    for entry in list(target.iterdir()):
        if entry.name.partition("-")[0].removesuffix(".py") in packages:
            entry.rename(folder / entry.name)


def main() -> None:
    target = Path(sys.argv[1]).resolve()
    lines = Path(__file__).with_name("requirements.txt").read_text().splitlines()
    install([line for line in lines if line and not line.startswith("#")], target)
    # Where bin/python3 and _meitner/packages.py look for them.
    set_aside(target, ".tools", ["pip", "uv"])
    if (target / "bin/uv").exists():
        (target / ".tools/bin").mkdir()
        (target / "bin/uv").rename(target / ".tools/bin/uv")
    set_aside(target, ".asgi", ASGI)
    set_aside(target, ".gevent", ["gevent", "gevent_websocket", "geventwebsocket"])
    for unused in ("bin", "include", ".gevent/gevent/tests", "greenlet/tests"):
        shutil.rmtree(target / unused, ignore_errors=True)
    if "--no-compile" in sys.argv[2:]:
        return
    # Cells cannot write bytecode here. It is unchecked so that it survives a copy of the folder.
    flags = ["-q", "-j0", "--invalidation-mode=unchecked-hash"]
    subprocess.run([*PYTHON, "-m", "compileall", *flags, str(target)])


if __name__ == "__main__":
    main()
