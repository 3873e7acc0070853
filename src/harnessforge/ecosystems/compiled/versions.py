"""Versions of toolchains."""

import re


def numbers(version: str) -> tuple[int, ...]:
    """The first version in a text, with three parts; none if there is none."""
    found = re.search(r"(\d+)\.(\d+)(?:\.(\d+))?", version)
    return tuple(map(int, found.groups("0"))) if found else ()


def written(version: str) -> str:
    return ".".join(map(str, numbers(version)))
