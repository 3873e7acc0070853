"""Changes to files, bounded and ready to show: from the git store, or from a patch where there is no store."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pygit2

from harnessforge.records.store import Change, Store
from harnessforge.report.text import displayed
from harnessforge.report.words import counted
from harnessforge.signals import is_source, redact

MAX_FILES = 40
MAX_FILE_BYTES = 2**20
MAX_CHARACTERS = 40_000
"""Of one file's diff."""
_TAGS = {"+": "ins", "-": "del", "@": "i"}


class FileDiff(NamedTuple):
    path: str
    added: int = 0
    removed: int = 0
    runs: tuple[tuple[str, str], ...] = ()
    """Neighbouring lines of one kind, each with the HTML tag that shows them."""
    note: str = ""


class Diff(NamedTuple):
    files: dict[str, FileDiff]
    left_out: int = 0
    """Files past `MAX_FILES`."""


def tree_diff(store: Store, old: str, new: str) -> Diff:
    """Source comes first, so that generated files cannot crowd it out."""
    changes = sorted(store.changes(old, new), key=lambda change: not is_source(change.path))
    return Diff({change.path: _changed(store, change) for change in changes[:MAX_FILES]}, len(changes[MAX_FILES:]))


def patch_diff(path: Path) -> Diff:
    """The files of a patch. Text that is no git patch is shown as one file."""
    with path.open("rb") as file:
        text = file.read(MAX_FILES * MAX_CHARACTERS).decode(errors="replace")
    parts = [part for part in re.split(r"(?m)^(?=diff --git )", text) if part.strip()]
    names = [named[1] if (named := re.match(r'diff --git .* "?b/([^"\n]*)', part)) else path.name for part in parts]
    shown = zip(names[:MAX_FILES], parts, strict=False)
    return Diff({name: _parsed(name, part) for name, part in shown}, len(parts[MAX_FILES:]))


def _changed(store: Store, change: Change) -> FileDiff:
    old, new = (store.content(entry) if entry else b"" for entry in (change.old, change.new))
    if max(len(old), len(new)) > MAX_FILE_BYTES:
        return FileDiff(change.path, note="too large to show")
    if b"\0" in old or b"\0" in new:
        return FileDiff(change.path, note="binary")
    note = "new" if not change.old else "deleted" if not change.new else "mode changed" if old == new else ""
    # A hunk can hold the inside of a private key without the line that gives it away.
    old, new = (redact(content.decode(errors="replace")).encode() for content in (old, new))
    return _parsed(change.path, pygit2.Patch.create_from(old, new).data.decode(errors="replace"), note)


def _parsed(path: str, patch: str, note: str = "") -> FileDiff:
    _, found, hunks = f"\n{patch}".partition("\n@@")
    body = displayed(f"@@{hunks}".removesuffix("\n")) if found else ""
    runs = tuple(_runs(body))
    return FileDiff(path, body.count("\n+"), body.count("\n-"), runs, note or ("" if found else "no text to show"))


def _runs(body: str) -> Iterator[tuple[str, str]]:
    for tag, lines in groupby(body[:MAX_CHARACTERS].split("\n") if body else (), lambda line: _TAGS.get(line[:1])):
        yield tag or "span", "\n".join(lines)
    if len(body) > MAX_CHARACTERS:
        yield "i", f"{counted(len(body) - MAX_CHARACTERS, 'more character')} left out"
