"""`distill` and `probe`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from harnessforge.cli.common import DEFAULT_DIR, BaseUrl, Dir, Jobs, Model, SandboxKind

if TYPE_CHECKING:
    from harnessforge.records.datasets import Manifest

commands = Typer()
_KINDS = "reference, scripted, replayed, tampered, answer_hints (saw L4 or L5) or tool_calls"


@commands.command()
def distill(
    run: Annotated[
        list[str] | None, Option("--run", "--label", metavar="RUN", help="Only episodes of this run.")
    ] = None,
    model: Annotated[list[str] | None, Option(metavar="M", help="Only episodes of this model.")] = None,
    max_hint_level: Annotated[int | None, Option(metavar="N", help="Only rows that saw no higher hint.")] = None,
    grade: Annotated[list[str] | None, Option(metavar="G", help="Only episodes graded high, medium or low.")] = None,
    include: Annotated[list[str] | None, Option(metavar="KIND", help=f"Let in {_KINDS}.")] = None,
    grading_seconds: Annotated[float | None, Option(metavar="S", help="The time for grading snapshots.")] = None,
    grade_more: Annotated[bool, Option("--grade-more", help="Grade snapshots that earlier runs left.")] = False,
    sandbox: SandboxKind = None,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Make cards, SFT rows and DPO pairs from the recorded episodes. Calls no model."""
    from harnessforge.api.distill import distill
    from harnessforge.records.forge import Forge

    chosen = {"runs": run or None, "models": model or None, "grades": grade or None, "include": include or None}
    limits = {"max_hint_level": max_hint_level, "grading_seconds": grading_seconds}
    forge = Forge(directory, distill=chosen | limits, sandbox={"kind": sandbox})
    print_manifest(distill(forge, grade_more=grade_more), forge.root)


def print_manifest(manifest: "Manifest", root: Path) -> None:
    for what, tally, path in (
        ("Episodes", manifest.episodes, "datasets/episodes.jsonl"),
        ("SFT rows", manifest.sft, "datasets/sft.jsonl"),
        ("Stuck segments", manifest.segments, "datasets/segments.jsonl"),
        ("Dead ends", manifest.dead_ends, "datasets/dead_ends.jsonl"),
        ("DPO pairs", manifest.dpo, "datasets/dpo.jsonl"),
        ("Tasks", manifest.tasks, "tasks"),
    ):
        held_out = f", {tally.held_out} held out" if tally.held_out else ""
        print(f"{what + ':':<16}{tally.kept} of {tally.found} kept{held_out}  {root / path}")
        if tally.dropped:
            print(f"{'':<16}dropped: {', '.join(f'{count} {reason}' for reason, count in tally.dropped.items())}")
    for worth in manifest.hint_worth:
        rates = f"{worth.pass_rate_with:.0%} pass with it, {worth.pass_rate_without:.0%} without"
        whose = f" for {worth.model}" if worth.model else ""
        print(f"Hint L{worth.level}{whose}: {rates} ({worth.with_hint + worth.without_hint} forks)")
    for warning in manifest.warnings:
        print(f"warning: {warning}", file=sys.stderr)


@commands.command()
def probe(
    name: Annotated[str, Argument(metavar="NAME", help="The chain.")],
    model: Model = None,
    base_url: BaseUrl = None,
    cutoff: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The end of the model's training data.")] = None,
    jobs: Jobs = None,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Ask a model about each milestone with no repository, to measure its memory."""
    from harnessforge.api.distill import probe
    from harnessforge.records.forge import Forge

    endpoint = {"name": model, "base_url": base_url}
    found = probe(Forge(directory, model=endpoint, distill={"model_cutoff": cutoff}, run={"jobs": jobs}), name)
    for finding in found:
        score = "too little to remember" if finding.score is None else f"{finding.score:.0%} recalled"
        note = "  control" if finding.is_control else "  suspected memory" if finding.suspected else ""
        print(f"{finding.milestone_id:<8}{score}{note}")
    if found and found[0].control is not None:
        print(f"Control: {found[0].control:.0%} on milestones from after the cutoff.")
    else:
        print("With no control nothing is flagged. Give --cutoff, and probe a chain that has milestones after it.")
