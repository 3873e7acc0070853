"""The lines that a change adds and removes, which is how the size of a piece of work is measured."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import pygit2

from harnessforge.ecosystems.protocol import Ecosystem, Role
from harnessforge.records.store import Change, Entry, Store

MAX_RENAME_PAIRS = 2500
Reader = Callable[[str, Entry | None], bytes]


class Lines(NamedTuple):
    added: list[bytes]
    removed: list[bytes]

    @property
    def size(self) -> int:
        return len(self.added) + len(self.removed)


def code_in(ecosystem: Ecosystem, role: Role) -> Callable[[str], bool]:
    """A test for the paths of code files that have this role."""
    return lambda path: ecosystem.is_code(path) and ecosystem.role(path) == role


def code_lines(store: Store, ecosystem: Ecosystem, changes: Iterable[Change], role: Role) -> Lines:
    """The changed lines of code that have this role. Some languages keep tests inside source files."""
    held = [change for change in changes if ecosystem.is_code(change.path) and ecosystem.holds(change.path, role)]
    return changed_lines(held, lambda path, entry: read_part(store, ecosystem, path, entry, role))


def read_part(store: Store, ecosystem: Ecosystem, path: str, entry: Entry | None, role: Role) -> bytes:
    text = read_blob(store, entry).decode(errors="surrogateescape")
    return ecosystem.part(path, text, role).encode(errors="surrogateescape")


def changed_lines(changes: list[Change], read: Reader) -> Lines:
    """As git counts them: a renamed file counts only for the lines that differ."""
    lines = Lines([], [])
    for old, new in _versions(changes, read):
        for hunk in pygit2.Patch.create_from(old, new, context_lines=0).hunks:
            for line in hunk.lines:
                if line.origin in "+-":
                    (lines.added if line.origin == "+" else lines.removed).append(line.raw_content)
    return lines


def read_blob(store: Store, entry: Entry | None) -> bytes:
    """A file's bytes; none for no file, or for one that a partial clone lacks."""
    return store.content(entry) if entry and entry.id in store.repo else b""


def _versions(changes: list[Change], read: Reader) -> list[tuple[bytes, bytes]]:
    """The old and new content of each file, with each added file set against the deleted one that it mostly is."""
    pairs = [(read(path, old), read(path, new)) for path, old, new in changes if old and new]
    deleted = [read(change.path, change.old) for change in changes if not change.new]
    added = [read(change.path, change.new) for change in changes if not change.old]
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
