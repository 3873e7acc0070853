"""Which episodes may be used for what. Every refusal has a reason, which the manifest counts."""

from collections.abc import Sequence
from dataclasses import dataclass

from harnessforge.distill.benchmarks import Exclusions
from harnessforge.distill.facts import Facts
from harnessforge.distill.probing import Finding, findings
from harnessforge.distill.splits import Splits
from harnessforge.distill.study import ANSWER_LEVEL
from harnessforge.distill.work import Plans, Work
from harnessforge.errors import InputError
from harnessforge.records.cards import Contamination, Split
from harnessforge.records.forge import Forge
from harnessforge.records.measures import read_probes
from harnessforge.records.reviews import read_reviews
from harnessforge.settings.distill import DistillSettings, Grade


@dataclass(eq=False, slots=True)
class Case:
    """An episode, with what the rest of the forge says about it."""

    facts: Facts
    work: Work | None
    repo: str
    license: str | None
    split: Split
    contamination: Contamination | None
    suspected: bool
    """Of memory, and not cleared by a review."""
    rl_value: Grade = "medium"
    no_evidence: str | None = None
    """Why it does not even count in measurements."""
    barred: str | None = None
    """Why it may not stand in any row."""


class Admission:
    def __init__(self, forge: Forge, plans: Plans, episodes: Sequence[Facts]) -> None:
        self._settings, self._plans = forge.settings.distill, plans
        _check_filter("run", self._settings.runs, {facts.label for facts in episodes})
        _check_filter("model", self._settings.models, {name for facts in episodes for name in _model_names(facts)})
        self._reviews = read_reviews(forge)
        self._exclusions = Exclusions(forge)
        self.excluded = {work for work in plans.works.values() if self._exclusions.covers(work)}
        self.splits = Splits(plans, {facts.chain for facts in episodes}, self._settings)
        self.probed = findings(read_probes(forge), plans, self._settings)
        self._remembered = {(f.chain, f.milestone_id, f.model): f for f in self.probed if f.suspected}

    def case(self, facts: Facts) -> Case:
        work = self._plans.work(facts.chain, facts.milestone_id, facts.milestone_key)
        chain, review = self._plans.chains.get(facts.chain), self._reviews.get(facts.id)
        contamination = _with_probe(
            facts.contamination, self._remembered.get((facts.chain, facts.milestone_id, facts.model or ""))
        )
        case = Case(
            facts=facts,
            work=work,
            repo=chain.plan.repo if chain else facts.chain,
            license=chain.plan.license if chain else None,
            split=self.splits.of(facts.chain, work),
            contamination=contamination,
            suspected=bool(contamination and contamination.suspected_memory and not (review and review.keep)),
        )
        case.rl_value = grade_of(facts, case.suspected, self._settings)
        case.no_evidence = self._no_evidence(case) or ("review" if review and not review.keep else None)
        case.barred = case.no_evidence or next(iter(self._not_included(facts)), None)
        return case

    def _no_evidence(self, case: Case) -> str | None:
        facts, settings = case.facts, self._settings
        if facts.unreadable:
            return "unreadable"
        if not facts.judged:
            return "unknown_outcome" if facts.status == "unknown" else facts.status or "unfinished"
        if settings.runs and facts.label not in settings.runs:
            return "other_run"
        if settings.models and _model_names(facts).isdisjoint(settings.models):
            return "other_model"
        if case.work in self.excluded or self._exclusions.has_instance(facts.milestone_id):
            return "benchmark"
        # Work that has left the plan cannot be shown to lie outside the exclusion list or the held-out set.
        if facts.origin != "imported" and not case.work and (self._exclusions or self.splits.cuts_through(facts.chain)):
            return "plan_changed"
        return facts.origin if facts.origin in self._not_included(facts) else None

    def _not_included(self, facts: Facts) -> list[str]:
        return [kind for kind in special_kinds(facts, 0) if kind not in self._settings.include]

    def refusal(self, case: Case, hint_level: int, *, positive: bool = True) -> str | None:
        """Why the episode may not give a row by which it had seen `hint_level`. A positive row is one to imitate."""
        settings = self._settings
        if case.barred:
            return case.barred
        if hint_level >= ANSWER_LEVEL and "answer_hints" not in settings.include:
            return "answer_hints"
        if settings.max_hint_level is not None and hint_level > settings.max_hint_level:
            return "other_hint_level"
        if positive and case.suspected and settings.contaminated == "exclude":
            return "suspected_memory"
        return "other_grade" if settings.grades and case.rl_value not in settings.grades else None


def special_kinds(facts: Facts, hint_level: int) -> list[str]:
    """The entries of `include` that a row of this episode needs."""
    kinds = {
        facts.origin: facts.origin not in ("model", "imported"),
        "tampered": facts.tampered,
        "tool_calls": not facts.full_fidelity,
        "answer_hints": hint_level >= ANSWER_LEVEL,
    }
    return [kind for kind, holds in kinds.items() if holds]


def is_quick(facts: Facts, settings: DistillSettings) -> bool:
    return facts.solved and not facts.helps and facts.turns < settings.low_turns


def grade_of(facts: Facts, suspected: bool, settings: DistillSettings) -> Grade:
    if suspected or is_quick(facts, settings):
        return "low"
    recovered = any(segment.resolution != "unresolved" for segment in facts.segments)
    return "high" if facts.solved and (facts.turns >= settings.high_turns or recovered) else "medium"


def _with_probe(own: Contamination | None, finding: Finding | None) -> Contamination | None:
    if not (own and finding):
        return own
    recall = (
        f"With no repository the model recalled {finding.score:.0%} of it, against {finding.control:.0%} on its control"
    )
    return Contamination(score=own.score, suspected_memory=True, evidence=(*own.evidence, recall))


def _model_names(facts: Facts) -> set[str]:
    """With and without its provider."""
    return {facts.model, facts.model.partition("/")[2]} - {""} if facts.model else set()


def _check_filter(what: str, wanted: Sequence[str], present: set[str]) -> None:
    if unknown := [name for name in wanted if name not in present]:
        known = ", ".join(sorted(present - {""})) or "none"
        raise InputError(f"No episode has the {what} {unknown[0]!r}. There are: {known}.")
