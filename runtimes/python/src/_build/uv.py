"""Reads the `[project]` table of pyproject.toml, with uv's settings and uv.lock."""

import os
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from pip._vendor.packaging.requirements import Requirement

from . import plan
from .files import BuildError, Table, read_toml, table
from .plan import Plan, applies, normal

_LOCAL = ("editable", "virtual", "directory", "path")


def declared(project: Table) -> list[Requirement]:
    return [Requirement(line) for line in table(project, "project").get("dependencies", [])]


def extra_for_command(project: Table) -> str:
    """The extra that has the server's program, such as gunicorn, if the dependencies lack it."""
    programs = set(os.environ.get("MEITNER_COMMAND", "").split())
    programs -= {normal(requirement.name) for requirement in declared(project)}
    for extra, lines in table(project, "project", "optional-dependencies").items():
        if any(normal(Requirement(line).name) in programs for line in lines):
            return extra
    return ""


def unlocked(root: Path, project: Table) -> list[str]:
    settings = table(project, "tool", "uv")
    sources = {normal(name): source for name, source in table(settings, "sources").items()}
    optional = table(project, "project", "optional-dependencies").get(
        extra_for_command(project), []
    )
    requirements = [*declared(project), *map(Requirement, optional)]
    for requirement in requirements:
        choices = sources.get(normal(requirement.name), [])
        for source in choices if isinstance(choices, list) else [choices]:
            if not applies(source.get("marker")):
                continue
            if "index" in source:
                raise plan.refuse_own_index(requirement.name, source["index"], "uv lock")
            if source.get("workspace"):
                source = {"path": str(_member(root, settings, requirement.name))}
            requirement.url = plan.location(root, source)
            requirement.specifier = type(requirement.specifier)()
    return [str(requirement) for requirement in requirements]


def _member(root: Path, settings: Table, name: str) -> Path:
    for pattern in table(settings, "workspace").get("members", []):
        for folder in root.glob(pattern):
            found = table(read_toml(folder / "pyproject.toml"), "project").get("name", "")
            if normal(found) == normal(name):
                return folder
    raise BuildError(f"{name} is not among the members of the workspace.")


def locked(root: Path, project: Table) -> Plan:
    lock = read_toml(root / "uv.lock")
    if lock.get("version") != 1:
        raise BuildError(f"uv.lock is of version {lock.get('version')}; builds read version 1.")
    packages = lock.get("package", [])
    # A workspace may have no project at its root.
    members = table(lock, "manifest").get("members", [])
    starts = [package for package in packages if _folder(package) == "."]
    starts = starts or [package for package in packages if package["name"] in members]
    needed = _reach(packages, starts, normal(extra_for_command(project)))
    settings = table(project, "tool", "uv")
    overridden = {
        normal(Requirement(line).name) for line in settings.get("override-dependencies", [])
    }
    wanted = [each for each in declared(project) if normal(each.name) not in overridden]
    versions = {package["name"]: package.get("version") for package in needed}
    plan.check_fresh("uv.lock", "uv lock", wanted, versions)
    _note_leftovers(project, starts)
    lines = [
        _line(root, package)
        for package in needed
        if _folder(package) != "." and "virtual" not in package["source"]
    ]
    return Plan("uv.lock", lines, True, plan.own_indexes(settings.get("index", [])))


def _folder(package: Table) -> str | None:
    return next(filter(None, map(package["source"].get, _LOCAL)), None)


def _reach(packages: list[Table], starts: list[Table], own_extra: str) -> list[Table]:
    """The packages that `starts` need on this platform. Groups such as `dev` are not followed."""
    by_name: dict[str, list[Table]] = {}
    for package in packages:
        by_name.setdefault(package["name"], []).append(package)
    needed: dict[str, Table] = {}
    # Each is a package and one of its extras, or "" for the package itself.
    queue = [(package, extra) for package in starts for extra in ("", own_extra)]
    seen = set()
    for package, extra in queue:
        if (package["name"], extra) in seen:
            continue
        seen.add((package["name"], extra))
        needed[package["name"]] = package
        edges = (
            table(package, "optional-dependencies").get(extra)
            if extra
            else package.get("dependencies")
        )
        for edge in edges or []:
            if applies(edge.get("marker")):
                target = _target(by_name, edge)
                queue += [(target, name) for name in ["", *edge.get("extra", [])]]
    return list(needed.values())


def _target(by_name: dict[str, list[Table]], edge: Table) -> Table:
    """An edge names a version and a source only if the lock has several."""
    for package in by_name.get(edge["name"], []):
        if all(edge[key] == package.get(key) for key in ("version", "source") if key in edge):
            return package
    raise plan.stale("uv.lock", "uv lock", edge["name"], None)


def _note_leftovers(project: Table, starts: list[Table]) -> None:
    if "dependencies" not in table(project, "project") or len(starts) != 1:
        return
    names = {normal(requirement.name) for requirement in declared(project)}
    if extra := {edge["name"] for edge in starts[0].get("dependencies", [])} - names:
        print(f"uv.lock is out of date: it still has {', '.join(sorted(extra))}. Run `uv lock`.")


def _line(root: Path, package: Table) -> str:
    name, source = package["name"], package["source"]
    if "registry" in source:
        files = [*package.get("wheels", []), package.get("sdist", {})]
        return plan.pin(name, package["version"], (file.get("hash", "") for file in files))
    if "git" in source:
        # Such as https://host/repository?tag=v1&subdirectory=a#commit
        url = urlsplit(source["git"])
        repository = url._replace(query="", fragment="").geturl()
        source = {**dict(parse_qsl(url.query)), "git": repository, "rev": url.fragment}
    elif folder := _folder(package):
        source = {"path": folder}
    return f"{name} @ {plan.location(root, source)}"
