"""Finds test files, and those that a change bears on."""

import posixpath
import re
from collections.abc import Sequence

from harnessforge.ecosystems.node import roles
from harnessforge.ecosystems.trees import Tree

_TEST = re.compile(r"^[ \t]*(?:it|test)(?:\.\w+)*[(`]", re.MULTILINE)
_SPECIFIER = re.compile(r"""(?:\bfrom|\bimport|\brequire|\.mock)\s*\(?\s*['"]([^'"\n]+)['"]""")
_FIXTURE = re.compile(r"fixtures?_*/([^/]+)")


def count_tests(text: str) -> int:
    return len(_TEST.findall(text))


def specifiers(text: str) -> frozenset[str]:
    """What a file imports, as written."""
    return frozenset(_SPECIFIER.findall(text))


def test_files(tree: Tree) -> list[str]:
    """The files named as tests. Jest also takes all of `__tests__`, and a project may use no such names at all."""
    named = set(filter(roles.is_named_as_test, tree.files))
    others = (path for path in tree.files if (not named or "__tests__/" in path) and roles.may_hold_tests(path))
    return sorted(named.union(path for path in others if tree.scan(path, count_tests)))


def tests_affected(tree: Tree, changed: Sequence[str]) -> list[str]:
    tests = test_files(tree)
    touched = {path for path in changed if roles.role(path) == "test"}
    found = touched | set(map(_owner_of_snapshot, touched))
    support = {path for path in touched.difference(tests) if _owner_of_snapshot(path) not in tests}
    if support:
        found |= _importers(tree, {roles.import_path(path) for path in support})
        for folder, word in set(map(_name_of_data, support)):
            named = re.compile(rf"""[/'"`]{re.escape(word)}[/'"`.]""")
            found |= {test for test in tests if test.startswith(folder) and named.search(tree.text(test))}
    return [path for path in tests if path in found]


def _owner_of_snapshot(path: str) -> str:
    return path.replace("__snapshots__/", "").removesuffix(".snap")


def _name_of_data(path: str) -> tuple[str, str]:
    """The folder whose tests may read a file, and the word by which they would name it."""
    if fixture := _FIXTURE.search(path):
        return path[: fixture.start()].rstrip("_"), fixture[1]
    return path.partition("/")[0], posixpath.basename(path)


def _importers(tree: Tree, modules: set[str]) -> set[str]:
    """The test code that imports one of the modules, directly or through a helper."""
    imports = {
        path: {roles.imported_from(path, name) for name in tree.scan(path, specifiers)}
        for path in tree.files
        if roles.is_named_as_test(path) or roles.may_hold_tests(path)
    }
    found: set[str] = set()
    while new := {path for path, used in imports.items() if path not in found and used & modules}:
        found |= new
        modules = set(map(roles.import_path, new))
    return found
