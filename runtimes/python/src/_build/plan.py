"""What pip is to install, whichever manifest it comes from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pip._vendor.packaging.markers import Marker
from pip._vendor.packaging.requirements import Requirement
from pip._vendor.packaging.utils import canonicalize_name

from .files import BuildError, Table


@dataclass
class Plan:
    # The file that it follows.
    manifest: str
    # Lines for a requirements file.
    lines: list[str]
    # The lines are complete, so pip resolves nothing.
    is_locked: bool = False
    # Indexes that the project itself names, for what the operator's does not have.
    indexes: list[str] = field(default_factory=list)


def normal(name: str) -> str:
    return canonicalize_name(name)


def applies(marker: object, extras: Iterable[str] = ()) -> bool:
    """Whether an environment marker holds for this interpreter."""
    if not marker:
        return True
    return any(Marker(str(marker)).evaluate({"extra": extra}) for extra in ["", *extras])


def pin(name: str, version: str, hashes: Iterable[str]) -> str:
    # pip refuses weaker hashes.
    strong = (f"--hash={digest}" for digest in hashes if digest.startswith("sha256:"))
    return " ".join([f"{name}=={version}", *strong])


def with_extras(name: str, extras: Iterable[str]) -> str:
    return f"{name}[{','.join(extras)}]" if extras else name


def location(root: Path, entry: Table) -> str | None:
    """The URL of a dependency that is not in an index. uv, Poetry and Pipenv use the same keys."""
    below = f"#subdirectory={entry['subdirectory']}" if entry.get("subdirectory") else ""
    if repository := entry.get("git"):
        repository = repository.removeprefix("git+")
        if "://" not in repository:
            repository = "ssh://" + repository.replace(":", "/", 1)
        revision = next(filter(None, map(entry.get, ("rev", "ref", "tag", "branch"))), None)
        return f"git+{repository}{f'@{revision}' if revision else ''}{below}"
    where: str | None = entry.get("url") or entry.get("file") or entry.get("path")
    if not where or "://" in where:
        return where and where + below
    if not (root / where).exists():
        raise BuildError(f"The dependency at {where} is not in the archive.")
    return (root / where).resolve().as_uri()


def check_fresh(
    lock: str, remedy: str, wanted: Iterable[Requirement], versions: dict[str, str | None]
) -> None:
    """Refuses a lock that does not give the project what it asks for."""
    for requirement in wanted:
        name = normal(requirement.name)
        if not applies(requirement.marker):
            continue
        version = versions.get(name)
        if name not in versions or (version and not requirement.specifier.contains(version, True)):
            raise stale(lock, remedy, f"{name}{requirement.specifier}", version)


def stale(lock: str, remedy: str, wanted: str, version: str | None) -> BuildError:
    has = f"has {version}" if version else "does not have it"
    return BuildError(
        f"{lock} is out of date: the project needs {wanted}, and the lock {has}. "
        f"Run `{remedy}`, and deploy again."
    )


def own_indexes(sources: Iterable[Table]) -> list[str]:
    return [
        source["url"] for source in sources if "//pypi.org/" not in source.get("url", "//pypi.org/")
    ]


def refuse_own_index(name: str, index: str, remedy: str) -> BuildError:
    """Without a lock's hashes, pip could take a stranger's package of the same name."""
    return BuildError(
        f"{name} comes from the index '{index}', which needs a lock file. "
        f"Run `{remedy}`, and deploy again."
    )
