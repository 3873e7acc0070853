"""Distils recorded episodes, and probes a model's memory."""

import gc
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from harnessforge.distill import probing
from harnessforge.distill.distiller import Distiller
from harnessforge.distill.probing import Finding
from harnessforge.distill.work import Plans, Work, repo_name
from harnessforge.errors import InputError
from harnessforge.jobs import side_by_side
from harnessforge.records.datasets import Manifest
from harnessforge.records.documents import read_yaml
from harnessforge.records.files import digest, read_json, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.measures import Probe, probe_path, read_probes
from harnessforge.records.plan import read_plan, read_proof
from harnessforge.records.screening import Selection

log = logging.getLogger(__name__)


def distill(forge: Forge, *, grade_more: bool = False) -> Manifest:
    """Writes `tasks/` and `datasets/` from every episode in the forge, as `forge.settings.distill` asks.

    Calls no model. Snapshots of new episodes are graded if there is a sandbox; `grade_more` spends another time budget
    on those that earlier runs did not reach.
    """
    if not forge.trajectories_dir.is_dir():
        raise InputError(f"{forge.root} has no episodes. Run `harnessforge run` or `import` first, or check --dir.")
    with forge.lock("distill"), _collecting_seldom():
        return Distiller(forge, _risks(forge)).distill(grade_more=grade_more)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Decoding logs makes millions of objects and no cycles, so the collector would walk all the findings in vain."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _risks(forge: Forge) -> dict[str, str]:
    ratings = read_yaml(forge.selected_repos_path, Selection).repos if forge.selected_repos_path.exists() else []
    return {repo_name(rating.repo): rating.contamination_risk for rating in ratings if rating.contamination_risk}


def probe(forge: Forge, name: str) -> list[Finding]:
    """Asks `forge.settings.model` for each milestone's solution, with no repository, and keeps the answers.

    A milestone that has its answer is not asked again. The next `distill` uses the findings as evidence.
    """
    from harnessforge.models import model_of

    plan = read_plan(forge, name)
    for milestone in plan.milestones:
        read_proof(forge, name, plan, milestone)
    model, plans, saving = model_of(forge), Plans(forge), threading.Lock()
    works = [plans.works[name, milestone.id] for milestone in plan.milestones]
    path = probe_path(forge, name, model.name)
    with forge.lock(f"probe {name}"):
        record = read_json(path, Probe) if path.exists() else Probe(chain=name, model=model.name)
        record.cutoff = forge.settings.distill.model_cutoff or record.cutoff
        recalls = {(recall.milestone_id, recall.key, recall.question): recall for recall in record.recalls}
        keys = {work: (work.milestone.id, work.key, digest(probing.question_for(work))) for work in works}

        def ask(work: Work) -> None:
            recall = probing.ask(model, work)
            log.info("%s probed", work.name)
            with saving:
                recalls[keys[work]] = recall
                record.recalls = [recalls[key] for key in keys.values() if key in recalls]
                write_json(path, record)

        if unasked := [work for work in works if keys[work] not in recalls]:
            model.check()
            side_by_side(ask, unasked, forge.settings.run.jobs)
        write_json(path, record)
    found = probing.findings(read_probes(forge), plans, forge.settings.distill)
    return [finding for finding in found if (finding.chain, finding.model) == (name, model.name)]
