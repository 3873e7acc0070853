"""The errors that a Dev met and fixed, which its later milestones are told of."""

from collections.abc import Sequence
from typing import NamedTuple

from harnessforge.records.steps import Step
from harnessforge.settings.distill import SignalSettings
from harnessforge.signals.actions import holds_editing_code, is_source, is_test, paths_written
from harnessforge.signals.failures import INLINE, SUBMISSION, TRACEBACK, Run
from harnessforge.signals.silent import runs_of
from harnessforge.signals.streaks import streaks_of


class KeyError_(NamedTuple):
    error: str
    fixed_in: tuple[str, ...]
    turn: int
    """The turn that showed it fixed."""


def key_errors(steps: Sequence[Step], limit: int = 3) -> list[KeyError_]:
    """The errors that the Dev saw in its own runs and fixed in source, those that took most attempts first."""
    found: dict[str, KeyError_] = {}
    runs = runs_of(steps, settings := SignalSettings())
    botched = _botched_edits(steps, runs)
    streaks = (streak for streak in streaks_of(steps, runs, settings) if botched.isdisjoint(streak.turns))
    for streak in sorted(streaks, key=lambda streak: -sum(showing.attempt for showing in streak.showings)):
        # If a test was edited too, that may be what made it pass.
        files = () if any(map(is_test, streak.edited)) else tuple(filter(is_source, streak.edited))
        if files and streak.ending in ("passed", "gained") and SUBMISSION not in streak.passed:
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
