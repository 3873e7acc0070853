"""Reads a range of history as a line of units."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import pygit2

from harnessforge.ecosystems.protocol import Ecosystem
from harnessforge.planning.units import Unit
from harnessforge.records.store import Change, Entry, Store

YEAR = 365 * 24 * 3600
LASTING_BRANCH = re.compile(
    r"main|master|trunk|stable|dev(el(op(ment)?)?)?|next|(release|maint(enance)?|stable)s?([-/_].*)?|v?\d+(\.(\d+|x))+.*",
    re.IGNORECASE,
)
MERGED_BRANCH = re.compile(
    r"merge (?:pull request #\d+ from [^/\s]+/|(?:remote-tracking branch '[^/\s]+/|branch |tag )?)['`\"]?([^\s'`\"]+)",
    re.IGNORECASE,
)


def read_units(store: Store, ecosystem: Ecosystem, first: str | None, last: str, years: float) -> list[Unit]:
    """The main line after `first` and up to `last`, oldest first. With no `first`, its last `years`.

    `first` need not lie on that line: the line then starts where the two parted.
    """
    line = list(_main_line(store, ecosystem, first, last, years))[::-1]
    steps = [(str(parent.id), str(commit.id)) for parent, commit in pairwise(line)]
    units: list[Unit] = []
    for (before, after), changes in zip(steps, _changes(store, steps), strict=True):
        unit = unit_of(store, ecosystem, len(units), before, after, changes)
        if units and _belong_together(units[-1], unit):
            units[-1] = _joined(units[-1], unit)
        else:
            units.append(unit)
    return units


def unit_of(
    store: Store, ecosystem: Ecosystem, position: int, before: str, after: str, changes: list[Change] | None = None
) -> Unit:
    commit = store.repo[after].peel(pygit2.Commit)
    message = commit.raw_message.decode(errors="replace")
    changes = store.changes(before, after) if changes is None else changes
    return Unit(
        store, ecosystem, position, before, (after,), message, commit.commit_time, changes, _is_branch_merge(commit)
    )


def _main_line(
    store: Store, ecosystem: Ecosystem, first: str | None, last: str, years: float
) -> Iterator[pygit2.Commit]:
    """From `last` back to the commit that the range starts from."""
    commit = store.repo[last].peel(pygit2.Commit)
    oldest = commit.commit_time - years * YEAR
    in_range = set(store.git("rev-list", last, f"^{first}").decode().split()) if first else set()
    while commit.parent_ids and (str(commit.id) in in_range if first else commit.commit_time >= oldest):
        yield commit
        commit = _previous(store, ecosystem, commit)
    yield commit


def _previous(store: Store, ecosystem: Ecosystem, commit: pygit2.Commit) -> pygit2.Commit:
    """The first parent, unless a lasting branch was taken over whole: the work was then done on that branch."""
    if _is_branch_merge(commit):
        merged = commit.parents[1]
        differing = [
            any(ecosystem.role(change.path) == "source" for change in store.changes(str(parent.id), str(commit.id)))
            for parent in (commit.parents[0], merged)
        ]
        if differing == [True, False]:
            return merged
    return commit.parents[0]


def _is_branch_merge(commit: pygit2.Commit) -> bool:
    named = len(commit.parent_ids) > 1 and MERGED_BRANCH.match(commit.raw_message.decode(errors="replace"))
    if not named or not LASTING_BRANCH.fullmatch(named[1]):
        return False
    # People also send pull requests from their fork's main branch. Only a lasting branch has merges of its own.
    from_fork = "pull request" in named[0] and named[1] in ("main", "master", "dev", "develop")
    return not from_fork or len(commit.parents[1].parent_ids) > 1


def _changes(store: Store, steps: Sequence[tuple[str, str]]) -> list[list[Change]]:
    """The changes of every step from one git process, which is many times quicker than a diff each on a large tree."""
    pairs = "".join(f"{after} {before}\n" for before, after in steps).encode()
    output = store.git("diff-tree", "--stdin", "--always", "-r", "--raw", "--no-renames", "-z", stdin=pairs)
    found: list[list[Change]] = []
    fields = iter(output.split(b"\0")[:-1])
    for field in fields:
        if not field.startswith(b":"):
            found.append([])
            continue
        old_mode, new_mode, old, new, _ = field[1:].decode().split()
        entries = [Entry(id, int(mode, 8)) if int(mode) else None for id, mode in ((old, old_mode), (new, new_mode))]
        found[-1].append(Change(os.fsdecode(next(fields)), *entries))
    return found


def _belong_together(older: Unit, newer: Unit) -> bool:
    """Whether one holds only a change and the other only tests, committed within a day."""
    if older.branch_merge or newer.branch_merge or abs(newer.time - older.time) > 24 * 3600:
        return False
    holds = {(bool(unit.paths("source")), bool(unit.paths("test"))) for unit in (older, newer)}
    return holds == {(True, False), (False, True)}


def _joined(older: Unit, newer: Unit) -> Unit:
    messages = [unit.message for unit in sorted((older, newer), key=lambda unit: not unit.paths("source"))]
    changes = older.store.changes(older.before, newer.after)
    commits = older.commits + newer.commits
    return replace(older, commits=commits, message="\n\n".join(messages), time=newer.time, changes=changes)
