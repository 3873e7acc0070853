"""Stage 1: mining a chain of milestones, and proving a plan that a person has written or edited."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from harnessforge.ecosystems import detect_ecosystem, ecosystem_for
from harnessforge.errors import InputError
from harnessforge.grading import Grader
from harnessforge.planning.checking import check_plan
from harnessforge.planning.files import ChainFiles
from harnessforge.planning.planner import Planner
from harnessforge.planning.publishing import publish, refuse_to_overwrite
from harnessforge.planning.scope import Scope, resolve_scope, version_of
from harnessforge.planning.sources import Source, open_source, source_of_plan
from harnessforge.planning.sources.licence import detect_licence
from harnessforge.planning.writing import Writer
from harnessforge.records.documents import fault_in
from harnessforge.records.files import digest
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Plan, Proof, read_plan, read_proof

log = logging.getLogger(__name__)


class Planned(NamedTuple):
    name: str
    plan: Plan
    proofs: dict[str, Proof]
    """By milestone id. A milestone that was edited after its proof has none, until `check`."""


def plan(
    forge: Forge,
    source: str,
    *,
    from_ref: str | None = None,
    to_ref: str | None = None,
    name: str | None = None,
    limit: int | None = None,
    commits: Sequence[str] = (),
    force: bool = False,
) -> Planned:
    """Mines the history of `source` after `from_ref` and up to `to_ref`, and writes the proved chain as a plan.

    `limit` keeps the best so many milestones. Each of `commits` becomes a milestone whatever its size; others join
    them only up to `limit`. The same call again resumes, or returns the plan that is there. Without `force`, a plan
    is never replaced if the user has edited it, or if recorded episodes would lose their milestone.
    """
    if limit is not None and limit < 1:
        raise InputError(f"--limit is {limit}. Give 1 or more.")
    opened = open_source(forge, source, name, from_ref=from_ref, to_ref=to_ref, commits=commits)
    scope = resolve_scope(opened, from_ref, to_ref, commits, limit)
    settings = forge.settings
    request = digest(scope, settings.plan, settings.environment, settings.model.name, settings.github)
    with forge.lock(f"plan {opened.name}"):
        files = ChainFiles(forge, opened.name)
        if not force and files.ledger.request == request and not _worth_another_try(files):
            log.info("%s is already planned. Add --force to plan it anew.", opened.name)
        else:
            if not force:
                refuse_to_overwrite(files)
            _mine(files, opened, scope, request, force)
        return _planned(forge, opened.name)


def check(forge: Forge, name: str) -> Planned:
    """Proves the new and edited milestones of a plan, and writes their hints and the Dockerfile.

    If the forge directory has no history for the plan yet, its `repo` is fetched. An error names the line and field.
    """
    plan, path = read_plan(forge, name), forge.plan_path(name)
    if not plan.milestones:
        raise fault_in(path, "milestones", "there are none. Add one with an id, a description and a verify_commit.")
    with forge.lock(f"plan {name}"):
        try:
            source = source_of_plan(forge, name, plan)
        except InputError as error:
            raise fault_in(path, "repo", str(error)) from None
        try:
            ecosystem = ecosystem_for(plan.language)
        except InputError as error:
            raise fault_in(path, "language", str(error)) from None
        grader = Grader.for_chain(forge, name, ecosystem.language)
        # The description is the user's, so no model is asked to write one.
        writer = Writer(forge.configured(model={"name": ""}), source.store, ecosystem, source.github)
        check_plan(ChainFiles(forge, name), plan, grader, writer)
        return _planned(forge, name)


def _mine(files: ChainFiles, source: Source, scope: Scope, request: str, force: bool) -> None:
    forge, store = files.forge, source.store
    if forge.settings.model.name:
        from harnessforge.models import model_of

        model_of(forge).check()
    ecosystem = detect_ecosystem(store, scope.last)
    grader = Grader.for_chain(forge, source.name, ecosystem.language)
    mined = Planner(grader, Writer(forge, store, ecosystem, source.github), forge.settings, scope).mine()
    commands = {ecosystem.test_command(proved.proof.environment) for proved in mined.chain}
    heading = Plan(
        repo=source.repo,
        language=ecosystem.language,
        license=detect_licence(store, scope.last),
        base_version=version_of(source, scope.first or mined.base),
        target_version=version_of(source, scope.last),
        bundled=forge.settings.plan.bundle,
        environment=replace(
            forge.settings.environment,
            dockerfile=forge.dockerfile_path(source.name).relative_to(forge.root).as_posix(),
            test_cmd=forge.settings.environment.test_cmd or (commands.pop() if len(commands) == 1 else None),
        ),
        funnel=mined.funnel,
        milestones=[],
        rejected=mined.rejections.records(),
    )
    publish(files, ecosystem, heading, mined.chain, force=force)
    files.ledger.request, files.ledger.incomplete = request, mined.rejections.may_pass
    files.save()
    if files.ledger.incomplete:
        log.warning("Some candidates could not be built or timed out: see `rejected`. The same command retries them.")


def _worth_another_try(files: ChainFiles) -> bool:
    """Whether the plan is gone, lacks a proof, or lost candidates to what may have been a passing fault."""
    path = files.forge.plan_path(files.name)
    if not path.exists() or files.is_users(path):
        return not path.exists()
    planned = _planned(files.forge, files.name)
    return len(planned.proofs) < len(planned.plan.milestones) or (files.ledger.incomplete and not files.recorded())


def _planned(forge: Forge, name: str) -> Planned:
    plan, proofs = read_plan(forge, name), {}
    for milestone in plan.milestones:
        with suppress(InputError):
            proofs[milestone.id] = read_proof(forge, name, plan, milestone)
    return Planned(name, plan, proofs)
