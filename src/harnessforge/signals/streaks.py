"""Follows each failure from its first sight to its end. Stuck segments are read off these streaks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mode
from typing import Literal, NamedTuple

from harnessforge.records.steps import Step
from harnessforge.settings.distill import SignalSettings
from harnessforge.signals.actions import waits
from harnessforge.signals.attempts import Changes, Edits, is_botched_edit, stance_of
from harnessforge.signals.failures import SUBMISSION, Run
from harnessforge.signals.silent import runs_of

Ending = Literal["passed", "gained", "changed", "open"]
"""`gained`: more tests pass, though not all. `changed`: another error took its place. `open`: no end was seen."""


@dataclass
class Showing:
    turn: int
    error: str
    attempt: bool
    """It is the first, or follows an attempt to mend the failure."""
    answer: Step | None = None
    """The next reply."""


@dataclass
class Streak:
    """The runs that showed one failure."""

    run: Run
    """The latest."""
    first: frozenset[str]
    """The failure as it first showed."""
    command: str
    showings: list[Showing]
    passed: dict[str, int]
    """Each subject that showed it, with the tests that then passed."""
    end: int
    ending: Ending = "open"
    gained: bool = False
    """What it was seen in has since passed, or passed more tests."""
    since: Changes = field(default_factory=Changes)
    """Since it last showed."""
    latest: bool = True
    """No other failure has shown since."""
    edited: dict[str, None] = field(default_factory=dict)
    untouched: bool = False
    """No source had been edited when it last showed."""
    reproduction: bool = False
    """It was the task's own fault, shown on purpose: the first edit of source took it away."""

    @classmethod
    def of(cls, run: Run, command: str, turn: int) -> "Streak":
        return cls(run, run.failure, command, [Showing(turn, run.error, True)], {run.subject: run.passed or 0}, turn)

    @property
    def turns(self) -> list[int]:
        return [showing.turn for showing in self.showings]

    def stuck_at(self, settings: SignalSettings) -> int | None:
        """The turn by which the failure had outlived enough attempts, if the Dev was out to mend it."""
        if self.reproduction or len(self.showings) < settings.stuck_failures:
            return None
        counted, aside, stance = [], False, None
        for showing in self.showings:
            stance = showing.answer and stance_of(showing.answer)
            # A failure that the Dev has put aside stays so, until it wonders about it again.
            aside = stance == "ignored" or (aside and stance != "puzzled")
            counted += [showing.turn] if showing.attempt and not aside else []
        if len(counted) < settings.stuck_failures or (stance == "wanted" and self.ending == "open"):
            return None
        return counted[settings.stuck_failures - 1]

    def came_back(self, run: Run, command: str, turn: int, edits: Edits) -> None:
        if self.passed.keys().isdisjoint([run.subject, *run.before]) or (run.inline and command != self.command):
            # A new script that meets the error is a look at it from another side, unless it checks a fix.
            attempt = self.latest and edits.of_source(self.since, command)
        else:
            attempt = edits.bear_on(self.since, command)
        # A run with the Dev's work taken out is a control.
        attempt = attempt and not self.since.undone and turn != self.showings[-1].turn
        self.showings.append(Showing(turn, run.error, attempt))
        self.passed[run.subject] = run.passed or 0
        self.run, self.command, self.end, self.ending, self.since = run, command, turn, "open", Changes()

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
        self._shown: Showing | None = None

    def add(self, step: Step, run: Run | None) -> None:
        if self._shown and step.reply:
            self._shown.answer, self._shown = step, None
        if changes := self._edits.of(step, run):
            self._all_changes.add(changes)
            for streak in self._live:
                streak.since.add(changes)
                streak.edited.update(dict.fromkeys(step.files_touched))
        if run and not is_botched_edit(step, run):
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
            known = Streak.of(run, command, turn)
            self.all.append(known)
            self._live.append(known)
        if known:
            known.untouched, self._shown = untouched, known.showings[-1]
            for streak in self._live:
                streak.latest = streak is known

    def _goes_on(self, streak: Streak, run: Run) -> bool:
        """Another error starts a new count. Once the Dev is stuck, it only hides the failure that then returns."""
        if streak.ending != "open" and not streak.stuck_at(self._settings):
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


def streaks_of(steps: Sequence[Step], runs: Sequence[Run | None], settings: SignalSettings) -> list[Streak]:
    streaks = Streaks(settings)
    for step, run in zip(steps, runs, strict=True):
        streaks.add(step, run)
    return streaks.all


def stuck_segments(
    steps: Sequence[Step], settings: SignalSettings, runs: Sequence[Run | None] | None = None
) -> list[StuckSegment]:
    """Where one failure outlived several attempts to fix it. `runs` spares a caller that has them a second reading."""
    segments: list[StuckSegment] = []
    runs = runs_of(steps) if runs is None else runs
    if sum(bool(run and run.failure) for run in runs) < settings.stuck_failures:
        return segments
    for streak in streaks_of(steps, runs, settings):
        if not (stuck_at := streak.stuck_at(settings)) or (segments and streak.end <= segments[-1].end):
            continue
        turns = streak.turns
        during = [step for step in steps if turns[0] <= step.turn_id < max(streak.end, turns[-1] + 1)]
        segments.append(
            StuckSegment(
                start=max(1, turns[0] - settings.segment_lead),
                end=streak.end,
                failures=tuple(dict.fromkeys(turns)),
                error=mode(showing.error for showing in streak.showings),
                resolved=streak.gained,
                stuck_at=stuck_at,
                hint_level=max((step.mentor_hint.level for step in during if step.mentor_hint), default=0),
                helped=any(step.helped for step in during),
            )
        )
    return segments
