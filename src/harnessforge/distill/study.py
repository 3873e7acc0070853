"""Reads one episode, once, and works out all that depends on it alone."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

from harnessforge.distill import moments, rows
from harnessforge.distill.cache import Bodies, Cache, file_stamp
from harnessforge.distill.contamination import assess
from harnessforge.distill.facts import Draft, Facts
from harnessforge.distill.reference import Reference
from harnessforge.distill.replies import is_unsound
from harnessforge.distill.waste import History, idle_turns
from harnessforge.distill.work import Plans, Work
from harnessforge.errors import InputError
from harnessforge.records.cards import DeadEnd
from harnessforge.records.episode import EpisodeInfo, Result, Seat
from harnessforge.records.files import digest
from harnessforge.records.measures import Score
from harnessforge.records.steps import Step
from harnessforge.records.trajectory import Trajectory
from harnessforge.settings import Settings
from harnessforge.signals import redact, runs_of, stuck_segments

log = logging.getLogger(__name__)
ANSWER_LEVEL = 4
_EVIDENCE_SETTINGS = ("blind_turns", "blind_share", "recalled_names", "recalled_lines", "recalled_share")


class Student:
    def __init__(self, settings: Settings, plans: Plans, cache: Cache) -> None:
        self._settings, self._plans, self._cache = settings, plans, cache
        self._thresholds = digest(settings.signals, [getattr(settings.distill, name) for name in _EVIDENCE_SETTINGS])
        self._reference = lru_cache(maxsize=8)(Reference)
        self._read = 0

    def facts(self, trajectories: Iterable[Trajectory]) -> list[Facts]:
        found: list[Facts] = []
        for name, own in groupby(trajectories, lambda trajectory: trajectory.id.partition("/")[0]):
            found += map(self._facts, own)
            if chain := self._plans.chains.get(name):
                chain.close()
        return found

    def _facts(self, trajectory: Trajectory) -> Facts:
        """From the cache, unless the episode, its milestone or a threshold has changed."""
        chain, milestone, _ = trajectory.id.split("/")
        planned = self._plans.works.get((chain, milestone))
        files = (trajectory.info_path, trajectory.steps_path, trajectory.result_path)
        stamp = digest(trajectory.id, [*map(file_stamp, files)], planned and planned.key, self._thresholds)
        try:
            return self._cache.get(stamp, Facts, partial(self._study, trajectory, stamp))
        except InputError as error:
            # The manifest will quote this, and a forge holds no path of the machine that made it.
            cause = str(error).replace(f"{trajectory.folder}/", "").replace(f"{trajectory.folder.parents[3]}/", "")
            return Facts(id=trajectory.id, unreadable=redact(cause))

    def _study(self, trajectory: Trajectory, stamp: str, bodies: Bodies) -> Facts:
        self._read += 1
        if self._read % 500 == 0:
            log.info("%d episodes read", self._read)
        info, result = trajectory.info, trajectory.result()
        facts = Facts(id=trajectory.id, stamp=stamp, **_setting_of(info))
        if result is None:
            return facts
        steps = trajectory.steps()
        _add_outcome(facts, result, steps)
        work = self._plans.work(facts.chain, facts.milestone_id, info.milestone_key)
        if work and steps and info.seat.origin != "reference":
            reference = self._reference(work.chain, info.start_tree, info.witness_tree or work.proof.end)
            facts.contamination = assess(info.seat, steps, reference, self._settings.distill)
        repeats = self._add_signals(facts, steps, work)
        if facts.judged:
            facts.drafts = list(_drafts(facts, info.seat, steps, repeats, bodies))
        return facts

    def _add_signals(self, facts: Facts, steps: Sequence[Step], work: Work | None) -> set[int]:
        """Returns the turns that only repeat a loop."""
        store = work.chain.store if work and steps and steps[-1].snapshot else None
        history = History(steps, facts.start_tree, store)
        runs = runs_of(steps, self._settings.signals)
        stuck = stuck_segments(steps, self._settings.signals, runs)
        facts.segments = [moments.segment_record(segment) for segment in stuck]
        facts.moments = moments.key_moments(steps, facts.segments)
        facts.phases = moments.phases(steps, runs)
        facts.dead_ends = history.dead_ends(self._settings.signals.dead_end_turns)
        if store:
            turn_ends = {step.turn_id: index for index, step in enumerate(steps)}
            facts.stuck_states = [history.state(turn_ends[segment.stuck_at]) for segment in stuck]
            facts.edits = [history.state(turn_ends[t]) for t in sorted({steps[i].turn_id for i in history.edits})]
            facts.retries = list(history.retries(runs))
        if not facts.solved:
            return set()
        return history.repeats(stuck) | idle_turns(steps, self._settings.signals.stuck_failures)


def _setting_of(info: EpisodeInfo) -> dict[str, Any]:
    seat = info.seat
    return {
        "milestone_key": info.milestone_key,
        "label": info.label,
        "model": seat.model,
        "origin": seat.origin,
        "full_fidelity": seat.fidelity == "full",
        "mentored": info.mentor != "off",
        "parent": info.parent,
        "start_tree": info.start_tree,
        "prompt": digest(seat.prompt, seat.tools, seat.protocol),
        "tests": digest(info.start_tree, sorted(info.targets), sorted(info.extra_guards)),
        "targets": len(info.targets),
    }


def _add_outcome(facts: Facts, result: Result, steps: Sequence[Step]) -> None:
    hints = [(step.turn_id, step.mentor_hint.level) for step in steps if step.mentor_hint]
    facts.status, facts.turns = result.status, steps[-1].turn_id if steps else 0
    facts.hint_turns, facts.hint_level = hints, max((level for _, level in hints), default=0)
    facts.answer_turn = next((turn for turn, level in hints if level >= ANSWER_LEVEL), None)
    facts.helps = len(hints) + sum(bool(step.feedback) + bool(step.correction) for step in steps)
    facts.tampered = "tampered" in result.flags or any(step.tampered for step in steps)
    last_turn = [step for step in steps if step.turn_id == facts.turns]
    # Another tool's run may end without a submit of ours. One that its scaffold broke off ends on no sound reply.
    ended = facts.origin == "imported" and not any(step.malformed for step in last_turn)
    facts.submitted = ended or any(step.action.type == "submit" and not step.feedback for step in last_turn)
    if result.verdict:
        facts.final, facts.final_tree = Score.of(result.verdict), result.final_tree
        facts.targets = len(result.verdict.targets)


def _drafts(facts: Facts, seat: Seat, steps: Sequence[Step], repeats: set[int], bodies: Bodies) -> Iterator[Draft]:
    never = {step.turn_id for step in steps if step.copied or is_unsound(seat, step)}
    wasted = {turn for dead_end in facts.dead_ends for turn in _reverted_turns(dead_end, steps)}
    rejected = {step.turn_id for step in steps if step.feedback}
    untrained = never | wasted | rejected | repeats
    if facts.solved and facts.submitted:
        yield from rows.drafts("episode", seat, steps, range(facts.fork_turn + 1, facts.turns + 1), untrained, bodies)
    for segment in facts.segments:
        span = range(segment.start, segment.end + 1)
        if segment.end <= facts.fork_turn:
            continue
        if segment.resolution == "unresolved" or not facts.solved:
            reason = "unresolved" if segment.resolution == "unresolved" else "not_solved"
            yield Draft(kind="segment", first=segment.start, last=segment.end, dropped=reason)
        else:
            yield from rows.drafts("segment", seat, steps, span, untrained, bodies)
    for dead_end in facts.dead_ends:
        if dead_end.end > facts.fork_turn:
            span = range(dead_end.start, dead_end.end)
            harmless = set(span) - _reverted_turns(dead_end, steps)
            yield from rows.drafts("dead_end", seat, steps, span, never | harmless, bodies)


def _reverted_turns(dead_end: DeadEnd, steps: Sequence[Step]) -> set[int]:
    """Reading, testing and the edits of other files in the same turns were no mistake."""
    during = (step for step in steps if dead_end.start <= step.turn_id < dead_end.end)
    return {step.turn_id for step in during if not set(dead_end.files).isdisjoint(step.files_touched)}
