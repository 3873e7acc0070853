"""Writes up each episode as an analysis, and each milestone and stuck point as a card."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median
from typing import Any

from msgspec.structs import replace

from harnessforge.distill.admission import Case, is_quick
from harnessforge.distill.facts import State
from harnessforge.distill.moments import is_gradual, progress_moments
from harnessforge.distill.progress import Progress
from harnessforge.distill.work import Work
from harnessforge.records.cards import Analysis, Card, Difficulty, Segment, TrainingFormats
from harnessforge.records.files import digest
from harnessforge.settings import Settings
from harnessforge.settings.distill import DistillSettings, Grade
from harnessforge.signals import redact


def analysis_of(case: Case, dropped: str | None, progress: Progress, settings: Settings) -> Analysis:
    facts = case.facts
    curve = progress.curve(facts, case.work) if case.work else []
    moments = [*facts.moments, *progress_moments(curve, facts.targets, settings.signals.near_completion)]
    return Analysis(
        episode=facts.id,
        label=facts.label,
        model=facts.model,
        origin=facts.origin,
        status=facts.status,
        total_turns=facts.turns,
        max_hint_level=facts.hint_level,
        unaided=not facts.helps,
        task_id=case.work.task_id if case.work else None,
        split=case.split,
        rl_value=case.rl_value,
        dropped=dropped,
        contamination=case.contamination,
        efficient=facts.solved and not facts.helps and facts.turns < settings.signals.efficient_turns,
        gradual=is_gradual(curve, facts.targets),
        key_moments=sorted(moments, key=lambda moment: moment.turn),
        stuck_segments=facts.segments,
        dead_ends=facts.dead_ends,
        phases=facts.phases,
        targets=facts.targets,
        progress=curve,
    )


def difficulty_of(attempts: Sequence[Case], settings: DistillSettings, since: int = 0) -> Difficulty:
    """Turns are counted from `since`, where a stuck point starts."""
    if not attempts:
        return Difficulty()
    solved = [case.facts for case in attempts if case.facts.solved and not case.facts.tampered]
    # A fork that was handed a hint never had the chance to do without.
    free = sum(not (case.facts.parent and case.facts.parent.hint_level) for case in attempts)
    unaided = sum(not facts.helps for facts in solved) / max(free, 1)
    turns = median(facts.turns - since for facts in solved) if solved else None
    lowest = min((facts.hint_level for facts in solved), default=None)
    if turns is None or lowest is None:
        level = 5
    elif unaided >= 0.5:
        level = 1 if turns < settings.high_turns else 2
    else:
        level = 3 if lowest <= 2 else 4
    return Difficulty(
        level=level,
        episodes=len(attempts),
        pass_rate=round(len(solved) / len(attempts), 3),
        unaided_pass_rate=round(unaided, 3),
        median_turns=turns,
        lowest_hint_level=lowest,
    )


def _task_grade(attempts: Sequence[Case], settings: DistillSettings) -> Grade:
    """One lucky run among many failures does not make a task easy, but one remembered solution taints it."""
    quick = sum(is_quick(case.facts, settings) for case in attempts)
    if any(case.suspected for case in attempts) or (quick and 2 * quick >= len(attempts)):
        return "low"
    return "high" if any(case.rl_value == "high" and not case.facts.tampered for case in attempts) else "medium"


class CardWriter:
    """The cards of one milestone, from its judged episodes."""

    def __init__(
        self, work: Work, cases: Sequence[Case], analyses: Mapping[str, Analysis], settings: DistillSettings
    ) -> None:
        self._work, self._cases, self._analyses, self._settings = work, cases, analyses, settings
        self._attempts = [case for case in cases if not (case.no_evidence or case.facts.fork_turn)]

    def milestone(self, formats: TrainingFormats) -> Card:
        work, attempts = self._work, self._attempts
        best = min(attempts or self._cases, key=lambda case: (case.facts.fork_turn, case.suspected, case.facts.rank))
        scores = [case.contamination.score for case in attempts if case.contamination]
        return Card(
            task_id=work.task_id,
            chain=work.chain.name,
            milestone_id=work.milestone.id,
            repo=work.chain.plan.repo,
            language=work.chain.plan.language,
            license=work.chain.plan.license,
            base_commit=work.proof.start,
            description=redact(work.milestone.description),
            test_cmd=redact(work.chain.ecosystem.test_command(work.proof.environment, work.proof.test_files)),
            split=best.split,
            contamination_score=round(fmean(scores), 3) if scores else None,
            suspected_memory=any(case.suspected for case in attempts),
            difficulty=difficulty_of(attempts, self._settings),
            rl_value=_task_grade(attempts, self._settings),
            training_formats=formats,
            **self._story(best),
        )

    def stuck_points(self, milestone: Card, progress: Progress) -> Iterator[Card | str]:
        """A card for each, or the reason why it makes no task."""
        seen = set()
        for case in self._attempts:
            facts = case.facts
            for segment, state in zip(facts.segments, facts.stuck_states, strict=False):
                score = progress.score_after(facts, self._work, state.turn)
                if facts.tampered or (score and score.tampered):
                    yield "tampered"
                elif (
                    facts.answer_turn
                    and facts.answer_turn < state.turn
                    and "answer_hints" not in self._settings.include
                ):
                    yield "answer_hints"
                elif state.tree in seen or state.tree == facts.start_tree:
                    yield "duplicate"
                elif score is None:
                    yield "not_graded"
                elif len(score.passing) == facts.targets:
                    # The Dev was stuck on a check of its own. As a task, this would pass with no work.
                    yield "passes_already"
                else:
                    seen.add(state.tree)
                    yield self._stuck_point(milestone, case, segment, state)

    def _stuck_point(self, milestone: Card, case: Case, segment: Segment, state: State) -> Card:
        point = (case.facts.id, state.turn)
        forks = [c for c in self._cases if (p := c.facts.parent) and (p.episode, p.turn) == point and not c.no_evidence]
        recovered = any(c.facts.solved and not c.facts.tampered for c in (case, *forks))
        return replace(
            milestone,
            task_id=f"{milestone.task_id}-stuck-{digest(case.facts.id)[:6]}-t{state.turn}",
            kind="stuck_point",
            turn=state.turn,
            snapshot=state.tree,
            scratch=state.scratch,
            contamination_score=case.contamination and case.contamination.score,
            difficulty=difficulty_of([case, *forks], self._settings, state.turn),
            rl_value="low" if milestone.suspected_memory else "high" if recovered else "medium",
            **self._story(case) | {"stuck_segments": [segment]},
        )

    def _story(self, case: Case) -> dict[str, Any]:
        analysis = self._analyses[case.facts.id]
        shared = (
            "episode",
            "origin",
            "total_turns",
            "key_moments",
            "stuck_segments",
            "dead_ends",
            "phases",
            "progress",
        )
        own = {
            "trajectory_file": f"trajectories/{analysis.episode}/trajectory.jsonl",
            "hints_received": len(case.facts.hint_turns),
        }
        return own | {name: getattr(analysis, name) for name in shared}
