"""Installs with uv, under the settings that operators and projects have written for pip."""

import compileall
import os
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from py_compile import PycInvalidationMode

from .manifests import all_lines

BIN = Path(__file__).parent.with_name("bin")
_UV = Path(os.environ["MEITNER_PACKAGES"], "lib/.tools/bin/uv")
# pip's settings, and uv's names for them. Under any other of pip's, pip does the work.
_SETTINGS = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_CERT": "SSL_CERT_FILE",
}
_NAMES_AN_INDEX = re.compile(r"-i\b|--index-url|--no-index")


def run(
    arguments: list[str], lines: list[str], target: Path, folder: Path, variables: dict[str, str]
) -> bool:
    """`lines` are those of the list that the arguments name. `target` must be empty."""
    variables = variables | dict(os.environ)
    is_for_pip = any(name.startswith("PIP_") and name not in _SETTINGS for name in variables)
    # With no network uv would only fail first, and some platforms have no build of it.
    if not is_for_pip and not variables.get("MEITNER_NO_NETWORK") and _UV.exists():
        if _uv(arguments, lines, target, folder, variables):
            return True
        print("Trying again with pip, which accepts some packages that uv does not.")
        shutil.rmtree(target)
        target.mkdir()
    return _pip(arguments, target, folder, variables)


def _uv(
    arguments: list[str], lines: list[str], target: Path, folder: Path, variables: dict[str, str]
) -> bool:
    settings = {own: variables[name] for name, own in _SETTINGS.items() if variables.get(name)}
    # For pip a list's own index replaces the operator's.
    if any(map(_NAMES_AN_INDEX.match, all_lines(lines))):
        settings.pop("UV_INDEX_URL", None)
    # Nobody edits these files, so an import need not read their source.
    settings["PYC_INVALIDATION_MODE"] = PycInvalidationMode.UNCHECKED_HASH.name
    # As pip does, it takes the best version that any index has, and reads no settings of uv's own.
    options = ["--index-strategy=unsafe-best-match", "--no-config", "--no-sources", "--no-cache"]
    options += ["--compile-bytecode", "--no-progress", f"--python={sys.executable}"]
    command = [str(_UV), "pip", "install", *options, f"--target={target}", *arguments]
    if subprocess.run(command, cwd=folder, env=variables | settings).returncode:
        return False
    (target / ".lock").unlink(missing_ok=True)
    return True


def _pip(arguments: list[str], target: Path, folder: Path, variables: dict[str, str]) -> bool:
    command = [str(BIN / "pip3"), "install", "--no-compile", f"--target={target}", *arguments]
    if subprocess.run(command, cwd=folder, env=variables).returncode:
        return False
    warnings.simplefilter("ignore")
    mode = PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(target, force=True, quiet=2, invalidation_mode=mode)
    return True
