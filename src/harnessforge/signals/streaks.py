"""Follows each failure from its first sight to its end. Stuck segments and key errors are read off these streaks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from harnessforge.records.steps import Step
from harnessforge.settings.distill import SignalSettings
from harnessforge.signals.actions import (
    edits,
    holds_editing_code,
    is_source,
    names,
    only_tidies,
    paths_written,
    takes_back,
    waits,
)
from harnessforge.signals.failures import INLINE, SUBMISSION, TRACEBACK, Run
from harnessforge.signals.hindsight import runs_of

Ending = Literal["passed", "gained", "changed", "open"]
"""`gained`: more tests pass, though not all. `changed`: another error took its place. `open`: no end was seen."""


@dataclass
class Streak:
    """The runs that showed one failure."""

    run: Run
    """The latest."""
    first: frozenset[str]
    """The failure as it first showed."""
    turns: list[int]
    subjects: set[str]
    changed: bool = False
    script_ran: bool = False
    """With no snapshots, a script that worked may have been the edit."""
    command: str = ""
    edited: dict[str, None] = field(default_factory=dict)
    end: int = 0
    ending: Ending = "open"
    attempt_turns: list[int] = field(default_factory=list)
    """The turns after the first at which the failure came back after a change."""
    gained: bool = False
    """What it was seen in has since passed, or passed more tests."""
    retried: bool = False
    """It has outlived a fix, and was not merely met by one new script after another."""
    touched: set[str] = field(default_factory=set)
    """The files changed since it last showed."""

    def is_stuck(self, settings: SignalSettings) -> bool:
        return self.retried and 1 + len(self.attempt_turns) >= settings.stuck_failures

    def is_rerun(self, run: Run) -> bool:
        return not self.subjects.isdisjoint([run.subject, *run.before])

    def goes_on_with(self, run: Run) -> bool:
        """After a pass, the same error from a new script is a new case, unless it had already proved hard to fix."""
        if self.gained and not (run.telling and (self.retried or self.is_rerun(run))):
            return False
        return run.repeats(self.run) or run.failure == self.first

    def came_back(self, run: Run, command: str, turn: int) -> None:
        rerun = self.is_rerun(run)
        fixed = any(is_source(path) and not names(command, path) for path in self.touched)
        if rerun:
            attempt = self.changed or self.script_ran or (run.inline and command != self.command)
        else:
            attempt = fixed or (self.changed and not run.inline)
        if attempt:
            self.attempt_turns.append(turn)
            self.retried |= rerun or fixed
        self.subjects.add(run.subject)
        self.touched.clear()
        self.turns.append(turn)
        self.run, self.command, self.end, self.ending = run, command, turn, "open"
        self.changed = self.script_ran = self.gained = False

    def gave_way(self, run: Run, turn: int) -> None:
        more = run.subject == self.run.subject and (run.passed or 0) > (self.run.passed or 0)
        self.gained = more or not run.failure
        if self.ending == "open":
            self.end, self.ending = turn, "passed" if not run.failure else "gained" if more else "changed"


class Streaks:
    """Fed step by step. A run ends only the streaks of its own subject: a helper script that works fixes nothing."""

    def __init__(self, settings: SignalSettings) -> None:
        self.all: list[Streak] = []
        self._live: list[Streak] = []
        self._settings = settings

    def add(self, step: Step, run: Run | None) -> None:
        command, turn = step.action.content, step.turn_id
        if _is_edit(step, run):
            for streak in self._live:
                streak.changed = True
                streak.touched.update(step.files_touched)
                if not streak.gained:
                    streak.edited.update(dict.fromkeys(step.files_touched))
            if takes_back(command):
                # A failure that returns because its fix was taken out is expected.
                self._live = [streak for streak in self._live if not streak.gained]
        if run is None:
            return
        self._live = [streak for streak in self._live if self._may_return(streak, turn)]
        # A failure that comes back was only hidden by the other error, so its streak goes on.
        known = next((streak for streak in reversed(self._live) if streak.goes_on_with(run)), None)
        for streak in self._live:
            streak.script_ran |= not (step.snapshot or run.failure or run.passed is not None)
            if streak is not known and not streak.gained and _covers(run, streak):
                streak.gave_way(run, turn)
        if known and (known.changed or not waits(command)):
            known.came_back(run, command, turn)
        elif run.failure and not known:
            self.all.append(Streak(run, run.failure, [turn], {run.subject}, command=command, end=turn))
            self._live.append(self.all[-1])

    def _may_return(self, streak: Streak, turn: int) -> bool:
        """A pass may come from a weaker check or half a fix. But a loop that was got out of stays closed."""
        closed = streak.gained and (streak.ending == "gained" or streak.is_stuck(self._settings))
        return turn - streak.end <= self._settings.failure_memory and not closed


def _is_edit(step: Step, run: Run | None) -> bool:
    command = step.action.content
    if run and only_tidies(command):
        return any(map(is_source, step.files_touched))
    if step.files_touched or step.action.type == "edit_file":
        return True
    return bool(run) and (edits(command) or (not step.snapshot and holds_editing_code(command)))


def _covers(run: Run, streak: Streak) -> bool:
    """Whether the run would have shown the streak's failure: the same subject, or the whole suite that holds it."""
    if not run.failure and (run.subject == SUBMISSION or not streak.subjects.isdisjoint(run.before)):
        return True
    whole = f"{run.subject} " if run.passed is not None else None
    return any(subject == run.subject or (whole and subject.startswith(whole)) for subject in streak.subjects)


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


