"""Which two attempts make a pair, and which of them is better. The tests decide, and never a model."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from harnessforge.distill.admission import Case
from harnessforge.distill.facts import Facts, Retry
from harnessforge.distill.progress import Progress
from harnessforge.records.datasets import HintWorth, PairKind
from harnessforge.report.rows import grouped
from harnessforge.settings.distill import DistillSettings


class Candidate(NamedTuple):
    kind: PairKind
    chosen: Case
    rejected: Case
    reason: str
    dropped: str | None = None
    matters: bool = False
    """The first action is known to make the difference."""
    retry: Retry | None = None


def _state(case: Case) -> Hashable:
    """Equal for attempts that go on from the same files, prompt and tools, and are graded by the same tests."""
    facts = case.facts
    fork = (facts.parent.episode, facts.parent.turn) if facts.parent and facts.parent.turn else None
    return facts.chain, facts.milestone_id, facts.milestone_key, facts.tests, facts.prompt, fork


def _fork_hint(case: Case) -> int:
    return case.facts.parent.hint_level or 0 if case.facts.parent else 0


def _pass_rate(cases: Iterable[Case]) -> float:
    return fmean(case.facts.solved and not case.facts.tampered for case in cases)


def candidates(
    cases: Sequence[Case], may_win: Callable[[Case], bool], progress: Progress, settings: DistillSettings
) -> Iterator[Candidate]:
    """`cases` are those that may stand in a row at all."""

    def ranked(group: Iterable[Case]) -> list[Case]:
        return sorted(group, key=lambda case: (not (case.facts.solved and may_win(case)), case.facts.rank))

    for group in grouped(cases, _state).values():
        # An arm is the samples of one model that got the same hint at the fork, or none.
        arms = grouped(ranked(group), lambda case: (case.facts.model, _fork_hint(case)))
        for arm in arms.values():
            if len(arm) > 1:
                worst = max(arm[1:], key=lambda case: case.facts.rank)
                chosen, rejected = ranked([arm[0], worst])
                yield _judge("rollout", chosen, rejected, settings)
        for ((model, hint), one), ((other_model, other_hint), other) in combinations(arms.items(), 2):
            if model == other_model:
                yield from _across_hint(one, other, settings)
            elif hint == other_hint:
                yield _judge("cross_model", one[0], max(other, key=lambda case: case.facts.rank), settings)
    by_id = {case.facts.id: case for case in cases}
    for case in cases:
        yield from _corrections(case, by_id.get(point.episode) if (point := case.facts.parent) else None, progress)


def _judge(kind: PairKind, chosen: Case, rejected: Case, settings: DistillSettings) -> Candidate:
    reason = _why_better(chosen.facts, rejected.facts, settings, count_help=kind != "fork")
    dropped = None if reason else "no_clear_winner" if chosen.facts.solved or rejected.facts.solved else "no_success"
    return Candidate(kind, chosen, rejected, reason, dropped)


def _why_better(better: Facts, worse: Facts, settings: DistillSettings, *, count_help: bool) -> str:
    """By outcome, then help needed, then a clear margin in turns. Empty if it is not."""
    if not better.solved or better.tampered:
        return ""
    if worse.tampered or not worse.solved:
        return "It passed the hidden tests; the other side " + ("tampered" if worse.tampered else "did not")
    mine, theirs = ((facts.hint_level, facts.helps) for facts in (better, worse))
    if count_help and mine != theirs:
        return "Both passed; it needed less help" if mine < theirs else ""
    few, many = (facts.turns - facts.fork_turn for facts in (better, worse))
    clear = many - few >= settings.turn_margin and many >= few * settings.turn_ratio
    return f"Both passed; it took {few} turns against {many}" if clear else ""


def _across_hint(one: list[Case], other: list[Case], settings: DistillSettings) -> Iterator[Candidate]:
    """The best samples of one side of a fork against the worst of the other. Each sample is used once."""
    one, other = sorted([one, other], key=lambda arm: (-_pass_rate(arm), fmean(case.facts.turns for case in arm)))
    gap = _pass_rate(one) - _pass_rate(other)
    for chosen, rejected in zip(one, sorted(other, key=lambda case: case.facts.rank, reverse=True), strict=False):
        candidate = _judge("fork", chosen, rejected, settings)
        yield candidate._replace(matters=gap > 0 and gap >= settings.pass_rate_gap and not rejected.facts.solved)


def _corrections(case: Case, parent: Case | None, progress: Progress) -> Iterator[Candidate]:
    if not case.work:
        return
    for retry in case.facts.retries:
        failed = progress.score(case.facts, case.work, retry.failed)
        fixed = progress.score_of_retry(case.facts, case.work, retry)
        if failed and fixed and fixed.beats(failed):
            counts = [f"{len(score.passing)} targets and broke {score.broken} guards" for score in (fixed, failed)]
            reason = f"From the same files it passed {counts[0]}; the other edit passed {counts[1]}"
            # A fork may mend an edit that its parent, and so perhaps another model, made.
            author = parent if parent and retry.failed.turn <= case.facts.fork_turn else case
            yield Candidate("correction", case, author, reason, matters=True, retry=retry)
        else:
            yield Candidate("correction", case, case, "", "no_clear_winner" if failed and fixed else "not_graded")


def worth_by_point(cases: Iterable[Case]) -> list[HintWorth]:
    """Each fork point that has finished samples of one model on both sides, once for each such model."""
    points = []
    for group in grouped(cases, lambda case: (_state(case), case.facts.model)).values():
        arms, fork = grouped(group, _fork_hint), group[0].facts.parent
        if fork and (without := arms.pop(0, None)):
            for level, hinted in sorted(arms.items()):
                rates = _pass_rate(hinted), _pass_rate(without)
                points.append(_worth(level, group[0].facts.model, 1, len(hinted), len(without), *rates))
                points[-1].episode, points[-1].turn = fork.episode, fork.turn
    return points


def worth_by_level(points: Sequence[HintWorth]) -> list[HintWorth]:
    """Each point counts once, however many samples it has. A hint that saves one model is wasted on another."""
    in_order = sorted(points, key=lambda point: (point.level, point.model or ""))
    return [
        _worth(
            level,
            model,
            len(same),
            sum(point.with_hint for point in same),
            sum(point.without_hint for point in same),
            fmean(point.pass_rate_with for point in same),
            fmean(point.pass_rate_without for point in same),
        )
        for (level, model), same in grouped(in_order, lambda point: (point.level, point.model)).items()
    ]


def _worth(
    level: int, model: str | None, points: int, hinted: int, unhinted: int, rate_with: float, rate_without: float
) -> HintWorth:
    return HintWorth(
        level=level,
        model=model,
        points=points,
        with_hint=hinted,
        without_hint=unhinted,
        pass_rate_with=round(rate_with, 3),
        pass_rate_without=round(rate_without, 3),
        worth=round(rate_with - rate_without, 3),
    )
