"""Reads Pipfile and Pipfile.lock."""

from pathlib import Path

from pip._vendor.packaging.requirements import Requirement

from . import plan
from .files import Table, read_json, read_toml, table
from .plan import Plan, applies, normal

# A Pipfile may give these as keys: `sys_platform = "== 'win32'"`.
_MARKERS = ("os_name", "sys_platform", "platform_machine", "platform_system", "python_version")


def unlocked(root: Path) -> list[str]:
    pipfile = read_toml(root / "Pipfile")
    own = {
        source.get("name") for source in pipfile.get("source", [])[1:] if plan.own_indexes([source])
    }
    lines = []
    for name, entry in _entries(table(pipfile, "packages")).items():
        if "index" in entry and entry["index"] in own:
            raise plan.refuse_own_index(name, entry["index"], "pipenv lock")
        url = plan.location(root, entry)
        wanted = f" @ {url}" if url else _specifier(entry)
        lines.append(plan.with_extras(name, entry.get("extras", [])) + wanted)
    return lines


def locked(root: Path) -> Plan:
    lock = read_json(root / "Pipfile.lock")
    needed = _entries(table(lock, "default"))
    versions = {
        name: entry.get("version", "").lstrip("=") or None for name, entry in needed.items()
    }
    # A locked package's own marker may leave it out here, though the Pipfile names it.
    known = {normal(name): None for name in table(lock, "default")} | versions
    declared = _entries(table(read_toml(root / "Pipfile"), "packages"))
    wanted = [Requirement(name + _specifier(entry)) for name, entry in declared.items()]
    plan.check_fresh("Pipfile.lock", "pipenv lock", wanted, known)
    lines = []
    for name, entry in needed.items():
        if url := plan.location(root, entry):
            # Older locks name a folder by a hash, which pip would hold against its real name.
            lines.append(url if url.startswith("file:") else f"{name} @ {url}")
        else:
            lines.append(plan.pin(name, entry["version"].lstrip("="), entry.get("hashes", [])))
    return Plan(
        "Pipfile.lock", lines, True, plan.own_indexes(table(lock, "_meta").get("sources", []))
    )


def _entries(packages: Table) -> dict[str, Table]:
    """Those that apply to this platform."""
    entries = {}
    for name, entry in packages.items():
        entry = {"version": entry} if isinstance(entry, str) else entry
        markers = [
            entry.get("markers"),
            *(f"{key} {entry[key]}" for key in _MARKERS if key in entry),
        ]
        if all(map(applies, markers)):
            entries[normal(name)] = entry
    return entries


def _specifier(entry: Table) -> str:
    version: str = entry.get("version", "*").strip()
    if version == "*":
        return ""
    return f"=={version}" if version[:1].isdigit() else version
