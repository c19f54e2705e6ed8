"""Chooses the manifest that a build follows."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from . import pipenv, poetry, uv
from .files import BuildError, Table, read_text, read_toml, table
from .plan import Plan, normal

_EDITABLE = re.compile(r"^[ \t]*(?:-e|--editable)[ \t=]*(\S+)", re.MULTILINE)
_LISTED = re.compile(r"^[ \t]*([\w.-]+)", re.MULTILINE)
_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[ \t=]*(\S+)")
_OPTION = re.compile(r"(?:-i|--(?!editable|find-links))")
_NAMED = re.compile(r"\w[\w.-]*\s*(?:\[[^]]*\])?\s*(?:$|[<>=!~;(\\]|--)")
_REMOTE = re.compile(r"\b(?:https?|ssh|git)://")
_MAX_INCLUDE_DEPTH = 16


def choose(root: Path, project: Table) -> Plan | None:
    """The first that names any package: a tool may have left an empty one beside the real one."""
    readers: dict[str, Callable[[], Plan]] = {
        "uv.lock": lambda: uv.locked(root, project),
        "poetry.lock": lambda: poetry.locked(root, project),
        "Pipfile.lock": lambda: pipenv.locked(root),
        "requirements.txt": lambda: _requirements_and_project(root, project),
        "pyproject.toml": lambda: Plan("pyproject.toml", _project_lines(root, project)),
        "Pipfile": lambda: Plan("Pipfile", pipenv.unlocked(root)),
    }
    for name, read in readers.items():
        if not (root / name).is_file():
            continue
        try:
            plan = read()
        except KeyError as error:
            raise BuildError(f"Cannot follow {name}: an entry lacks {error}.") from None
        except (AttributeError, TypeError, ValueError) as error:
            raise BuildError(f"Cannot follow {name}: {error}") from None
        if plan.lines:
            return plan
    return None


def requirements(root: Path) -> Plan:
    """Has `-e` lines installed as copies: a link to the source would not outlast the build."""
    file = root / "requirements.txt"
    # A bare folder name would be looked up in the index.
    text, count = _EDITABLE.subn(
        lambda line: line[1] if ":" in line[1] else os.path.join(".", line[1]), read_text(file)
    )
    if count:
        file.unlink()
        file.write_text(text, encoding="utf-8")
    return Plan(file.name, [f"-r {file}"] if text.strip() else [])


def all_lines(lines: list[str], folder: Path = Path("/"), depth: int = 0) -> Iterator[str]:
    """Without comments, and with those of the lists that they include, as far as those are here."""
    for line in (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines):
        included = _INCLUDE.fullmatch(line)
        if included and (file := folder / included[1]).is_file() and depth < _MAX_INCLUDE_DEPTH:
            yield from all_lines(read_text(file).splitlines(), file.parent, depth + 1)
        elif line:
            yield line


def needs_only_manifests(plan: Plan) -> bool:
    """Whether everything comes from elsewhere, and nothing from the project's other files."""

    def is_from_elsewhere(line: str) -> bool:
        if "file:" in line or _INCLUDE.fullmatch(line):
            return bool(_REMOTE.search(line))
        is_file = line.endswith((".whl", ".zip", ".tar.gz"))
        return bool(
            _REMOTE.search(line) or _OPTION.match(line) or (_NAMED.match(line) and not is_file)
        )

    return all(map(is_from_elsewhere, all_lines(plan.lines)))


def is_package(root: Path, project: Table) -> bool:
    """Whether the project itself is to be installed."""
    tool = table(project, "tool")
    chosen = table(tool, "uv").get("package", table(tool, "poetry").get("package-mode"))
    if chosen is not None:
        return bool(chosen)
    is_described = "project" in project or "poetry" in tool or _has_setup(root)
    return is_described and ("build-system" in project or "scripts" in table(project, "project"))


def read_project(root: Path) -> Table:
    project = read_toml(root / "pyproject.toml")
    for name in ("project", "tool"):
        if not isinstance(project.get(name, {}), dict):
            raise BuildError(f"In pyproject.toml, {name} must be a table.")
    dependencies = table(project, "project").get("dependencies", [])
    if not isinstance(dependencies, list):
        raise BuildError("In pyproject.toml, project.dependencies must be a list.")
    return project


def _has_setup(root: Path) -> bool:
    setup = root / "setup.cfg"
    return (root / "setup.py").is_file() or (setup.is_file() and "[metadata]" in read_text(setup))


def _requirements_and_project(root: Path, project: Table) -> Plan:
    """requirements.txt chooses versions. pyproject.toml adds the packages that it leaves out."""
    plan = requirements(root)
    text = read_text(root / "requirements.txt")
    # With hashes the list is complete, and pip would take nothing that has none.
    if plan.lines and "--hash" not in text:
        listed = set(map(normal, _LISTED.findall(text)))
        for requirement in uv.declared(project):
            if normal(requirement.name) not in listed and not _has_source(
                project, requirement.name
            ):
                plan.lines.append(str(requirement))
    return plan


def _has_source(project: Table, name: str) -> bool:
    return normal(name) in map(normal, table(project, "tool", "uv", "sources"))


def _project_lines(root: Path, project: Table) -> list[str]:
    if lines := uv.unlocked(root, project) or poetry.unlocked(root, project):
        return lines
    # Only the project's build backend knows them.
    is_dynamic = "dependencies" in table(project, "project").get("dynamic", [])
    in_setup = "project" not in project and "build-system" in project and _has_setup(root)
    return ["."] if is_dynamic or in_setup else []
