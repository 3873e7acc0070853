"""`demo` and `forge`."""

from pathlib import Path
from typing import TYPE_CHECKING

from typer import Typer

from harnessforge.cli.common import (
    DEFAULT_DIR,
    BaseUrl,
    DevName,
    Dir,
    Jobs,
    Label,
    MaxCost,
    MaxTurns,
    MentorPolicy,
    Model,
    Replies,
    Rollouts,
    SandboxKind,
    clipped,
)
from harnessforge.cli.plan import Commits, FromRef, Limit, MaxLines, MinLines, Name, NoBundle, Source, ToRef

if TYPE_CHECKING:
    from harnessforge.api.pipeline import Forged
    from harnessforge.records.forge import Forge

commands = Typer()
DEMO_DIR = Path("forge-demo")


@commands.command()
def demo(sandbox: SandboxKind = None, directory: Dir = DEMO_DIR) -> None:
    """Run the whole pipeline on a real library, with no API key."""
    from harnessforge.api import pipeline
    from harnessforge.cli.live import watching
    from harnessforge.records.forge import Forge

    forge = Forge(directory, sandbox={"kind": sandbox})
    with watching(plain=True) as watcher:
        forged = pipeline.demo(forge, watcher=watcher)
    _print_made(forge, forged)
    print(
        "\nNo model was called: the Dev's replies were replayed from a file in the package. Episodes marked\n"
        "`scripted` were written to show a case, and `replayed` ones hold a model's replies.\n"
        "The commands, hints and grading really ran. Do not train on them.\n\n"
        "The same with your own model and repository:\n"
        "  harnessforge forge OWNER/REPO --from TAG --model openai/NAME --base-url URL"
    )


@commands.command("forge")
def forge_command(
    source: Source,
    model: Model = None,
    base_url: BaseUrl = None,
    from_ref: FromRef = None,
    to_ref: ToRef = None,
    name: Name = None,
    min_lines: MinLines = None,
    max_lines: MaxLines = None,
    limit: Limit = None,
    commits: Commits = None,
    no_bundle: NoBundle = False,
    dev: DevName = None,
    replies: Replies = None,
    rollouts: Rollouts = None,
    max_turns: MaxTurns = None,
    max_cost: MaxCost = None,
    mentor: MentorPolicy = None,
    label: Label = None,
    sandbox: SandboxKind = None,
    jobs: Jobs = None,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Plan, run, fork, distil and report in one go."""
    from harnessforge.api.pipeline import forge_data
    from harnessforge.cli.live import person_for, watching
    from harnessforge.records.forge import Forge

    forge = Forge(
        directory,
        plan={"min_lines": min_lines, "max_lines": max_lines, "bundle": False if no_bundle else None},
        model={"name": model, "base_url": base_url},
        run={
            "dev": dev,
            "replies": replies,
            "label": label,
            "rollouts": rollouts,
            "max_turns": max_turns,
            "max_cost": max_cost,
            "jobs": jobs,
        },
        mentor={"policy": mentor},
        sandbox={"kind": sandbox},
    )
    person = person_for(forge)
    with watching(plain=bool(person)) as watcher:
        forged = forge_data(
            forge,
            source,
            from_ref=from_ref,
            to_ref=to_ref,
            name=name,
            limit=limit,
            commits=commits or (),
            watcher=watcher,
            person=person,
        )
    _print_made(forge, forged)
    forged.ran.raise_errors()
    forged.forks.raise_errors()


def _print_made(forge: "Forge", forged: "Forged") -> None:
    from harnessforge.cli.words import outcome
    from harnessforge.records.trajectory import Trajectory
    from harnessforge.report.words import counted

    print()
    for episode, result in (forged.ran.results | forged.forks.results).items():
        info = Trajectory(forge.trajectories_dir / episode).info
        notes = [outcome(result.status, result.total_turns, result.max_hint_level)]
        if fork := info.parent:
            notes.append(f"from turn {fork.turn} {'with' if fork.hint_level else 'without'} the hint")
        elif info.carried.forced:
            notes.append(f"after the force-advance of {info.carried.forced}")
        origin = "" if info.seat.origin == "model" else f" [{info.seat.origin}]"
        heading = f"{info.milestone_id}, forked" if info.parent else f"{info.milestone_id}  {clipped(info.feature)}"
        print(f"{heading}\n    {'; '.join(notes)}{origin}")
    manifest, datasets = forged.manifest, forge.datasets_dir
    made = [
        (counted(len(forged.planned.plan.milestones), "milestone"), forge.plan_path(forged.planned.name)),
        (counted(len(forged.ran.results) + len(forged.forks.results), "episode"), forge.trajectories_dir),
        (counted(manifest.tasks.kept + manifest.tasks.held_out, "task card"), forge.tasks_dir),
        (counted(manifest.sft.kept, "SFT row"), datasets / "sft.jsonl"),
        (counted(manifest.segments.kept, "stuck segment"), datasets / "segments.jsonl"),
        (counted(manifest.dpo.kept, "DPO pair"), datasets / "dpo.jsonl"),
        ("what was dropped", datasets / "manifest.json"),
        ("the report", forged.report),
    ]
    print("\nMade:")
    for what, where in made:
        print(f"  {what:20}{where}")
