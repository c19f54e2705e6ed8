"""Runs an installer, and moves what it installed into the result."""

import os
import re
import shutil
import sysconfig
import tempfile
from pathlib import Path

from . import installers
from .files import BuildError
from .plan import Plan

# An installer's first line, or its three for an interpreter whose path is long or has a space.
_INTERPRETER_LINES = re.compile(rb"#!\S*python[\w.]*\r?\n|#!/bin/sh\n'''exec' .*\n' '''\n")


def _install(
    arguments: list[str], lines: list[str], target: Path, folder: Path, **variables: str
) -> bool:
    if not installers.run(arguments, lines, target, folder, variables):
        return False
    _free_scripts(target / "bin")
    return True


def dependencies(plan: Plan, source: Path, target: Path) -> None:
    # pip wants hashes for all of a list or for none of it.
    hashed = [line for line in plan.lines if " --hash=" in line]
    others = [line for line in plan.lines if " --hash=" not in line]
    for lines in filter(None, [hashed, others]):
        # pip would skip a package whose name is taken, as by the folder that it is installed from.
        with tempfile.TemporaryDirectory() as scratch:
            listing, installed = Path(scratch, plan.manifest + ".txt"), Path(scratch, "installed")
            listing.write_text("\n".join(lines), encoding="utf-8")
            installed.mkdir()
            arguments = ["-r", str(listing), *(["--no-deps"] if plan.is_locked else [])]
            if not _install(arguments, lines, installed, source):
                # Only hashes make it safe to take a package from whichever index has it.
                indexes = plan.indexes if lines is hashed else []
                _try_indexes(indexes, arguments, lines, installed, source)
            merge(installed, target, mixes_packages=True)


def _try_indexes(
    indexes: list[str], arguments: list[str], lines: list[str], target: Path, source: Path
) -> None:
    if indexes:
        print("Trying again with the indexes that the project names.")
        if _install(
            [*arguments, *(f"--extra-index-url={url}" for url in indexes)], lines, target, source
        ):
            return
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        print("To compile C code, the server needs Python's headers (on Debian: python3-dev).")
    raise BuildError("The packages could not be installed.")


def project(source: Path, result: Path, target: Path) -> None:
    """Installs the project as if it were editable: its modules stay where they are in the archive.

    They gain the files that its build makes, such as compiled extensions.
    """
    with tempfile.TemporaryDirectory() as scratch:
        installed = Path(scratch)
        # An archive has no git history to take a version from.
        versions = {"SETUPTOOLS_SCM_PRETEND_VERSION": "0.0.0", "PDM_BUILD_SCM_VERSION": "0.0.0"}
        if not _install(["--no-deps", "."], [], installed, source, **versions):
            print("The project itself was not installed, so it has no console scripts or metadata.")
            print("The build goes on with its code as it is.")
            return
        for entry in list(installed.iterdir()):
            homes = (folder / entry.name for folder in (result / "src", result))
            home = next((home for home in homes if _is_copy(entry, home)), None)
            if home and entry.is_dir():
                # Bytecode that goes unchecked is not for files that the function may change.
                for cache in list(entry.rglob("__pycache__")):
                    shutil.rmtree(cache)
                merge(entry, home, mixes_packages=True)
                shutil.rmtree(entry)
            elif home:
                entry.unlink()
        merge(installed, target, mixes_packages=True)


def _is_copy(installed: Path, own: Path) -> bool:
    if not installed.is_dir():
        return own.is_file()
    names = (file.relative_to(installed) for file in installed.rglob("*.py"))
    return installed.name != "bin" and any((own / name).is_file() for name in names)


def merge(
    installed: Path, result: Path, mixes_packages: bool = False, below: Path = Path()
) -> None:
    """Moves in what was installed. The result's files and packages win; other folders mix."""
    result.mkdir(parents=True, exist_ok=True)
    for name in sorted(os.listdir(installed / below)):
        new, own = installed / below / name, result / below / name
        if not os.path.lexists(own):
            shutil.move(new, own)
        elif (
            _is_folder(new)
            and _is_folder(own)
            and (mixes_packages or not (own / "__init__.py").exists())
        ):
            merge(installed, result, mixes_packages, below / name)
        elif not mixes_packages:
            print(f"The archive's own {below / name} is used instead of the installed one.")


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _free_scripts(folder: Path) -> None:
    """Has scripts run by the `python3` of the cell, which knows the function's packages."""
    for script in filter(Path.is_file, folder.glob("*")):
        with script.open("rb") as file:
            found = _INTERPRETER_LINES.match(file.read(4096))
        if found:
            script.write_bytes(b"#!/usr/bin/env python3\n" + script.read_bytes()[found.end() :])
