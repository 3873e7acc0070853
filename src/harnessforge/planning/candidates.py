"""Grades units: runs the tests that each one touches, before it and after it, in an environment of its date."""

import logging
import math
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import count

from harnessforge.errors import BuildError
from harnessforge.grading import Grader
from harnessforge.grading.grader import runs_at_once
from harnessforge.grading.proof import ENVIRONMENT_BROKEN, Look, Trial, UnprovedError
from harnessforge.jobs import side_by_side
from harnessforge.planning.units import Unit
from harnessforge.settings import Settings
from harnessforge.settings.environment import EnvironmentSpec

log = logging.getLogger(__name__)

THINLY_TESTED = "thinly tested"
LINES_A_TARGET = 300
"""Past this, the targets are taken to check a side effect, and a Dev could pass without doing the work."""
MANY_SKIPPED = 5


def jobs(settings: Settings) -> int:
    return runs_at_once(settings.grading)


@contextmanager
def open_trial(grader: Grader, start: str, end: str, date: datetime, given: EnvironmentSpec) -> Iterator[Trial]:
    """A trial in the environment that `end` had at `date`. One that cannot be built raises `UnprovedError`."""
    try:
        yield Trial(grader, start, end, grader.ecosystem.resolve(grader.store, end, date, given))
    except BuildError as error:
        raise UnprovedError(ENVIRONMENT_BROKEN, str(error), passing=True) from None


def targets_needed(lines: int) -> int:
    return math.ceil(lines / LINES_A_TARGET)


def refuse_thin_tests(lines: int, targets: int) -> None:
    if targets < targets_needed(lines):
        raise UnprovedError(THINLY_TESTED, f"{targets} failing for {lines} source lines")


def _refuse_skipped_tests(look: Look) -> None:
    """Work for another database or platform would be asked for, and never checked."""
    if look.skipped >= MANY_SKIPPED and 2 * look.skipped > look.written:
        raise UnprovedError(THINLY_TESTED, f"this environment skips {look.skipped} of its {look.written} new tests")


def fails_among_older_tests(grader: Grader, unit: Unit, settings: Settings) -> bool:
    """Whether the unit has a target when whole files run. A test may have failed only because it ran alone."""
    try:
        with open_trial(grader, unit.before, unit.after, unit.date, settings.environment) as trial:
            return bool(trial.first_look(enough=sys.maxsize).targets)
    except UnprovedError:
        return False


def grade_units(
    grader: Grader, units: Sequence[Unit], pinned: Collection[Unit], settings: Settings
) -> dict[Unit, list[str] | UnprovedError]:
    """Each unit's targets, or why it has none."""
    finished = count(1)

    def grade(unit: Unit) -> list[str] | UnprovedError:
        found: list[str] | UnprovedError
        try:
            with open_trial(grader, unit.before, unit.after, unit.date, settings.environment) as trial:
                look = trial.first_look(targets_needed(unit.source.size))
            found, unit.hanging, unit.slow = look.targets, look.hanging, look.slow
            if unit not in pinned:
                refuse_thin_tests(unit.source.size, len(look.targets))
                _refuse_skipped_tests(look)
        except UnprovedError as error:
            found = error
        outcome = found.reason if isinstance(found, UnprovedError) else f"{len(found)} failing"
        log.info("  [%d/%d] %.8s %.70s: %s", next(finished), len(units), unit.after, unit.title, outcome)
        return found

    return dict(zip(units, side_by_side(grade, units, jobs(settings)), strict=True))
