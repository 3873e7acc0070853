"""Runs whenever the environment's Python starts, and makes the workspace look installed.

The workspace comes last on the import path, so none of its files can stand in for the standard library or the runner.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from typing import Any


class VersionModules:
    """Supplies the version modules that a build would generate, unless the workspace has them."""

    def __init__(self, names: tuple[str, ...], version: str) -> None:
        self.names, self.version = names, version

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.names:
            return None
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def invalidate_caches(self) -> None:
        pass

    def create_module(self, spec: Any) -> None:
        pass

    def exec_module(self, module: Any) -> None:
        parts = tuple(int(part) if part.isdigit() else part for part in self.version.split("."))
        values = {"version": self.version, "version_tuple": parts, "commit_id": None}
        vars(module).update(values, VERSION=self.version, **{f"__{name}__": value for name, value in values.items()})


def start(roots: tuple[str, ...], version_modules: tuple[str, ...], version: str) -> None:
    # Cached bytecode is trusted by the source's size and its time to the second, so a quick edit could be missed.
    sys.dont_write_bytecode = True
    workspace = os.environ.get("SANDBOX_WORKSPACE", "/workspace")
    sys.path += [*(f"{workspace}/{root}" for root in roots), workspace]
    if version_modules:
        sys.meta_path.append(VersionModules(version_modules, version))
