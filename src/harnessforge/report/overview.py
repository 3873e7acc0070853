"""The figures of the overview, for its page and its Markdown twin. What `distill` found is quoted, not worked out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

from harnessforge.records.datasets import HintWorth, Manifest
from harnessforge.report.chains import Chain, Strip, strips
from harnessforge.report.episode import Listed
from harnessforge.report.rows import Row, Tally, grouped
from harnessforge.report.words import ORIGINS, counted, number

BAND = range(15, 51)
"""The turns that a milestone should take."""
BIN_TURNS, BINS = 5, 20
MIN_MILESTONES_FOR_ADVICE = 3


class Run(NamedTuple):
    label: str
    first: Row
    tally: Tally


class Level(NamedTuple):
    level: int
    released: int
    solved: int
    """Attempts solved with this as their highest hint."""
    worth: list[HintWorth]
    """To each model that was forked."""


class Stage(NamedTuple):
    name: str
    amount: int | None
    detail: str


@dataclass
class Overview:
    chains: Sequence[Chain]
    listed: Sequence[Listed]
    manifest: Manifest | None
    problems: Sequence[str]

    @cached_property
    def rows(self) -> list[Row]:
        return [entry.row for entry in self.listed]

    @cached_property
    def measured(self) -> list[Row]:
        """The attempts behind the rates and the turns: a model's, if any. The rest would blur what it can do."""
        attempts = [row for row in self.rows if row.attempt]
        for origins in (("model",), ("scripted", "replayed"), ("imported",)):
            if found := [row for row in attempts if row.origin in origins]:
                return found
        return attempts

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.measured)

    @cached_property
    def spent(self) -> Tally:
        """All that this forge paid for, forks and errors included."""
        return Tally.of([row for row in self.rows if row.origin != "imported"])

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(row.status for row in self.rows)

    @property
    def forks(self) -> int:
        return sum(row.parent is not None for row in self.rows)

    @property
    def reviews(self) -> Counter[bool]:
        return Counter(entry.review.keep for entry in self.listed if entry.review)

    @property
    def undistilled(self) -> int:
        """Finished episodes that the manifest does not reflect."""
        return sum(entry.analysis is None and entry.row.status != "unfinished" for entry in self.listed)

    @property
    def still_in_data(self) -> int:
        """Episodes that a review has dropped since they gave an SFT row."""
        return sum({"dropped", "sft"} <= set(entry.flags) for entry in self.listed if entry.review)

    @property
    def origin_notes(self) -> list[str]:
        counts: Counter[str] = Counter(row.origin for row in self.rows)
        in_rates = {row.origin for row in self.measured}
        return [
            f"{origin.capitalize()} ({counts[origin]:,} of {counted(len(self.rows), 'episode')}): {meaning}. "
            + ("They count in the rates." if origin in in_rates else "The rates leave them out.")
            for origin, meaning in ORIGINS.items()
            if origin in counts
        ]

    @property
    def has_rollouts(self) -> bool:
        return any(strip.repeated for _, found in self.strips for strip in found)

    @cached_property
    def strips(self) -> list[tuple[Chain, list[Strip]]]:
        by_chain = grouped((row for row in self.rows if row.origin != "imported"), lambda row: row.chain)
        return [(chain, strips(chain, by_chain.get(chain.name, []))) for chain in self.chains]

    @property
    def runs(self) -> list[Run]:
        """A line for each label, split where it holds several models or settings."""
        runs = grouped(self.rows, lambda row: (row.label, row.parent is not None, row.who, row.origin, row.mentor))
        return [Run(key[0], rows[0], Tally.of(rows)) for key, rows in sorted(runs.items())]

    @property
    def turn_bins(self) -> list[tuple[int, int]]:
        """Solved and unsolved attempts by turns taken. The last bin holds all that are longer."""
        counts = Counter((min(row.turns // BIN_TURNS, BINS), row.solved) for row in self.measured)
        return [(counts[index, True], counts[index, False]) for index in range(BINS + 1)]

    @property
    def in_band(self) -> int:
        return sum(row.turns in BAND for row in self.measured)

    @property
    def advice(self) -> list[tuple[str, str]]:
        """Whether each chain's milestones are of the right size, as a tone and a sentence."""
        if any(row.origin != "model" for row in self.measured):
            return [("plain", "Only a model's own episodes can tell whether milestones are too fine or too coarse.")]
        sized = {name: _size(rows) for name, rows in grouped(self.measured, lambda row: row.chain).items()}
        return [_advice(size, names, sized) for size, names in grouped(sized, lambda name: sized[name][0]).items()]

    @property
    def levels(self) -> list[Level]:
        released = Counter(level for row in self.measured for level in row.hints)
        solved = Counter(row.hint_level for row in self.measured if row.solved)
        worth = grouped(self.manifest.hint_worth if self.manifest else (), lambda found: found.level)
        shown = sorted({1, 2, 3, 4, *released, *worth})
        return [Level(level, released[level], solved[level], worth.get(level, [])) for level in shown]

    @property
    def dropped(self) -> list[tuple[str, str, int]]:
        """What did not become training data: the kind of thing, the reason, and how many."""
        if not (made := self.manifest):
            return []
        tallies = {"Episodes": made.episodes, "SFT rows": made.sft, "Segments": made.segments, "DPO pairs": made.dpo}
        return [
            (what, reason, count)
            for what, tally in tallies.items()
            for reason, count in [("held out", tally.held_out), *Counter(tally.dropped).most_common()]
            if count
        ]

    def per_useful_task(self, total: float | None) -> float | None:
        useful = self.manifest.useful_tasks if self.manifest else 0
        return total / useful if useful and total is not None else None

    @property
    def funnel(self) -> list[Stage]:
        """An amount is None where it is unknown: before `distill`, or for a plan that was written by hand."""
        mined, made = [chain.plan.funnel for chain in self.chains], self.manifest
        return [
            Stage("Commits", sum(funnel.commits for funnel in mined) or None, "in the planned ranges"),
            Stage("Candidates", sum(funnel.candidates for funnel in mined) or None, "change source"),
            Stage("Tested", sum(funnel.tested for funnel in mined) or None, "before and after"),
            Stage("Graded", sum(funnel.graded for funnel in mined) or None, "proved by a test"),
            Stage("Milestones", sum(len(chain.milestones) for chain in self.chains), "bundled by theme"),
            Stage("Episodes", len(self.rows), f"with {counted(self.forks, 'fork')}"),
            Stage("Useful tasks", made.useful_tasks if made else None, "milestones and stuck points"),
            Stage("SFT rows", made.sft.kept if made else None, "whole episodes"),
            Stage("Segments", made.segments.kept if made else None, "resolved stuck points"),
            Stage("DPO pairs", made.dpo.kept if made else None, "chosen against rejected"),
        ]


def _size(rows: Sequence[Row]) -> tuple[str, float]:
    """Each milestone has one say, however many rollouts it had. Giving up early does not show that it is small."""
    telling = (row for row in rows if row.solved or row.turns >= BAND.start)
    turns = [median(row.turns for row in tries) for tries in grouped(telling, lambda row: row.milestone).values()]
    if len(turns) < MIN_MILESTONES_FOR_ADVICE:
        return "few", 0
    middle = median(turns)
    return "fine" if middle < BAND.start else "coarse" if middle > BAND[-1] else "right", middle


def _advice(size: str, names: Sequence[str], sized: Mapping[str, tuple[str, float]]) -> tuple[str, str]:
    measured = ", ".join(f"{name} (median {number(sized[name][1])} turns)" for name in names)
    return {
        "fine": ("warn", f"Too fine: {measured}. Plan again with a higher --min-lines."),
        "coarse": ("warn", f"Too coarse: {measured}. Plan again with a lower --max-lines."),
        "right": ("good", f"The right size: {measured}."),
        "few": ("plain", f"Too few milestones worked through to judge their size: {', '.join(names)}."),
    }[size]
