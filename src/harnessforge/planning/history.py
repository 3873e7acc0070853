"""Reads a range of history as a line of units."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import pygit2

from harnessforge.ecosystems.protocol import Ecosystem
from harnessforge.planning.units import Unit
from harnessforge.records.store import Change, Entry, Store

DAY = 24 * 3600
YEAR = 365 * DAY
LASTING_BRANCH = re.compile(
    r"main|master|trunk|stable|dev(el(op(ment)?)?)?|next|(release|maint(enance)?|stable)s?([-/_].*)?|v?\d+(\.(\d+|x))+.*",
    re.IGNORECASE,
)
PULL_REQUEST = re.compile(r"^Merge pull request #\d+|\(#\d+\)$")
MERGED_BRANCH = re.compile(
    r"merge (?:pull request #\d+ from [^/\s]+/|(?:remote-tracking branch '[^/\s]+/|branch |tag )?)['`\"]?([^\s'`\"]+)",
    re.IGNORECASE,
)


def read_units(store: Store, ecosystem: Ecosystem, first: str | None, last: str, years: float) -> list[Unit]:
    """The main line after `first` and up to `last`, oldest first. With no `first`, its last `years`.

    `first` need not lie on that line: the line then starts where the two parted.
    """
    steps = list(pairwise(_main_line(store, ecosystem, first, last, years)))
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
    branch_merge = _is_branch_merge(store, commit)
    return Unit(store, ecosystem, position, before, (after,), message, commit.commit_time, changes, branch_merge)


def _main_line(store: Store, ecosystem: Ecosystem, first: str | None, last: str, years: float) -> list[str]:
    """The commit that the range starts from, and those up to `last`. Where there are two ways, the longer one."""
    since = int(store.repo[last].peel(pygit2.Commit).commit_time - years * YEAR)
    bound = f"^{first}" if first else f"--max-age={max(since, 0)}"
    in_range = store.git("rev-list", "--topo-order", last, bound).decode().split()
    ways, reached = {}, {last}
    for commit in in_range:
        if commit in reached:
            ways[commit] = _ways_back(store, ecosystem, commit)
            reached.update(ways[commit])
    lengths: Counter[str] = Counter()
    for commit in reversed(ways):
        lengths[commit] = 1 + max((lengths[parent] for parent in ways[commit]), default=0)
    line = [last]
    while ways.get(line[-1]):
        line.append(max(ways[line[-1]], key=lambda parent: lengths[parent]))
    return line[::-1]


def _ways_back(store: Store, ecosystem: Ecosystem, commit: str) -> list[str]:
    """The first parent. Also a lasting branch that was taken over whole, since the work may have been done there."""
    found = store.repo[commit].peel(pygit2.Commit)
    parents = [str(parent) for parent in found.parent_ids]
    if _is_branch_merge(store, found):
        (changes,) = _changes(store, [(parents[1], commit)])
        if not any(ecosystem.role(change.path) == "source" for change in changes):
            return parents[:2]
    return parents[:1]


def _is_branch_merge(store: Store, commit: pygit2.Commit) -> bool:
    """Whether a commit merges a lasting branch, going by that branch's name or by the pull requests that it holds."""
    if len(commit.parent_ids) < 2:
        return False
    named = MERGED_BRANCH.match(commit.raw_message.decode(errors="replace"))
    # People also send pull requests from their fork's main branch.
    from_fork = named and "pull request" in named[0] and named[1] in ("main", "master", "dev", "develop")
    if named and LASTING_BRANCH.fullmatch(named[1]) and not from_fork:
        return True
    merged = store.repo.walk(commit.parent_ids[1])
    merged.hide(commit.parent_ids[0])
    subjects = (one.raw_message.decode(errors="replace").partition("\n")[0] for one in merged)
    return len({found[0] for subject in subjects if (found := PULL_REQUEST.search(subject))}) >= 3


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
    """Whether one holds only a change and the other only tests, as plain commits by one author within a day."""
    one, other = (unit.store.repo[unit.after].peel(pygit2.Commit) for unit in (older, newer))
    merged = any(len(commit.parent_ids) > 1 for commit in (one, other))
    squashed = any(PULL_REQUEST.search(unit.title) for unit in (older, newer))
    if merged or squashed or one.author.raw_email != other.author.raw_email or abs(newer.time - older.time) > DAY:
        return False
    holds = {(bool(unit.paths("source")), bool(unit.paths("test"))) for unit in (older, newer)}
    return holds == {(True, False), (False, True)}


def _joined(older: Unit, newer: Unit) -> Unit:
    messages = [unit.message for unit in sorted((older, newer), key=lambda unit: not unit.paths("source"))]
    changes = older.store.changes(older.before, newer.after)
    commits = older.commits + newer.commits
    return replace(older, commits=commits, message="\n\n".join(messages), time=newer.time, changes=changes)
