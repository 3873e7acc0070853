"""What a file is for, from its path alone. Exported tasks run this module, so it keeps to the standard library."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harnessforge.ecosystems.protocol import Role

_TESTS = re.compile(r"tests?|testsuite|test[_-]?data|fixtures|snapshots")
_TEST_FILE = re.compile(r"(\w+_)?tests\.rs|test\.rs|.*\.snap")
_ASIDE = re.compile(r"\..*|examples?|benches|benchmarks?|fuzz|target|xtask|scripts|ci")
_DOCS = re.compile(r"docs?|book|guide|changelog(\.d)?")
_CONFIG = re.compile(r"Cargo\.(toml|lock)|rust-toolchain(\.toml)?|\.?(rustfmt|clippy|deny|Cross)\.toml|Makefile")


@lru_cache(maxsize=65_536)
def role(path: str) -> Role:
    *folders, name = path.split("/")
    outside = folders[: folders.index("src")] if "src" in folders else folders
    if _CONFIG.fullmatch(name) or ".cargo" in folders or folders[:1] == ["vendor"]:
        return "config"
    if any(map(_ASIDE.fullmatch, outside)):
        return "other"
    if any(map(_TESTS.fullmatch, outside)) or {"tests", "snapshots"} & set(folders) or _TEST_FILE.fullmatch(name):
        return "test"
    if "src" in folders:
        return "source"
    if any(map(_DOCS.fullmatch, folders)) or name.endswith((".md", ".rst")):
        return "docs"
    return "source" if folders or name.endswith(".rs") else "other"


def is_mixed(path: str) -> bool:
    """Whether a file may hold both source and tests."""
    return path.endswith(".rs") and role(path) == "source"


def import_path(path: str) -> str:
    """`crate::a::b` in the root package. A member of a workspace goes by the name of its folder."""
    parts = path.removesuffix(".rs").split("/")
    if "src" not in parts[:-1]:
        return "::".join(parts)
    at = parts.index("src")
    inner = parts[at + 1 :]
    if inner[-1] == "mod" or inner in (["lib"], ["main"]):
        inner.pop()
    return "::".join([parts[at - 1].replace("-", "_") if at else "crate", *inner])
