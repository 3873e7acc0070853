"""What the manifest says of the forge as a whole: each repository, the go/no-go criteria, and warnings."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from harnessforge.distill.admission import Case
from harnessforge.distill.benchmarks import benchmarks_of
from harnessforge.distill.probing import Finding
from harnessforge.distill.work import repo_name
from harnessforge.records.cards import Card
from harnessforge.records.datasets import Criterion, Manifest, RepoSummary
from harnessforge.report.rows import grouped

_MILESTONES, _USEFUL_TASKS = 3, 5
_CONTAMINATION_GAP = 0.1


def repos(cases: Sequence[Case], cards: Sequence[Card], risks: Mapping[str, str]) -> Iterator[RepoSummary]:
    for chain, own in grouped(cases, lambda case: case.facts.chain).items():
        attempts = [case for case in own if not (case.no_evidence or case.facts.fork_turn)]
        scored = [(case.contamination.score, case.suspected) for case in attempts if case.contamination]
        tasks = [card for card in cards if card.chain == chain]
        yield RepoSummary(
            chain=chain,
            repo=own[0].repo,
            episodes=len(scored),
            suspected=sum(suspected for _, suspected in scored),
            suspected_share=round(fmean(suspected for _, suspected in scored), 3) if scored else None,
            mean_contamination=round(fmean(score for score, _ in scored), 3) if scored else None,
            risk=risks.get(repo_name(own[0].repo)),
            benchmarks=benchmarks_of(own[0].repo),
            tasks=len(tasks),
            useful_tasks=sum(card.useful for card in tasks),
        )


def go_no_go(cases: Sequence[Case], cards: Sequence[Card], summaries: Sequence[RepoSummary]) -> list[Criterion]:
    milestones = sum(card.kind == "milestone" and card.difficulty.episodes > 0 for card in cards)
    useful = sum(card.useful for card in cards)
    rate = useful * _MILESTONES / max(1, milestones)
    attempts = [case.facts for case in cases if case.work and not (case.no_evidence or case.facts.fork_turn)]
    hinted = {(facts.chain, facts.milestone_id) for facts in attempts if facts.hint_level}
    staged = sum(facts.origin != "model" for facts in attempts)
    caveat = f" {staged} of the {len(attempts)} episodes are not a model's live work." if staged else ""
    return [
        Criterion(
            text=f"Three milestones give at least {_USEFUL_TASKS} useful tasks",
            met=rate >= _USEFUL_TASKS if milestones >= _MILESTONES else None,
            detail=f"{useful} useful tasks from {milestones} milestones: {rate:.1f} for every three.{caveat}",
        ),
        Criterion(
            text="At least one milestone needed L1 or more",
            met=bool(hinted) if attempts else None,
            detail=f"{len(hinted)} of {milestones} milestones got a hint.{caveat}",
        ),
        Criterion(
            text="The exports load in verl and ms-swift",
            met=None,
            detail="`distill` cannot tell. Run the commands that `export verl` and `export swift` print.",
        ),
        _risks_differ(summaries),
    ]


def _risks_differ(summaries: Sequence[RepoSummary]) -> Criterion:
    text = "High- and low-risk repositories differ in contamination"
    high, low = ([repo for repo in summaries if repo.risk == risk and repo.episodes] for risk in ("high", "low"))
    if not (high and low):
        return Criterion(
            text=text, met=None, detail="Run one repository that `screen` rates high, and one it rates low."
        )
    shares = [fmean(repo.suspected_share or 0 for repo in side) for side in (high, low)]
    scores = [fmean(repo.mean_contamination or 0 for repo in side) for side in (high, low)]
    return Criterion(
        text=text,
        met=max(shares[0] - shares[1], scores[0] - scores[1]) >= _CONTAMINATION_GAP,
        detail=f"Suspected: {shares[0]:.0%} against {shares[1]:.0%}. "
        f"Mean score: {scores[0]:.2f} against {scores[1]:.2f}.",
    )


def warnings(manifest: Manifest, cases: Sequence[Case], probed: Sequence[Finding]) -> Iterator[str]:
    for repo in manifest.repos:
        if (repo.suspected_share or 0) > 0.5:
            yield f"{repo.suspected_share:.0%} of the episodes of {repo.chain} look remembered. Choose another source."
    if shared := [repo.chain for repo in manifest.repos if repo.benchmarks]:
        yield (
            f"SWE-bench also uses {', '.join(shared)}. Before you report a score on it, hold those out, "
            "or list its instances in `exclude_commits`."
        )
    if staged := {origin: count for origin, count in manifest.origins.items() if origin not in ("model", "imported")}:
        yield f"{sum(staged.values())} rows are {' or '.join(staged)}, not a model's live work. Their `origin` says so."
    yield from (f"{case.facts.id} is left out: {case.facts.unreadable}" for case in cases if case.facts.unreadable)
    if moved := sum(case.facts.judged and case.facts.origin != "imported" and not case.work for case in cases):
        yield f"{moved} episodes were run on milestones that no proved plan now holds. They have no card."
    if ungraded := manifest.snapshots.dropped.get("not_graded"):
        yield f"{ungraded} snapshots are not graded, so curves have gaps. `distill --grade-more` goes on with them."
    for model in sorted({finding.model for finding in probed if finding.control is None}):
        yield f"The probe of {model} has no control, and flags nothing. Set `model_cutoff`, and probe later milestones."
