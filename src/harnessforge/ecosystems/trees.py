"""Reads the files of a tree for detection. Neighbouring commits share most files, so each is examined once."""

import tomllib
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from harnessforge.errors import GitError
from harnessforge.records.store import Entry, Store

T = TypeVar("T")


class Tree:
    def __init__(self, store: Store, tree: str) -> None:
        self.store, self.revision, self.id = store, tree, store.tree_of(tree)

    @cached_property
    def files(self) -> dict[str, Entry]:
        return _listing(self.store, self.id)

    def text(self, path: str) -> str:
        """A file's text with `\\n` line ends; empty if there is no such file."""
        return _text(self.store, self.files[path]) if path in self.files else ""

    def toml(self, path: str) -> dict[str, Any]:
        """A TOML file's tables; none if it is missing or broken, as at some commit of most histories."""
        return _tables(self.store, self.files[path]) if path in self.files else {}

    def scan(self, path: str, examine: Callable[[str], T]) -> T:
        """`examine` of a file's text, remembered by the file's content. Callers do not change the result."""
        result: T = _scan(self.store, self.files[path], examine)
        return result

    def edits_towards(self, other: "Tree", folder: str) -> dict[str, Entry | None]:
        """The edits that give this tree the other's version of a folder, whose name ends in a slash."""
        return {path: new for path, _, new in self.store.changes(self.id, other.id) if path.startswith(folder)}

    def last_tag(self) -> str:
        """The nearest tag, if the tree was named by a commit that has one behind it."""
        try:
            return self.store.git("describe", "--tags", "--abbrev=0", self.revision).decode(errors="replace").strip()
        except GitError:
            return ""

    def matching(self, *patterns: str) -> list[str]:
        """The paths that fit a shell pattern, in which `*` also crosses folders."""
        return [path for path in self.files if any(fnmatchcase(path, pattern) for pattern in patterns)]


def table(tables: Any, *keys: str) -> dict[str, Any]:
    """The table at a path of keys; empty if something else is there."""
    for key in keys:
        tables = tables.get(key) if isinstance(tables, dict) else None
    return tables if isinstance(tables, dict) else {}


def strings(value: Any) -> list[str]:
    """The texts in a value that may be one text, a list, or missing."""
    values = value if isinstance(value, list | tuple) else [value]
    return [item for item in values if isinstance(item, str)]


@lru_cache(maxsize=8)
def _listing(store: Store, tree: str) -> dict[str, Entry]:
    return store.files(tree)


@lru_cache(maxsize=20_000)
def _scan(store: Store, entry: Entry, examine: Callable[[str], Any]) -> Any:
    return examine(_text(store, entry))


def _text(store: Store, entry: Entry) -> str:
    # A partial clone may lack a large file.
    data = store.content(entry) if entry.id in store.repo else b""
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return data.decode(encoding, errors="replace").replace("\r\n", "\n")


@lru_cache(maxsize=16)
def _tables(store: Store, entry: Entry) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(store, entry))
    except tomllib.TOMLDecodeError:
        return {}
