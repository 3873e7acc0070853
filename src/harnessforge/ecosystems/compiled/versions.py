"""Versions of toolchains."""

import re
from collections.abc import Callable, Iterable

from harnessforge.ecosystems.recipes import Toolchain
from harnessforge.errors import BuildError


def numbers(version: str) -> tuple[int, ...]:
    """The first version in a text, with three parts; none if there is none."""
    found = re.search(r"(\d+)\.(\d+)(?:\.(\d+))?", version)
    return tuple(map(int, found.groups("0"))) if found else ()


def written(version: str) -> str:
    return ".".join(map(str, numbers(version)))


def choose(installed: Iterable[Toolchain | None], wanted: str, oldest: str, name: str, advice: str) -> Toolchain:
    """The oldest release that is at least `wanted`; with none wanted, the first that is at least `oldest`."""
    found, least = [one for one in installed if one], max(wanted, oldest, key=numbers)
    fitting = [one for one in found if numbers(one.version) >= numbers(least)]
    if not fitting:
        have = f" (this machine has {found[0].version})" if found else ""
        raise BuildError(f"This project needs {name} {written(least)} or newer{have}. {advice}")
    return min(fitting, key=lambda one: numbers(one.version)) if wanted else fitting[0]


def for_project(toolchain: Callable[[str], Toolchain], minimums: Iterable[str]) -> str:
    """The user's usual version, unless the project's manifests ask for a newer one."""
    usual, least = toolchain("").version, max(minimums, key=numbers, default="")
    return usual if numbers(usual) >= numbers(least) else toolchain(least).version
