"""The default build: the source, its requirements beside it, and bytecode for both."""

import compileall
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from pathlib import Path
from py_compile import PycInvalidationMode

PIP = Path(__file__).with_name("bin") / "pip3"
EDITABLE = re.compile(r"^[ \t]*(?:-e|--editable)[ \t=]*(\S+)", re.MULTILINE)


def pin_down_editables(requirements: Path) -> None:
    """Has `-e` lines installed as copies: a link to the source would not outlast the build."""
    text = requirements.read_text(encoding="utf-8", errors="replace")
    # A bare folder name would be looked up in the index.
    text, count = EDITABLE.subn(lambda e: e[1] if ":" in e[1] else os.path.join(".", e[1]), text)
    if count:
        requirements.unlink()
        requirements.write_text(text, encoding="utf-8")


def install(requirements: Path, target: Path) -> None:
    pin_down_editables(requirements)
    command = [str(PIP), "install", "--no-compile", f"--target={target}", "-r", requirements.name]
    if subprocess.run(command, cwd=requirements.parent).returncode == 0:
        return
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        print("To compile C code, the server needs Python's headers (on Debian: python3-dev).")
    sys.exit(1)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def merge(installed: Path, result: Path, below: Path) -> None:
    """Moves in what was installed. The source's files and packages win; other folders mix."""
    for name in sorted(os.listdir(installed / below)):
        new, own = installed / below / name, result / below / name
        if not os.path.lexists(own):
            shutil.move(new, own)
        elif is_folder(new) and is_folder(own) and not (own / "__init__.py").exists():
            merge(installed, result, below / name)
        else:
            print(f"The archive's own {below / name} is used instead of the installed one.")


def compile_bytecode(folder: Path) -> None:
    """Cells cannot write bytecode. A file that does not compile fails only if it is imported."""
    warnings.simplefilter("ignore")
    mode = PycInvalidationMode.CHECKED_HASH
    compileall.compile_dir(folder, force=True, quiet=2, invalidation_mode=mode)


def main() -> None:
    source, result = Path(os.environ["SRC_PKG"]), Path(os.environ["DEPLOY_PKG"])
    # First, so that what pip leaves behind in the source stays out of the result.
    shutil.copytree(source, result, symlinks=True, dirs_exist_ok=True)
    requirements = source / "requirements.txt"
    if requirements.is_file():
        # pip would skip a package whose name is taken, as by the folder that it is installed from.
        with tempfile.TemporaryDirectory() as installed:
            install(requirements, Path(installed))
            merge(Path(installed), result, Path())
    compile_bytecode(result)


if __name__ == "__main__":
    main()
