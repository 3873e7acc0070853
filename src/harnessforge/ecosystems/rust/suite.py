"""Where a tree's tests are."""

import posixpath
import re
from collections.abc import Sequence

from harnessforge.ecosystems.rust import inline
from harnessforge.ecosystems.rust.roles import is_mixed, role
from harnessforge.ecosystems.trees import Tree
from harnessforge.records.store import Entry, Store

_OWN_TARGET = re.compile(r"((?:(?!src/)[^/]+/)*?tests/)([^/]+)(?:\.rs|/main\.rs)")


def _has_tests(text: str) -> bool:
    """A macro may write the attribute, so any call of one in test code counts too."""
    tests = inline.masked(inline.only_tests(text)) if inline.may_have_tests(text) else ""
    return bool(inline.TEST.search(tests) or re.search(r"(?m)^\s{0,4}(?!macro_rules)\w+! *[({]", tests))


def test_files(tree: Tree) -> list[str]:
    from harnessforge.ecosystems.rust.manifests import MANIFEST, manifests

    members, packages = set(manifests(tree)), tree.matching(MANIFEST, f"*/{MANIFEST}")

    def is_built(path: str) -> bool:
        above = (one for one in packages if path.startswith(one.removesuffix(MANIFEST)))
        return max(above, key=len, default="") in members

    return [
        path
        for path in tree.matching("*.rs")
        if role(path) in ("source", "test") and is_built(path)
        if _OWN_TARGET.fullmatch(path) or tree.scan(path, _has_tests)
    ]


def tests_affected(tree: Tree, changed: Sequence[str]) -> list[str]:
    """A changed helper or data file affects the tests of its package that name it or its folder."""
    files = test_files(tree)
    found = set(files).intersection(changed)
    for path in changed:
        if role(path) == "test" and path not in files:
            stem, folder = posixpath.basename(path).partition(".")[0], posixpath.basename(posixpath.dirname(path))
            names = {stem, folder, *stem.split("__")} - {"tests", "mod", "src", ""}
            near = [one for one in files if _package(one) == _package(path)]
            found.update(one for one in near if any(name in f"{one} {tree.text(one)}" for name in names))
    return sorted(found)


def _package(path: str) -> str:
    return re.split(r"(?:^|/)(?:src|tests)/", path, maxsplit=1)[0]


def compiled_with(path: str, other: str) -> bool:
    """A package's `src` is one program. So is each file directly under `tests`, with the folders beside it."""
    if path == other:
        return path.endswith(".rs")
    if not other.endswith(".rs") or _package(path) != _package(other):
        return False
    in_source = ["src" in one.split("/") for one in (path, other)]
    return all(in_source) or not (any(in_source) or _OWN_TARGET.fullmatch(other))


def targets(files: Sequence[str]) -> list[str]:
    """Cargo's options for these test files; none, which means all, unless each is a target of its own."""
    found = [_OWN_TARGET.fullmatch(path) for path in files]
    return [word for one in found if one for word in ("--test", one[2])] if all(found) else []


def with_inline_tests(store: Store, tree: str, rest: str) -> str:
    """`tree`, with the tests that the source files of `rest` hold in place of its own."""
    changes = [change for change in store.changes(rest, tree) if is_mixed(change.path)]
    own = {path: _text(store, new) for path, _, new in changes if new}
    edits = inline.grafted(own, {path: _text(store, old) for path, old, _ in changes if old})
    data = {path: None if text is None else text.encode(errors="surrogateescape") for path, text in edits.items()}
    return store.edit(tree, {path: None if content is None else store.blob(content) for path, content in data.items()})


def files_with_inline_tests(store: Store, tree: str) -> dict[str, str]:
    texts = {path: _text(store, entry) for path, entry in store.files(tree).items() if is_mixed(path)}
    return {path: text for path, text in texts.items() if inline.only_tests(text)}


def _text(store: Store, entry: Entry) -> str:
    return store.content(entry).decode(errors="surrogateescape")
