"""Follows each failure from its first sight to its end. Stuck segments are read off these streaks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mode
from typing import Literal, NamedTuple

from harnessforge.records.steps import Step
from harnessforge.settings.distill import SignalSettings
from harnessforge.signals.actions import waits
from harnessforge.signals.attempts import Changes, Edits, Stance, stance_of
from harnessforge.signals.failures import SUBMISSION, Run, runs_of

Ending = Literal["passed", "gained", "changed", "open"]
"""`gained`: more tests pass, though not all. `changed`: another error took its place. `open`: no end was seen."""


@dataclass
class Streak:
    """The runs that showed one failure."""

    run: Run
    """The latest."""
    first: frozenset[str]
    """The failure as it first showed."""
    errors: list[str]
    command: str
    turns: list[int]
    attempts: list[int]
    """Those of `turns` that count: the first, and each that followed an attempt to mend the failure."""
    passed: dict[str, int]
    """Each subject that showed it, with the tests that then passed."""
    end: int
    ending: Ending = "open"
    gained: bool = False
    """What it was seen in has since passed, or passed more tests."""
    since: Changes = field(default_factory=Changes)
    """Since it last showed."""
    edited: dict[str, None] = field(default_factory=dict)
    stance: Stance | None = None
    """The Dev's last word on it."""
    untouched: bool = False
    """No source had been edited when it last showed."""
    reproduction: bool = False
    """It was the task's own fault, shown on purpose: the first edit of source took it away."""

    def is_stuck(self, settings: SignalSettings) -> bool:
        wanted = self.stance == "wanted" and self.ending == "open"
        return len(self.attempts) >= settings.stuck_failures and not (wanted or self.reproduction)

    def came_back(self, run: Run, command: str, turn: int, edits: Edits) -> None:
        if self.passed.keys().isdisjoint([run.subject, *run.before]) or (run.inline and command != self.command):
            # A new script that meets the error is a look at it from another side.
            attempt = edits.of_source(self.since, command)
        else:
            attempt = edits.bear_on(self.since, command)
        # A run with the Dev's work taken out is a control.
        if attempt and not self.since.undone and turn != self.turns[-1]:
            self.attempts.append(turn)
        self.turns.append(turn)
        self.errors.append(run.error)
        self.passed[run.subject] = run.passed or 0
        self.run, self.command, self.end, self.ending, self.since = run, command, turn, "open", Changes()

    def answered(self, stance: Stance | None) -> None:
        """A failure that the Dev has put aside stays so, until it wonders about it again."""
        if self.stance != "ignored" or stance == "puzzled":
            self.stance = stance
        if self.stance == "ignored" and self.attempts[-1:] == self.turns[-1:]:
            self.attempts.pop()

    def gave_way(self, run: Run, turn: int) -> None:
        more = run.subject in self.passed and (run.passed or 0) > self.passed[run.subject]
        self.gained = more or not run.failure
        if self.ending == "open":
            self.end, self.ending = turn, "passed" if not run.failure else "gained" if more else "changed"


class Streaks:
    """Fed step by step. A run ends only the streaks of its own subject: a helper script that works fixes nothing."""

    def __init__(self, settings: SignalSettings) -> None:
        self.all: list[Streak] = []
        self._live: list[Streak] = []
        self._settings, self._edits, self._all_changes = settings, Edits(), Changes()
        self._shown: Streak | None = None

    def add(self, step: Step, run: Run | None) -> None:
        if self._shown and step.reply:
            self._shown.answered(stance_of(step))
            self._shown = None
        if changes := self._edits.of(step, run):
            self._all_changes.add(changes)
            for streak in self._live:
                streak.since.add(changes)
                streak.edited.update(dict.fromkeys(step.files_touched))
        if run:
            self._follow(run, step.action.content, step.turn_id)

    def _follow(self, run: Run, command: str, turn: int) -> None:
        live = [streak for streak in self._live if turn - streak.end <= self._settings.failure_memory]
        known = next((streak for streak in reversed(live) if self._goes_on(streak, run)), None)
        untouched = not self._edits.of_source(self._all_changes, command)
        for streak in live:
            if streak is not known and _covers(run, streak):
                streak.reproduction |= streak.ending == "open" and streak.untouched and not untouched
                streak.gave_way(run, turn)
        self._live = [streak for streak in live if not streak.gained]
        if known and known.since == Changes() and waits(command):
            return
        if known:
            known.came_back(run, command, turn, self._edits)
        elif run.failure:
            known = Streak(run, run.failure, [run.error], command, [turn], [turn], {run.subject: run.passed or 0}, turn)
            self.all.append(known)
            self._live.append(known)
        if known:
            known.untouched, self._shown = untouched, known

    def _goes_on(self, streak: Streak, run: Run) -> bool:
        """Another error starts a new count. Once the Dev is stuck, it only hides the failure that then returns."""
        if streak.ending != "open" and not streak.is_stuck(self._settings):
            return False
        return run.repeats(streak.run) or run.failure == streak.first


def _covers(run: Run, streak: Streak) -> bool:
    """Whether the run would have shown the streak's failure: the same subject, or the whole suite that holds it."""
    if not run.failure and (run.subject == SUBMISSION or not streak.passed.keys().isdisjoint(run.before)):
        return True
    whole = f"{run.subject} " if run.passed is not None else None
    return any(subject == run.subject or (whole and subject.startswith(whole)) for subject in streak.passed)


class StuckSegment(NamedTuple):
    start: int
    """The first turn, a little before the first failure."""
    end: int
    """The turn at which the error changed or the tests passed; else the last one that showed it."""
    failures: tuple[int, ...]
    """The turns that showed the failure."""
    stuck_at: int
    """The turn at which there had been enough of them."""
    error: str
    resolved: bool
    """The tests went on to gain."""
    hint_level: int
    """The highest hint given between the first failure and the end; 0 for none."""
    helped: bool
    """Any help came in that time: a hint, the Verifier's feedback or a correction."""


def streaks_of(steps: Sequence[Step], runs: Sequence[Run | None] | None, settings: SignalSettings) -> list[Streak]:
    streaks = Streaks(settings)
    for step, run in zip(steps, runs_of(steps) if runs is None else runs, strict=True):
        streaks.add(step, run)
    return streaks.all


def stuck_segments(
    steps: Sequence[Step], settings: SignalSettings, runs: Sequence[Run | None] | None = None
) -> list[StuckSegment]:
    """Where one failure outlived several attempts to fix it. `runs` spares a caller that has them a second reading."""
    segments: list[StuckSegment] = []
    for streak in streaks_of(steps, runs, settings):
        if not streak.is_stuck(settings) or (segments and streak.end <= segments[-1].end):
            continue
        during = [step for step in steps if streak.turns[0] <= step.turn_id < max(streak.end, streak.turns[-1] + 1)]
        segments.append(
            StuckSegment(
                start=max(1, streak.turns[0] - settings.segment_lead),
                end=streak.end,
                failures=tuple(dict.fromkeys(streak.turns)),
                error=mode(streak.errors),
                resolved=streak.gained,
                stuck_at=streak.attempts[settings.stuck_failures - 1],
                hint_level=max((step.mentor_hint.level for step in during if step.mentor_hint), default=0),
                helped=any(step.helped for step in during),
            )
        )
    return segments
