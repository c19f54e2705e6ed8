"""Translates Poetry's version constraints, such as `^1.2 || 2.*`, to those of pip."""

import re

from pip._vendor.packaging.specifiers import SpecifierSet
from pip._vendor.packaging.version import Version

_TERM = re.compile(r"([\^~=!<>]*)\s*([^\s,^~=<>]+)")


def alternatives(constraint: str) -> list[SpecifierSet]:
    """A version must meet one of them."""
    return [
        SpecifierSet(",".join(_translate(*term) for term in _TERM.findall(part)))
        for part in re.split(r"\|\|?", constraint)
    ]


def allows(constraint: str, version: str) -> bool:
    return any(choice.contains(version, prereleases=True) for choice in alternatives(constraint))


def _translate(operator: str, version: str) -> str:
    if version == "*":
        return ""
    if operator in ("", "="):
        return f"=={version}"
    if operator not in ("^", "~"):
        # pip takes a wildcard only with == and !=.
        return operator + (version if operator in ("==", "!=") else version.removesuffix(".*"))
    version = version.removesuffix(".*")
    parts = Version(version).release
    if operator == "~":
        changing = min(1, len(parts) - 1)
    else:
        changing = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
    limit = ".".join(map(str, [*parts[:changing], parts[changing] + 1]))
    return f">={version},<{limit}"
