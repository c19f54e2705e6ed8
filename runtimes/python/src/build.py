"""The default build: the source, the packages that it needs, and bytecode for both."""

import compileall
import os
import re
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from py_compile import PycInvalidationMode

sys.path += [os.path.dirname(__file__), f"{os.environ['MEITNER_PACKAGES']}/lib/.tools"]
from _build import django_project, install, manifests
from _build.files import BuildError
from _build.plan import Plan
from _meitner.packages import BUILT, DEBUGGER, INSTALLED, PATH_FILES

DEBUGPY = "debugpy==1.8.23"


def install_packages(source: Path, result: Path, is_handler: bool) -> None:
    if is_handler and (source / "requirements.txt").is_file():
        listed = manifests.requirements(source)
        if listed.lines:
            install_beside(listed, source, result)
            return
    project = manifests.read_project(source)
    if plan := manifests.choose(source, project):
        print(f"Installing the packages of {plan.manifest}.")
        install.dependencies(plan, source, result / INSTALLED)
    if manifests.is_package(source, project):
        print("Installing the project itself.")
        install.project(source, result, result / INSTALLED)


def install_beside(plan: Plan, source: Path, result: Path) -> None:
    """Fission's layout, which its images can load too."""
    with tempfile.TemporaryDirectory() as scratch:
        installed = Path(scratch)
        install.dependencies(plan, source, installed)
        if path_files := sorted(file.name for file in installed.glob("*.pth")):
            (result / BUILT).mkdir(exist_ok=True)
            (result / PATH_FILES).write_text("\n".join(path_files), encoding="utf-8")
        install.merge(installed, result)


def compile_bytecode(result: Path) -> None:
    """Spares each cell the work. A file that does not compile fails only if it is imported."""
    warnings.simplefilter("ignore")
    built = re.compile(re.escape(f"{result / BUILT}/"))
    checked, unchecked = PycInvalidationMode.CHECKED_HASH, PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(result, force=True, quiet=2, invalidation_mode=checked, rx=built)
    # Nobody edits these, so an import need not read their source.
    compileall.compile_dir(result / INSTALLED, force=True, quiet=2, invalidation_mode=unchecked)


def main() -> None:
    source, result = Path(os.environ["SRC_PKG"]), Path(os.environ["DEPLOY_PKG"])
    # First, so that what pip leaves behind in the source stays out of the result.
    shutil.copytree(source, result, symlinks=True, dirs_exist_ok=True)
    interface = os.environ.get("MEITNER_INTERFACE") or "handler"
    install_packages(source, result, interface == "handler")
    if os.environ.get("MEITNER_DEBUG"):
        install.dependencies(Plan("debugger", [DEBUGPY]), source, result / DEBUGGER)
    compile_bytecode(result)
    if interface != "handler" and (result / INSTALLED / "django").is_dir():
        django_project.collect_static(result)


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        sys.exit(str(error))
