"""Poetry's own way to write requirements, turned into the standard one."""

import re
from typing import Any

from harnessforge.ecosystems.trees import strings


def requirements(listed: dict[str, Any], optional: bool = False) -> list[str]:
    found = []
    for name, value in listed.items():
        for entry in value if isinstance(value, list) else [value]:
            details = entry if isinstance(entry, dict) else {"version": entry}
            if name != "python" and "path" not in details and (optional or not details.get("optional")):
                found.append(_requirement(name, details))
    return found


def _requirement(name: str, details: dict[str, Any]) -> str:
    extras = ",".join(strings(details.get("extras")))
    python = re.findall(r"([<>=!~]+)([\d.*]+)", specifier(str(details.get("python", ""))))
    markers = [f"python_full_version {operator} '{version}'" for operator, version in python]
    markers += [f"({marker})" for marker in strings(details.get("markers"))]
    markers += [f"sys_platform == '{platform}'" for platform in strings(details.get("platform"))]
    line = name + (f"[{extras}]" if extras else "") + specifier(str(details.get("version", "")))
    return f"{line}; {' and '.join(markers)}" if markers else line


def specifier(constraint: str) -> str:
    """Of alternatives, which the standard cannot express, the last and so usually the newest."""
    clauses = re.findall(r"([<>=!~^]*)\s*(\d[\w.*+]*)", constraint.split("|")[-1])
    return ",".join(_clause(operator, version) for operator, version in clauses)


def _clause(operator: str, version: str) -> str:
    if operator not in ("^", "~"):
        return (operator if operator not in ("", "=") else "==") + version
    numbers = [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
    first_not_zero = next((index for index, number in enumerate(numbers) if number), len(numbers) - 1)
    bumped = first_not_zero if operator == "^" else min(1, len(numbers) - 1)
    return f">={version.removesuffix('.*')},<{'.'.join(map(str, [*numbers[:bumped], numbers[bumped] + 1]))}"
