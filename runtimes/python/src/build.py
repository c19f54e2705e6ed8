"""The default build. With the argument `layer`, only its first step: the dependencies."""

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
from _meitner.packages import BUILT, DEBUGGER, INSTALLED, PATH_FILES, layer

DEBUGPY = "debugpy==1.8.23"
# The exit statuses of `install-layer`.
COMPLETE, NEEDS_BUILD, DECLINED = 0, 10, 11
IS_HANDLER = (os.environ.get("MEITNER_INTERFACE") or "handler") == "handler"


def plan_beside(source: Path) -> Plan | None:
    """For Fission's layout, which its images can load too."""
    if IS_HANDLER and (source / "requirements.txt").is_file():
        listed = manifests.requirements(source)
        return listed if listed.lines else None
    return None


def choose_plan(source: Path) -> Plan | None:
    return plan_beside(source) or manifests.choose(source, manifests.read_project(source))


def is_package(source: Path) -> bool:
    return not plan_beside(source) and manifests.is_package(source, manifests.read_project(source))


def install_dependencies(plan: Plan, source: Path, result: Path) -> None:
    if not plan_beside(source):
        print(f"Installing the packages of {plan.manifest}.")
        install.dependencies(plan, source, result / INSTALLED)
        return
    with tempfile.TemporaryDirectory() as scratch:
        installed = Path(scratch)
        install.dependencies(plan, source, installed)
        # The function's own modules would take this bytecode for theirs.
        shutil.rmtree(installed / "__pycache__", ignore_errors=True)
        if path_files := sorted(file.name for file in installed.glob("*.pth")):
            (result / BUILT).mkdir(parents=True, exist_ok=True)
            (result / PATH_FILES).write_text("\n".join(path_files), encoding="utf-8")
        install.merge(installed, result)


def has_django(root: Path) -> bool:
    return not IS_HANDLER and (root / INSTALLED / "django").is_dir()


def make_layer(source: Path, result: Path) -> int:
    """`source` has only the project's manifests."""
    try:
        plan = choose_plan(source)
    except BuildError:
        # It may be for want of the other files. If not, the build says the same.
        return DECLINED
    if not plan or not manifests.needs_only_manifests(plan) or os.environ.get("MEITNER_DEBUG"):
        return DECLINED
    install_dependencies(plan, source, result)
    # A list may have only comments, or packages for other platforms.
    if not any(path.is_file() for path in result.rglob("*")):
        return DECLINED
    return NEEDS_BUILD if is_package(source) or has_django(result) else COMPLETE


def compile_bytecode(result: Path) -> None:
    """Spares each cell the work. A file that does not compile fails only if it is imported."""
    warnings.simplefilter("ignore")
    built = re.compile(re.escape(f"{result / BUILT}/"))
    mode = PycInvalidationMode.CHECKED_HASH
    compileall.compile_dir(result, force=True, quiet=2, invalidation_mode=mode, rx=built)


def build(source: Path, result: Path) -> None:
    # First, so that what an installer leaves behind in the source stays out of the result.
    shutil.copytree(source, result, symlinks=True, dirs_exist_ok=True)
    compile_bytecode(result)
    if layer():
        # What is installed here is this function's alone.
        (result / BUILT).unlink(missing_ok=True)
    elif plan := choose_plan(source):
        install_dependencies(plan, source, result)
    if is_package(source):
        print("Installing the project itself.")
        install.project(source, result, result / INSTALLED)
    if os.environ.get("MEITNER_DEBUG"):
        install.dependencies(Plan("debugger", [DEBUGPY]), source, result / DEBUGGER)
    if has_django(Path(layer() or result)):
        django_project.collect_static(result)


def main() -> int:
    source, result = Path(os.environ["SRC_PKG"]), Path(os.environ["DEPLOY_PKG"])
    if sys.argv[1:] == ["layer"]:
        return make_layer(source, result)
    build(source, result)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BuildError as error:
        sys.exit(str(error))
