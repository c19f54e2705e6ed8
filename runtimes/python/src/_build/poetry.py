"""Reads Poetry's tables in pyproject.toml, and poetry.lock."""

import platform
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pip._vendor.packaging.version import Version

from . import constraints, plan, uv
from .files import Table, read_toml, table
from .plan import Plan, applies, normal

# The start of a line such as "coverage[toml] (>=5)".
_NAME = re.compile(r"[\w.-]+")


@dataclass
class _Need:
    name: str
    # Poetry's keys: version, extras, markers, git and so on.
    entry: Table


def unlocked(root: Path, project: Table) -> list[str]:
    lines = []
    for need in _needs(table(project, "tool", "poetry", "dependencies")):
        if need.entry.get("source", "pypi").lower() != "pypi":
            raise plan.refuse_own_index(need.name, need.entry["source"], "poetry lock")
        url = plan.location(root, need.entry)
        # pip has no "or". Projects list the newest range last.
        wanted = (
            f" @ {url}" if url else constraints.alternatives(need.entry.get("version", "*"))[-1]
        )
        lines.append(f"{plan.with_extras(need.name, need.entry.get('extras', []))}{wanted}")
    return lines


def locked(root: Path, project: Table) -> Plan:
    lock = read_toml(root / "poetry.lock")
    settings = table(project, "tool", "poetry")
    starts = [
        _Need(normal(each.name), {"version": str(each.specifier), "extras": each.extras})
        for each in uv.declared(project)
        if applies(each.marker)
    ] or list(_needs(table(settings, "dependencies")))
    pool: dict[str, list[Table]] = {}
    for package in sorted(lock.get("package", []), key=lambda each: Version(each["version"])):
        if _is_for_here(package):
            pool.setdefault(normal(package["name"]), []).append(package)
    while (needed := _reach(pool, starts)) is None:
        pass
    # Before Poetry 1.3 the hashes had a table of their own.
    old_files = {normal(name): files for name, files in table(lock, "metadata", "files").items()}
    lines = [_line(root, package, old_files.get(name, [])) for name, package in needed.items()]
    return Plan("poetry.lock", lines, True, plan.own_indexes(settings.get("source", [])))


def _needs(
    dependencies: Table, package: Table | None = None, extras: set[str] | None = None
) -> Iterator[_Need]:
    """The dependencies that apply to this platform, with those extras of `package`."""
    optional = {
        normal(found[0])
        for extra, lines in table(package or {}, "extras").items()
        if normal(extra) in (extras or ())
        for found in filter(None, map(_NAME.match, lines))
    }
    for name, entries in dependencies.items():
        for entry in entries if isinstance(entries, list) else [entries]:
            entry = {"version": entry} if isinstance(entry, str) else entry
            if (
                name != "python"
                and (normal(name) in optional or not entry.get("optional"))
                and applies(entry.get("markers"), extras or ())
                and constraints.allows(entry.get("python", "*"), platform.python_version())
                and entry.get("platform", sys.platform) == sys.platform
            ):
                yield _Need(normal(name), entry)


def _is_for_here(package: Table) -> bool:
    """Poetry 2 says for which platforms each package is. Earlier locks leave it to the edges."""
    markers = package.get("markers")
    return "main" in package.get("groups", ["main"]) and applies(
        markers.get("main") if isinstance(markers, dict) else markers
    )


def _reach(pool: dict[str, list[Table]], starts: list[_Need]) -> dict[str, Table] | None:
    """Takes the newest version of each package. If that does not fit, drops it and gives None."""
    needed: dict[str, Table] = {}
    extras: dict[str, set[str]] = {}
    queue = list(starts)
    for need in queue:
        versions = pool.get(need.name)
        constraint = need.entry.get("version", "*")
        wanted = f"{need.name} {constraint}".strip(" *")
        if not versions:
            raise plan.stale("poetry.lock", "poetry lock", wanted, None)
        package = versions[-1]
        fits = constraints.allows(constraint, package["version"])
        runs = constraints.allows(package.get("python-versions", "*"), platform.python_version())
        if len(versions) > 1 and not (fits and runs):
            versions.pop()
            return None
        if not fits:
            raise plan.stale("poetry.lock", "poetry lock", wanted, package["version"])
        asked = set(map(normal, need.entry.get("extras", [])))
        if need.name not in needed or not asked <= extras[need.name]:
            needed[need.name] = package
            extras[need.name] = extras.get(need.name, set()) | asked
            queue += _needs(table(package, "dependencies"), package, extras[need.name])
    return needed


def _line(root: Path, package: Table, old_files: list[Table]) -> str:
    source = package.get("source", {})
    match source.get("type"):
        case "git":
            where = {
                "git": source["url"],
                "rev": source.get("resolved_reference", source.get("reference")),
            }
        case "directory" | "file" | "url":
            where = {"url": source["url"]}
        case _:
            hashes = (file["hash"] for file in package.get("files", old_files))
            return plan.pin(package["name"], package["version"], hashes)
    where["subdirectory"] = source.get("subdirectory")
    return f"{package['name']} @ {plan.location(root, where)}"
