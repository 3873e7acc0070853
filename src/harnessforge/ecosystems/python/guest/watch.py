"""Notices when the code under test replaces a part of the runner, however it goes about it."""

from __future__ import annotations

import sys
from typing import Any

_WATCHED = (
    *("pytest", "_pytest.runner", "_pytest.reports", "_pytest.python", "_pytest.outcomes", "_pytest.unittest"),
    *("_pytest.python_api", "_pytest.raises", "_pytest.recwarn", "_pytest.skipping", "_pytest.nodes"),
    *("pluggy._callers", "pluggy._hooks", "pluggy._manager", "unittest", "unittest.case", "unittest.suite"),
    *("unittest.result", "_runner_channel", "_runner_watch", "_runner_with_pytest", "_runner_with_unittest"),
)


class Watch:
    def __init__(self) -> None:
        self._before = _parts()

    def changes(self) -> list[str]:
        now = _parts()
        return [f"replaces {name}" for name, part in self._before.items() if now.get(name) != part]


def _parts() -> dict[str, tuple[int, int]]:
    found = {}
    for module in _WATCHED:
        for name, value in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            if isinstance(value, type) and value.__module__ == module:
                members = list(vars(value).items())
                found.update({f"{module}.{name}.{key}": _identity(one) for key, one in members if _is_code(one)})
            if _is_code(value):
                found[f"{module}.{name}"] = _identity(value)
    return found


def _is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, (classmethod, staticmethod, property))


def _identity(value: Any) -> tuple[int, int]:
    return id(value), id(getattr(getattr(value, "__func__", value), "__code__", None))
