"""Gives a Dev's tree the version number that upstream set along with its own solution."""

import re

from harnessforge.records.store import Entry, Store

OWN_VERSION = re.compile(rb"(?im)^((?:\w+ )*_*version_*(?::[^=\n]*)? ?= ?)[\"'(]v?\d.*$")


def with_versions(store: Store, tree: str, upstream: str) -> str:
    """No task asks for a version bump, and without it the next bump would conflict and cost the Dev the whole file."""
    edits: dict[str, Entry | None] = {}
    for path, theirs, own in store.changes(upstream, tree):
        if theirs and own and (text := _bumped(store.content(own), store.content(theirs))):
            edits[path] = store.blob(text, own.mode)
    return store.edit(tree, edits)


def _bumped(own: bytes, upstream: bytes) -> bytes | None:
    old, new = (list(OWN_VERSION.finditer(text)) for text in (own, upstream))
    if len(old) != 1 or len(new) != 1 or old[0][1] != new[0][1]:
        return None
    return own[: old[0].start()] + new[0][0] + own[old[0].end() :]
