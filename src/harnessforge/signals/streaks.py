"""Follows each failure from its first sight to its end. Stuck segments and key errors are read off these streaks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from harnessforge.records.steps import Step
from harnessforge.settings.distill import SignalSettings
from harnessforge.signals.actions import edits, is_source, waits
from harnessforge.signals.failures import SUBMISSION, Run, run_of

Ending = Literal["passed", "gained", "changed", "open"]
"""`gained`: more tests pass, though not all. `changed`: another error took its place. `open`: it was never seen to end."""


@dataclass
class Streak:
    """The runs that showed one failure."""

    run: Run
    turns: list[int]
    subjects: set[str]
    attempts: int = 1
    """The first failure, and each one that came back after a change."""
    changed: bool = False
    command: str = ""
    edited: dict[str, None] = field(default_factory=dict)
    end: int = 0
    ending: Ending = "open"


class Streaks:
    """Fed step by step. A run ends only the streaks of its own subject: a helper script that works fixes nothing."""

    def __init__(self, memory: int) -> None:
        self.all: list[Streak] = []
        self._open: dict[frozenset[str], Streak] = {}
        self._memory = memory

    def add(self, step: Step, run: Run | None) -> Streak | None:
        """The streak that the step's failure belongs to. None if it did not fail, or only polled."""
        command, turn = step.action.content, step.turn_id
        if self._open and (step.files_touched or step.action.type == "edit_file" or edits(command)):
            for streak in self._open.values():
                streak.changed = True
                streak.edited.update(dict.fromkeys(step.files_touched))
        if run is None:
            return None
        self._close(run, turn)
        if not run.failure:
            for streak in self._open.values():
                # The script that just worked may have been the edit.
                streak.changed = streak.changed or run.passed is None
            return None
        if (known := self._open.get(run.failure)) is None:
            self.all.append(Streak(run, [turn], {run.subject}, command=command, end=turn))
            return self._open.setdefault(run.failure, self.all[-1])
        if waits(command) and not known.changed:
            return None
        known.attempts += known.changed or (run.passed is None and command != known.command)
        known.turns.append(turn)
        known.subjects.add(run.subject)
        known.changed, known.command, known.end = False, command, turn
        return known

    def _close(self, run: Run, turn: int) -> None:
        accepted = run.subject == SUBMISSION and not run.failure
        for failure, streak in list(self._open.items()):
            if turn - streak.turns[-1] > self._memory:
                del self._open[failure]
            elif failure != run.failure and (accepted or _covers(run, streak)):
                gained = run.passed is not None and run.passed > (streak.run.passed or 0)
                streak.end = turn
                streak.ending = "passed" if not run.failure else "gained" if gained else "changed"
                del self._open[failure]


def _covers(run: Run, streak: Streak) -> bool:
    """Whether the run would have shown the streak's failure: the same subject, or the whole suite that holds it."""
    whole = f"{run.subject} " if run.passed is not None else None
    return any(subject == run.subject or (whole and subject.startswith(whole)) for subject in streak.subjects)


class StuckSegment(NamedTuple):
    start: int
    """The first turn, a little before the first failure."""
    end: int
    """The turn at which the error changed or the tests passed; else the last one that showed it."""
    failures: tuple[int, ...]
    """The turns that showed the failure."""
    error: str
    ending: Ending
    hint_level: int
    """The highest hint given between the first failure and the end; 0 for none."""
    helped: bool
    """Any help came in that time: a hint, the Verifier's feedback or a correction."""

    @property
    def resolved(self) -> bool:
        return self.ending in ("passed", "gained")


class KeyError_(NamedTuple):
    error: str
    fixed_in: tuple[str, ...]
    turn: int
    """The turn that showed it fixed."""


def _streaks(steps: Sequence[Step], runs: Sequence[Run | None] | None, settings: SignalSettings) -> list[Streak]:
    streaks = Streaks(settings.failure_memory)
    for step, run in zip(steps, map(run_of, steps) if runs is None else runs, strict=True):
        streaks.add(step, run)
    return streaks.all


def stuck_segments(
    steps: Sequence[Step], settings: SignalSettings, runs: Sequence[Run | None] | None = None
) -> list[StuckSegment]:
    """Where one failure outlived several attempts to fix it. `runs` spares a caller that has them a second reading."""
    segments: list[StuckSegment] = []
    for streak in _streaks(steps, runs, settings):
        if streak.attempts < settings.stuck_failures or (segments and streak.end <= segments[-1].end):
            continue
        during = [step for step in steps if streak.turns[0] <= step.turn_id < max(streak.end, streak.turns[-1] + 1)]
        segments.append(
            StuckSegment(
                start=max(1, streak.turns[0] - settings.segment_lead),
                end=streak.end,
                failures=tuple(dict.fromkeys(streak.turns)),
                error=streak.run.error,
                ending=streak.ending,
                hint_level=max((step.mentor_hint.level for step in during if step.mentor_hint), default=0),
                helped=any(step.helped for step in during),
            )
        )
    return segments


def key_errors(steps: Sequence[Step], limit: int = 3) -> list[KeyError_]:
    """The errors that the Dev saw in its own runs and fixed in source, those that took most attempts first."""
    found: dict[str, KeyError_] = {}
    for streak in sorted(_streaks(steps, None, SignalSettings()), key=lambda streak: -streak.attempts):
        files = tuple(filter(is_source, streak.edited))
        if files and streak.ending in ("passed", "gained") and SUBMISSION not in streak.subjects:
            found.setdefault(streak.run.error, KeyError_(streak.run.error, files, streak.end))
    return list(found.values())[:limit]
