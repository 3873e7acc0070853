"""What a file is for, from its path alone. Where a path could be a test or source, the test wins: it is hidden.

Exported tasks run this module on the project's own interpreter, so it keeps to Python 3.7 and the standard library.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harnessforge.ecosystems.protocol import Role

SOURCE_ROOTS = ("src", "lib", "python", "source")
"""Folders that hold packages without being one."""

# `docs_src` holds a manual's runnable examples, which the tests import: they are the tests' helpers.
_TOP_TESTS = re.compile(r"(\w+[_-])?tests?|tests?[_-][\w-]+|testing|unittests?|testsuite|testdata|fixtures|t|docs_src")
_TOP_DOCS = re.compile(r"docs?|documentation|man|news|newsfragments|changes|change(log|s)(\.d|s)?|release-?_?notes")
_TOP_OTHER = re.compile(
    r"\..*|examples?|samples?|demos?|tutorials?|notebooks|bench(marks?)?|asv_bench|perf|performance|profiling|scripts?"
    r"|tools|bin|ci|build|dist|releases?|artwork|assets|images|img|extras?|misc|contrib|dev"
    r"|devtools|site|website|licenses?|node_modules|venv|htmlcov|fuzz(ing)?|action",
    re.IGNORECASE,
)
_OTHER_OR_PACKAGE = ("docker", "packaging", "debian")
_METADATA = re.compile(r".*\.(egg-info|dist-info)|__pycache__")
_TEST_FILE = re.compile(r"test_.*\.py|.*_tests?\.py|conftest\.py")
_ROOT_TEST = re.compile(r"(run_?)?tests?\.py")
_MANIFEST = re.compile(r"pyproject\.toml|setup\.cfg|tox\.(ini|toml)|\.?pytest\.(ini|toml)|MANIFEST\.in|.*\.lock")
_ROOT_CONFIG = re.compile(
    r"(setup|noxfile|toxfile|tasks|fabfile|dodo|pavement|versioneer|ez_setup|(hatch_|pdm_)?build|manage)\.py"
    r"|.*(requirements|constraints).*\.(txt|in|pip)|.*\.(toml|cfg|ini)|Pipfile|Makefile|\.coveragerc|\.python-version"
)
_PROSE = re.compile(r"(README|CHANGE(S|LOG)|HISTORY|NEWS|RELEASES?)([._-][\w.-]*)?", re.IGNORECASE)


@lru_cache(maxsize=65_536)
def role(path: str) -> Role:
    *folders, name = path.split("/")
    if name == "PKG-INFO" or name.endswith((".pyc", ".pyo")) or any(map(_METADATA.fullmatch, folders)):
        return "other"
    if not folders:
        return _role_at_root(name)
    if _TOP_DOCS.fullmatch(folders[0].lower()):
        return "docs"
    if folders[0] == "requirements":
        return "config"
    if _TOP_OTHER.fullmatch(folders[0]) or (folders[0] in _OTHER_OR_PACKAGE and not name.endswith(".py")):
        return "other"
    # A nested `test` or `testing` package is usually the project's public help for its users' tests.
    if _TOP_TESTS.fullmatch(folders[0].lower()) or {"tests", "_tests"} & set(folders) or _TEST_FILE.fullmatch(name):
        return "test"
    if _MANIFEST.fullmatch(name):
        return "config"
    return "docs" if _PROSE.fullmatch(name) and name.endswith((".md", ".rst")) else "source"


def _role_at_root(name: str) -> Role:
    if _TEST_FILE.fullmatch(name) or _ROOT_TEST.fullmatch(name):
        return "test"
    if _MANIFEST.fullmatch(name) or _ROOT_CONFIG.fullmatch(name):
        return "config"
    if name.endswith((".py", ".pyi", ".pyx")):
        return "source"
    return "docs" if name.endswith((".md", ".rst", ".txt")) or _PROSE.fullmatch(name) else "other"


def import_path(path: str) -> str:
    parts = re.sub(r"\.py[ix]?$", "", path).split("/")
    if "src" in parts[:-1]:
        parts = parts[parts.index("src") + 1 :]
    elif len(parts) > 1 and parts[0] in SOURCE_ROOTS:
        parts = parts[1:]
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. The empty folder is the root."""
    return not folder or path == folder or path.startswith(f"{folder}/")
