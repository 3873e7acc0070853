"""The lines that a change adds and removes, which is how the size of a piece of work is measured."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import pygit2

from harnessforge.ecosystems.protocol import Ecosystem, Role
from harnessforge.records.store import Change, Entry, Store

MAX_RENAME_PAIRS = 2500


class Lines(NamedTuple):
    added: list[bytes]
    removed: list[bytes]

    @property
    def size(self) -> int:
        return len(self.added) + len(self.removed)


def code_in(ecosystem: Ecosystem, role: Role) -> Callable[[str], bool]:
    """A test for the paths of code files that have this role."""
    return lambda path: ecosystem.is_code(path) and ecosystem.role(path) == role


def changed_lines(store: Store, changes: Iterable[Change], wanted: Callable[[str], bool]) -> Lines:
    """As git counts them: a renamed file counts only for the lines that differ."""
    lines = Lines([], [])
    for old, new in _versions(store, [change for change in changes if wanted(change.path)]):
        for hunk in pygit2.Patch.create_from(old, new, context_lines=0).hunks:
            for line in hunk.lines:
                if line.origin in "+-":
                    (lines.added if line.origin == "+" else lines.removed).append(line.raw_content)
    return lines


def read_blob(store: Store, entry: Entry | None) -> bytes:
    """A file's bytes; none for no file, or for one that a partial clone lacks."""
    return store.content(entry) if entry and entry.id in store.repo else b""


def _versions(store: Store, changes: list[Change]) -> list[tuple[bytes, bytes]]:
    """The old and new content of each file, with each added file set against the deleted one that it mostly is."""
    pairs = [(read_blob(store, old), read_blob(store, new)) for _, old, new in changes if old and new]
    deleted = [read_blob(store, change.old) for change in changes if not change.new]
    added = [read_blob(store, change.new) for change in changes if not change.old]
    comparable = len(deleted) * len(added) <= MAX_RENAME_PAIRS
    for new in added:
        old = max(deleted, key=lambda old: _likeness(old, new)) if deleted and comparable else b""
        if old and _likeness(old, new) >= 0.5:
            deleted.remove(old)
            pairs.append((old, new))
        else:
            pairs.append((b"", new))
    return pairs + [(old, b"") for old in deleted]


def _likeness(old: bytes, new: bytes) -> float:
    before, after = set(old.split(b"\n")), set(new.split(b"\n"))
    return len(before & after) / max(len(before), len(after))
