"""What an episode's page shows: its turns with their diffs, and its final diff beside upstream's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harnessforge.errors import GitError, InputError
from harnessforge.records.cards import Analysis
from harnessforge.records.episode import EpisodeInfo, Result
from harnessforge.records.reviews import Review
from harnessforge.records.steps import Step
from harnessforge.records.store import Store
from harnessforge.records.trajectory import Trajectory
from harnessforge.report.diffs import Diff, FileDiff, patch_diff, tree_diff
from harnessforge.report.rows import Row, grouped
from harnessforge.report.timeline import Span, Timeline, Turn
from harnessforge.report.words import spoken
from harnessforge.settings.distill import SignalSettings
from harnessforge.signals import stuck_segments


class Listed(NamedTuple):
    """An episode, and what the rest of the forge says of it."""

    row: Row
    analysis: Analysis | None
    review: Review | None
    forks: list[Row]

    @property
    def flags(self) -> list[str]:
        """What the list's filter can find it by."""
        flags = ["fork"] if self.row.parent else ["attempt"] if self.row.attempt else []
        if self.review:
            flags.append("kept" if self.review.keep else "dropped")
        if found := self.analysis:
            holds = {
                found.rl_value: self.row.judged,
                "stuck_point": bool(found.stuck_segments),
                "suspected": bool(found.contamination and found.contamination.suspected_memory),
                "sft": not found.dropped,
            }
            flags += [flag for flag, held in holds.items() if held]
        return flags


class EpisodeView(NamedTuple):
    info: EpisodeInfo
    result: Result | None
    timeline: Timeline
    final: Diff | None
    upstream: Diff | None

    @property
    def side_by_side(self) -> list[tuple[FileDiff | None, FileDiff | None]]:
        """The Dev's and upstream's diff of each file: first those that both changed, then the Dev's alone."""
        ours, theirs = (diff.files if diff else {} for diff in (self.final, self.upstream))
        paths = sorted(ours | theirs, key=lambda path: (path not in ours, path not in theirs))
        return [(ours.get(path), theirs.get(path)) for path in paths]


def episode_view(trajectory: Trajectory, listed: Listed, store: Store | None, signals: SignalSettings) -> EpisodeView:
    """Without a store, as for an imported run, only the final diff can be shown."""
    # The result first: a log is whole before its result is written.
    info, result, steps = trajectory.info, trajectory.result(), trajectory.steps()
    spans = list(_spans(steps, listed.analysis, signals))
    forks = grouped(listed.forks, lambda fork: fork.parent.turn if fork.parent else 0)
    by_turn = grouped(zip(steps, _step_diffs(store, info, steps), strict=True), lambda pair: pair[0].turn_id)
    turns = [
        Turn(number, pairs, [span for span in spans if span.start <= number <= span.end], forks.get(number, []))
        for number, pairs in by_turn.items()
    ]
    final = _diff(store, info.start_tree, result.final_tree) if result else None
    if final is None and trajectory.diff_path.exists():
        final = patch_diff(trajectory.diff_path)
    timeline = Timeline.of(turns, spans, listed.analysis)
    return EpisodeView(info, result, timeline, final, _diff(store, info.start_tree, info.witness_tree))


def _spans(steps: Sequence[Step], analysis: Analysis | None, signals: SignalSettings) -> Iterator[Span]:
    """`distill`'s findings; until it has run, the stuck segments by the rule that it will use."""
    if analysis is None:
        yield from (Span("stuck", found.start, found.end, found.error) for found in stuck_segments(steps, signals))
        return
    for segment in analysis.stuck_segments:
        ending = {"hint": "resolved with a hint", "feedback": "resolved with feedback", "unaided": "resolved unaided"}
        how = ending.get(segment.resolution, spoken(segment.resolution))
        yield Span("stuck", segment.start, segment.end, f"{segment.error} ({how})")
    for dead_end in analysis.dead_ends:
        yield Span("dead_end", dead_end.start, dead_end.end, f"Work on {', '.join(dead_end.files)} was reverted")


def _step_diffs(store: Store | None, info: EpisodeInfo, steps: Sequence[Step]) -> Iterator[Diff | None]:
    before = info.start_tree
    for step in steps:
        yield _diff(store, before, step.snapshot) if step.snapshot != before else None
        before = step.snapshot or before


def _diff(store: Store | None, old: str, new: str | None) -> Diff | None:
    try:
        return tree_diff(store, old, new) if store and old and new else None
    except (InputError, GitError, KeyError):
        # A forge that is copied during a run can lack the newest objects.
        return None
