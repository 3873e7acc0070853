"""What a file is for, from its path alone. Exported tasks run this module, so it keeps to the standard library."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harnessforge.ecosystems.protocol import Role

_TOP_TESTS = re.compile(r"tests?|e2e|integration")
_INTERNAL_HELPERS = re.compile(r"(?:^|/)internal/test(?:utils?|helpers?)/")
_TOP_OTHER = re.compile(r"examples?|samples?|benchmarks?|scripts?|hack")
_CONFIG = re.compile(r"go\.(mod|sum|work|work\.sum)|Makefile")


@lru_cache(maxsize=65_536)
def role(path: str) -> Role:
    *folders, name = path.split("/")
    top = folders[0] if folders else ""
    if top == "vendor":
        return "config"
    if "testdata" in folders:
        return "test"
    # The go command builds nothing in a folder whose name starts with `_` or `.`.
    if _TOP_OTHER.fullmatch(top) or any(part.startswith(("_", ".")) for part in folders) or name.startswith("."):
        return "other"
    if _CONFIG.fullmatch(name):
        return "config"
    if name.endswith(("_test.go", ".golden")) or _TOP_TESTS.fullmatch(top) or _INTERNAL_HELPERS.search(path):
        return "test"
    if name.endswith((".go", ".s", ".c", ".h")):
        return "source"
    if name.endswith((".md", ".rst")) or top in ("doc", "docs") or name.upper().startswith(("CHANGE", "README")):
        return "docs"
    return "source" if folders else "other"


def package_of(path: str) -> str:
    """A file's folder. That of the root package is empty."""
    return path.rpartition("/")[0]
