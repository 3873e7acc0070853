"""What a `plan` command asks for, as commits of the store."""

from collections.abc import Sequence
from typing import NamedTuple

import pygit2

from harnessforge.errors import InputError
from harnessforge.planning.sources import Source
from harnessforge.planning.sources.refs import resolve_commit
from harnessforge.planning.units import Unit
from harnessforge.records.store import Store


class Scope(NamedTuple):
    first: str | None
    last: str
    pins: tuple[str, ...] = ()
    limit: int | None = None

    @property
    def only_pins(self) -> bool:
        return bool(self.pins) and (self.limit or 0) <= len(self.pins)


def resolve_scope(
    source: Source, from_ref: str | None, to_ref: str | None, commits: Sequence[str], limit: int | None
) -> Scope:
    """Pinned commits alone, with no range given, span from the oldest to the newest of them."""
    store = source.store
    first = resolve_commit(store, from_ref) if from_ref else None
    last = resolve_commit(store, to_ref) if to_ref else source.head
    scope = Scope(first, last, tuple(sorted({resolve_commit(store, commit) for commit in commits})), limit)
    if first and contains(store, first, last):
        raise InputError(
            f"There is no commit after {from_ref} and up to {to_ref or 'the newest'}. Give an older --from."
        )
    if scope.only_pins and not first:
        oldest = store.git("merge-base", "--octopus", *scope.pins).decode().strip()
        parents = store.repo[oldest].peel(pygit2.Commit).parent_ids
        scope = scope._replace(first=str(parents[0]) if parents else oldest)
    if scope.only_pins and not to_ref and not all(contains(store, last, pin) for pin in scope.pins):
        scope = scope._replace(last=max(scope.pins, key=lambda pin: sum(contains(store, pin, o) for o in scope.pins)))
    return scope


def contains(store: Store, commit: str, other: str) -> bool:
    return commit == other or store.repo.descendant_of(commit, other)


def pinned_units(units: Sequence[Unit], pins: Sequence[str]) -> list[Unit]:
    """The unit that brought each pinned commit onto the main line."""
    own = {commit: unit for unit in units for commit in unit.commits}
    return list(dict.fromkeys(own.get(pin) or _merged_by(units, pin) for pin in pins))


def _merged_by(units: Sequence[Unit], pin: str) -> Unit:
    unit = next((unit for unit in units if contains(unit.store, unit.after, pin)), None)
    if unit is None or contains(unit.store, unit.before, pin):
        raise InputError(f"--commit {pin[:10]} is outside the range. Widen --from and --to, or leave them out.")
    if unit.branch_merge:
        raise InputError(f"--commit {pin[:10]} came with the branch merge {unit.after[:10]}. Add --to {pin[:10]}.")
    return unit


def version_of(source: Source, commit: str) -> str:
    """The commit's newest tag, or else its id."""
    return {target: tag for tag, target in source.tags.items()}.get(commit, commit)