class KeyError_(NamedTuple):
    error: str
    fixed_in: tuple[str, ...]
    turn: int
    """The turn that showed it fixed."""


def _streaks(steps: Sequence[Step], runs: Sequence[Run | None] | None, settings: SignalSettings) -> list[Streak]:
    streaks = Streaks(settings)
    for step, run in zip(steps, runs_of(steps) if runs is None else runs, strict=True):
        streaks.add(step, run)
    return streaks.all


def stuck_segments(
    steps: Sequence[Step], settings: SignalSettings, runs: Sequence[Run | None] | None = None
) -> list[StuckSegment]:
    """Where one failure outlived several attempts to fix it. `runs` spares a caller that has them a second reading."""
    segments: list[StuckSegment] = []
    for streak in _streaks(steps, runs, settings):
        if not streak.is_stuck(settings) or (segments and streak.end <= segments[-1].end):
            continue
        during = [step for step in steps if streak.turns[0] <= step.turn_id < max(streak.end, streak.turns[-1] + 1)]
        segments.append(
            StuckSegment(
                start=max(1, streak.turns[0] - settings.segment_lead),
                end=streak.end,
                failures=tuple(dict.fromkeys(streak.turns)),
                error=streak.run.error,
                resolved=streak.gained,
                stuck_at=streak.attempt_turns[settings.stuck_failures - 2],
                hint_level=max((step.mentor_hint.level for step in during if step.mentor_hint), default=0),
                helped=any(step.helped for step in during),
            )
        )
    return segments


def key_errors(steps: Sequence[Step], limit: int = 3) -> list[KeyError_]:
    """The errors that the Dev saw in its own runs and fixed in source, those that took most attempts first."""
    found: dict[str, KeyError_] = {}
    runs = runs_of(steps)
    botched = _botched_edits(steps, runs)
    streaks = (streak for streak in _streaks(steps, runs, SignalSettings()) if botched.isdisjoint(streak.turns))
    for streak in sorted(streaks, key=lambda streak: -len(streak.attempt_turns)):
        files = tuple(filter(is_source, streak.edited))
        if files and streak.ending in ("passed", "gained") and SUBMISSION not in streak.subjects:
            found.setdefault(streak.run.error, KeyError_(streak.run.error, files, streak.end))
    return list(found.values())[:limit]


def _botched_edits(steps: Sequence[Step], runs: Sequence[Run | None]) -> set[int]:
    """The turns at which a script that edits files crashed. Its error, and the test failures after it, are its own."""
    editors: set[str] = set()
    crashes = []
    for step, run in zip(steps, runs, strict=True):
        if not run:
            continue
        command = step.action.content
        scripts = {*run.before, *([run.subject] if run.passed is None else [])}
        # Inline scripts share a name, yet one that edits says nothing of the next.
        scripts = {f"{script} {command}" if script.endswith(INLINE) else script for script in scripts}
        unexplained = set(filter(is_source, step.files_touched)).difference(paths_written(command))
        if unexplained or holds_editing_code(command):
            editors |= scripts
        if run.failure and (run.passed is None or TRACEBACK in step.observation):
            crashes.append((step.turn_id, scripts))
    return {turn for turn, scripts in crashes if scripts & editors}
