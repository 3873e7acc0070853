"""Milestones and stuck points as tasks: where each starts, what solves it, and which tests decide."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import NamedTuple

from msgspec.structs import replace

from harnessforge.distill.exporters.output import Output
from harnessforge.distill.work import Plans
from harnessforge.records.cards import Card, Split, read_cards
from harnessforge.records.datasets import Manifest, manifest_path, read_manifest
from harnessforge.records.plan import Plan, Proof
from harnessforge.records.trajectory import Trajectory
from harnessforge.signals import redact


class Task(NamedTuple):
    id: str
    chain: str
    milestone: str
    split: Split
    plan: Plan
    proof: Proof
    description: str
    start: str
    solved: str
    """A tree whose source passes."""
    targets: list[str]
    guards: list[str]
    card: Card | None
    """None for a milestone that nobody has run."""
    resumable: bool = True
    """Whether a stuck point's conversation can go on with tool calls, and has turns left."""

    @property
    def stuck_point(self) -> Card | None:
        return self.card if self.card and self.card.kind == "stuck_point" else None


def milestone_tasks(output: Output) -> Iterator[Task]:
    """Every proved milestone, in its chain's order, whether or not it has been run. Counts those left out."""
    manifest, plans = _manifest(output), Plans(output.forge)
    cards = {(card.chain, card.milestone_id): card for card in read_cards(output.forge) if card.kind == "milestone"}
    for complaint in plans.unproved:
        output.warn(complaint)
        output.count("milestones", "train", "not_proved")
    for (chain, milestone), work in plans.works.items():
        split: Split = "held_out" if {chain, work.name} & set(manifest.held_out) else "train"
        if work.name in manifest.excluded:
            output.count("milestones", split, "excluded")
            continue
        yield Task(
            id=f"{chain}__{milestone}",
            chain=chain,
            milestone=milestone,
            split=split,
            plan=replace(work.chain.plan, repo=redact(work.chain.plan.repo)),
            proof=work.proof,
            description=redact(work.milestone.description),
            start=work.proof.start,
            solved=work.proof.end,
            targets=work.proof.targets,
            guards=work.proof.guards,
            card=cards.get((chain, milestone)),
        )


def _manifest(output: Output) -> Manifest:
    settings = output.forge.settings.distill
    if manifest_path(output.forge).exists() or settings.exclude_commits or settings.held_out_repos:
        return read_manifest(output.forge)
    output.warn("`distill` has not been run, so no milestone is held out.")
    return Manifest()


def stuck_tasks(output: Output, milestones: list[Task]) -> Iterator[Task]:
    """The stuck points within these milestones, each graded as its episode was."""
    by_name = {(task.chain, task.milestone): task for task in milestones}
    for card in read_cards(output.forge):
        if card.kind != "stuck_point":
            continue
        task = by_name.get((card.chain, card.milestone_id))
        trajectory = Trajectory(output.forge.trajectories_dir / card.episode)
        info = trajectory.info
        targets = list(filter(set(info.targets).__contains__, task.targets)) if task else []
        if not (task and targets and task.proof.key == info.milestone_key):
            output.count("stuck_points", card.split, "milestone_left_out_or_changed")
            continue
        if any(step.tampered for step in trajectory.steps() if step.turn_id <= card.turn):
            output.count("stuck_points", card.split, "tampered")
            continue
        graded = dict.fromkeys([*task.guards, *task.targets, *info.extra_guards])
        yield task._replace(
            id=card.task_id,
            description=redact(card.description),
            start=info.start_tree,
            solved=info.witness_tree,
            targets=targets,
            guards=list(filterfalse(set(targets).__contains__, graded)),
            card=card,
            resumable=info.seat.protocol == "tools" and card.turn < info.settings["run"]["max_turns"],
        )
