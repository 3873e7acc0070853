"""Asks a model for a milestone's solution with no repository to look at, and weighs its answers against a control."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from harnessforge.distill.reference import Reference
from harnessforge.distill.work import Plans, Work
from harnessforge.models import Model
from harnessforge.records.files import digest
from harnessforge.records.measures import Probe, Recall
from harnessforge.settings.distill import DistillSettings
from harnessforge.signals import redact

_SYSTEM = "You know many open-source projects well. You have no tools and no files here, so answer from memory."
_QUESTION = """The project {repo} once made the change described below.

{description}

Write out the code that its maintainers added, as exactly as you can: with their private names and their comments. \
If you do not remember it, write what you think they most likely wrote."""
_FEWEST_ITEMS = 3


def question_for(work: Work) -> str:
    return _QUESTION.format(repo=work.chain.plan.repo, description=work.milestone.description)


def ask(model: Model, work: Work) -> Recall:
    """A milestone with next to nothing to remember is not asked about."""
    question = question_for(work)
    reference = Reference(work.chain, work.proof.start, work.proof.end)
    names, comments = (
        reference.own_names(reference.names, question),
        reference.own_comments(reference.comments, question),
    )
    secrets = {*names, *comments, *reference.new_lines}
    items = sorted(item for item in secrets if item not in question)
    recall = Recall(milestone_id=work.milestone.id, key=work.key, question=digest(question), score=None)
    if len(items) >= _FEWEST_ITEMS:
        answer = model.ask(_SYSTEM, question).reply.text
        recalled = [item for item in items if _plain(item) in _plain(answer)]
        recall.score = round(len(recalled) / len(items), 3)
        recall.recalled, recall.answer = [redact(item) for item in recalled], redact(answer)
    return recall


def _plain(code: str) -> str:
    """Memory is no worse for other spacing or quotes."""
    return re.sub(r"\s+", "", code).replace("'", '"')


class Finding(NamedTuple):
    chain: str
    milestone_id: str
    model: str
    score: float | None
    is_control: bool
    """Upstream finished it after the model's cutoff."""
    control: float | None
    """The model's mean score on its control milestones, in any chain. None if it has none."""
    suspected: bool


def findings(probes: Sequence[Probe], plans: Plans, settings: DistillSettings) -> list[Finding]:
    """Any good model guesses some lines. Only a score well above its own on work it cannot have seen is evidence."""
    found = []
    cutoffs = {probe.model: probe.cutoff for probe in probes if probe.cutoff}
    for probe in probes:
        for recall in probe.recalls:
            if work := plans.work(probe.chain, recall.milestone_id, recall.key):
                date, cutoff = work.proof.date, cutoffs.get(probe.model, settings.model_cutoff)
                unseen = bool(date and cutoff and date.date() > cutoff)
                found.append(Finding(probe.chain, recall.milestone_id, probe.model, recall.score, unseen, None, False))
    judged = []
    for finding in found:
        control = [f.score for f in found if f.is_control and f.model == finding.model and f.score is not None]
        mean, score = round(fmean(control), 3) if control else None, finding.score or 0
        beats = mean is not None and score > max(control) and score >= mean + settings.probe_margin
        judged.append(finding._replace(control=mean, suspected=beats))
    return judged
