"""An episode as turns, and the picture of them. Positions are percentages of the width, so it fits any page."""

from math import ceil
from typing import NamedTuple

from harnessforge.records.cards import Analysis, Phase
from harnessforge.records.steps import Step
from harnessforge.report.diffs import Diff
from harnessforge.report.rows import Row
from harnessforge.signals import is_source

MAX_TICKS = 12
_BY_INTEREST = ("submit", "ask_mentor", "run_test", "edit_file", "read_file", "search", "other")


class Span(NamedTuple):
    """Turns from `start` to `end` in which the Dev was stuck, or did work that it later reverted."""

    kind: str
    start: int
    end: int
    detail: str


class Turn(NamedTuple):
    number: int
    steps: list[tuple[Step, Diff | None]]
    spans: list[Span]
    forks: list[Row]
    """Episodes that branch off after this turn."""

    @property
    def types(self) -> list[str]:
        """What it did, the most telling first."""
        done = {step.action.type for step, _ in self.steps}
        if any(step.files_touched for step, _ in self.steps) and "run_test" not in done:
            done.add("edit_file")
        return [kind for kind in _BY_INTEREST if kind in done]

    @property
    def hint_level(self) -> int:
        return max((step.mentor_hint.level for step, _ in self.steps if step.mentor_hint), default=0)

    @property
    def turned(self) -> bool:
        return any(step.direction_change for step, _ in self.steps)

    @property
    def marks(self) -> list[str]:
        """What the filter can find it by. A `moment` is one that the keyboard jumps to."""
        steps = [step for step, _ in self.steps]
        holds = {
            "help": any(step.helped for step in steps),
            "direction": self.turned,
            "fork": bool(self.forks),
            "failed": any(step.exit_code or (step.test_status and step.test_status.failed) for step in steps),
            "changed": any(step.files_touched for step in steps),
        }
        starts = any(span.start == self.number for span in self.spans)
        holds["moment"] = holds["help"] or self.turned or holds["fork"] or starts or "submit" in self.types
        return [mark for mark, held in holds.items() if held] + [span.kind for span in self.spans]


class Timeline(NamedTuple):
    turns: list[Turn]
    spans: list[Span]
    targets: int
    curve: list[tuple[int, int]]
    """Passing targets after a turn, wherever `distill` has graded that."""

    @classmethod
    def of(cls, turns: list[Turn], spans: list[Span], analysis: Analysis | None) -> "Timeline":
        if not (analysis and analysis.targets and analysis.progress):
            return cls(turns, spans, 0, [])
        points = {0: 0} | {point.turn: point.passed for point in analysis.progress}
        return cls(turns, spans, analysis.targets, sorted(points.items()))

    @property
    def length(self) -> int:
        return max(1, self.turns[-1].number)

    def x(self, turn: float) -> str:
        """The place at which that many turns have gone by."""
        return f"{100 * max(0, min(turn, self.length)) / self.length:.2f}%"

    def has_gap(self, after: int, before: int | None) -> bool:
        """Whether source changed between these turns, so that the curve is not known there."""
        between = (turn for turn in self.turns if after < turn.number < (before or self.length + 1))
        return any(is_source(path) for turn in between for step, _ in turn.steps for path in step.files_touched)

    def wide_enough(self, phases: list[Phase]) -> list[Phase]:
        """The phases that have room for their name."""
        return [phase for phase in phases if phase.end - phase.start + 1 >= self.length / 16]

    @property
    def own_runs(self) -> list[tuple[int, int, int]]:
        """The turn, passed and failed of each test run by the Dev itself."""
        tested = ((turn.number, step.test_status) for turn in self.turns for step, _ in turn.steps)
        return [(at, run.passed, run.failed) for at, run in tested if run and run.source == "dev"]

    @property
    def ticks(self) -> range:
        every = 1 if self.length <= MAX_TICKS else 5 * ceil(self.length / MAX_TICKS / 5)
        return range(every, self.length + 1, every)
