"""The shape of an episode: its stuck segments, its key moments and its phases."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from harnessforge.records.cards import Moment, Phase, Point, Segment
from harnessforge.records.steps import Step
from harnessforge.signals import Run, StuckSegment, redact

PhaseName = Literal["explore", "plan", "code", "debug"]
_LISTED_STEPS = re.compile(r"^\s*1[.)] .*\n(?:.*\n)*?\s*2[.)] ", re.MULTILINE)


def segment_record(segment: StuckSegment) -> Segment:
    aid: Literal["hint", "feedback", "unaided"] = (
        "hint" if segment.hint_level else "feedback" if segment.helped else "unaided"
    )
    return Segment(
        start=segment.start,
        end=segment.end,
        stuck_at=segment.stuck_at,
        hint_level=segment.hint_level,
        resolution=aid if segment.resolved else "unresolved",
        error=redact(segment.error),
    )


def key_moments(steps: Sequence[Step], segments: Sequence[Segment]) -> list[Moment]:
    """Those that the log shows. `progress_moments` gives the rest, which need the hidden tests."""
    tested = (step for step in steps if step.action.type == "run_test" or step.test_status)
    moments = [Moment(step.turn_id, "first_test_run") for step in tested if step.action.type != "submit"][:1]
    moments += [Moment(segment.stuck_at, "stuck", segment.error) for segment in segments]
    for step in steps:
        if hint := step.mentor_hint:
            moments.append(Moment(step.turn_id, "hint_received", f"L{hint.level}, {hint.trigger}"))
        if step.direction_change:
            moments.append(Moment(step.turn_id, "direction_change", ", ".join(step.files_touched or step.action.paths)))
    return moments


def progress_moments(curve: Sequence[Point], targets: int, near: float) -> Iterator[Moment]:
    for point in curve:
        if point.passed == targets and not point.broken:
            yield Moment(point.turn, "all_pass")
            return
        if point.passed >= near * targets:
            yield Moment(point.turn, "near_completion", f"{point.passed} of {targets} targets")
            near = 2


def is_gradual(curve: Sequence[Point], targets: int) -> bool:
    return bool(curve) and curve[-1].passed == targets and any(0 < point.passed < targets for point in curve)


def phases(steps: Sequence[Step], runs: Sequence[Run | None]) -> list[Phase]:
    """Exploring lasts until the first edit. Debugging lasts from a failure after an edit until a run passes."""
    names: dict[int, PhaseName] = {}
    edited = failing = False
    for step, run in zip(steps, runs, strict=True):
        edited = edited or step.action.type == "edit_file" or bool(step.files_touched)
        if step.action.tool == "plan" or (not edited and step.reply and _LISTED_STEPS.search(step.reply.text[:2000])):
            names[step.turn_id] = "plan"
        names.setdefault(step.turn_id, "debug" if failing else "code" if edited else "explore")
        if run and edited:
            failing = bool(run.failure)
    spans = ((name, list(turns)) for name, turns in groupby(names, names.__getitem__))
    return [Phase(name, turns[0], turns[-1]) for name, turns in spans]
