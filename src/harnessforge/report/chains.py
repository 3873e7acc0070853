"""A plan with its proofs, and how each run fared along it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from harnessforge.errors import InputError
from harnessforge.records.forge import Forge
from harnessforge.records.hints import HintText, read_hints
from harnessforge.records.plan import Milestone, Plan, Proof, Rejected, read_plan, read_proof
from harnessforge.report.rows import Row, Tally, grouped


class Planned(NamedTuple):
    milestone: Milestone
    proof: Proof | None
    problem: str
    """Why there is no proof."""

    def holds(self, row: Row) -> bool:
        """After a plan is made again, an id may name other work than it did for this episode."""
        if self.proof and row.milestone_key:
            return row.milestone_key == self.proof.key
        return row.milestone == self.milestone.id


class Chain(NamedTuple):
    name: str
    plan: Plan
    milestones: list[Planned]

    @property
    def rejected(self) -> list[tuple[str, list[Rejected]]]:
        """By reason, the most common first."""
        by_reason = grouped(self.plan.rejected, lambda rejected: rejected.reason)
        return sorted(by_reason.items(), key=lambda entry: -len(entry[1]))

    @property
    def kinds(self) -> list[tuple[str, int]]:
        return Counter(str(milestone.kind) for milestone in self.plan.milestones if milestone.kind).most_common()


class Tile(NamedTuple):
    milestone: Milestone
    rows: list[Row]
    """One run's episodes of the milestone, the best first."""


class Strip(NamedTuple):
    """One run along a chain."""

    label: str
    rows: list[Row]
    tiles: list[Tile]

    @property
    def tally(self) -> Tally:
        return Tally.of(self.rows)

    @property
    def authors(self) -> list[tuple[str, str]]:
        """Who gave the replies, and their origin. A replay can mix a model's with scripted ones."""
        return list(dict.fromkeys((row.who, row.origin) for row in self.rows))

    @property
    def repeated(self) -> bool:
        return any(len(tile.rows) > 1 for tile in self.tiles)

    @property
    def completed(self) -> int:
        return sum(any(row.solved or row.status == "already_solved" for row in tile.rows) for tile in self.tiles)

    @property
    def carried(self) -> tuple[int, int]:
        """Of the Dev's own lines that stood before each milestone, how many were kept in its start, of how many."""
        starts = [tile.rows[0].carried for tile in self.tiles if tile.rows]
        return sum(start.lines_kept for start in starts), sum(start.lines_before for start in starts)

    @property
    def forced(self) -> int:
        return sum(bool(tile.rows[0].carried.forced) for tile in self.tiles if tile.rows)

    @property
    def outdated(self) -> int:
        """Episodes of milestones that the plan no longer has."""
        return len(self.rows) - sum(len(tile.rows) for tile in self.tiles)


def read_chain(forge: Forge, name: str) -> Chain:
    plan, milestones = read_plan(forge, name), []
    for milestone in plan.milestones:
        try:
            milestones.append(Planned(milestone, read_proof(forge, name, plan, milestone), ""))
        except InputError as error:
            milestones.append(Planned(milestone, None, str(error)))
    return Chain(name, plan, milestones)


def chain_hints(forge: Forge, chain: Chain) -> dict[str, list[HintText]]:
    return {milestone.id: read_hints(forge, chain.name, milestone) for milestone in chain.plan.milestones}


def strips(chain: Chain, rows: Sequence[Row]) -> list[Strip]:
    """A strip for each run of the chain, the newest first; one of empty tiles if there is none."""
    runs = grouped(sorted((row for row in rows if row.parent is None), key=_best_first), lambda row: row.label)
    found = [
        Strip(label, run, [Tile(step.milestone, list(filter(step.holds, run))) for step in chain.milestones])
        for label, run in (runs or {"": []}).items()
    ]
    return sorted(found, key=lambda strip: max((row.began for row in strip.rows), default=0))[::-1]


def _best_first(row: Row) -> tuple[object, ...]:
    return not row.judged, row.status == "error", row.rank
