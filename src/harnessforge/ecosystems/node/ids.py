"""A test's id is `file::suite > test`. Titles that the file computes follow ` :: `, and are cases of what precedes."""

from collections.abc import Sequence


def symbol_name(titles: Sequence[str]) -> str:
    """The closing space keeps `describe("join")` apart from the function `join` that it tests."""
    return f"{': '.join(titles)} "


def locate_test(test: str) -> tuple[str, str]:
    path, _, name = test.partition("::")
    return path, symbol_name(name.partition(" :: ")[0].split(" > "))
