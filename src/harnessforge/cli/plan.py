"""`plan` and `check`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from harnessforge.cli.common import DEFAULT_DIR, BaseUrl, Dir, Jobs, Model, SandboxKind, clipped

if TYPE_CHECKING:
    from harnessforge.api.plan import Planned
    from harnessforge.records.forge import Forge

commands = Typer()

Source = Annotated[str, Argument(metavar="SOURCE", help="A git URL, a local repository, owner/repo or pypi:PACKAGE.")]
FromRef = Annotated[str | None, Option("--from", metavar="REF", help="Start after this tag or commit.")]
ToRef = Annotated[str | None, Option("--to", metavar="REF", help="End at this tag or commit.")]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="The chain's name. The source's by default.")]
MinLines = Annotated[
    int | None,
    Option("--min-lines", metavar="N", help="The fewest source lines of a milestone. By default, by estimated turns."),
]
MaxLines = Annotated[int | None, Option("--max-lines", metavar="N", help="The most source lines of a milestone.")]
Limit = Annotated[int | None, Option("--limit", metavar="N", help="Prove only the best N milestones.")]
Commits = Annotated[list[str] | None, Option("--commit", metavar="REF", help="Make this commit a milestone.")]
NoBundle = Annotated[bool, Option("--no-bundle", help="One commit or pull request for each milestone.")]
Force = Annotated[bool, Option("--force", help="Plan anew, even over an edited plan or one that has episodes.")]


@commands.command()
def plan(
    source: Source,
    from_ref: FromRef = None,
    to_ref: ToRef = None,
    name: Name = None,
    min_lines: MinLines = None,
    max_lines: MaxLines = None,
    limit: Limit = None,
    commits: Commits = None,
    no_bundle: NoBundle = False,
    force: Force = False,
    model: Model = None,
    base_url: BaseUrl = None,
    sandbox: SandboxKind = None,
    jobs: Jobs = None,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Mine a chain of milestones from a repository's history, and prove each."""
    from harnessforge.api.plan import plan
    from harnessforge.records.forge import Forge

    forge = Forge(
        directory,
        plan={"min_lines": min_lines, "max_lines": max_lines, "bundle": False if no_bundle else None},
        model={"name": model, "base_url": base_url},
        sandbox={"kind": sandbox},
        grading={"jobs": jobs},
    )
    planned = plan(
        forge, source, from_ref=from_ref, to_ref=to_ref, name=name, limit=limit, commits=commits or (), force=force
    )
    show(forge, planned)


@commands.command()
def check(
    name: Annotated[str, Argument(metavar="NAME", help="The plan's name.")],
    sandbox: SandboxKind = None,
    jobs: Jobs = None,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Prove an edited or hand-written plan."""
    from harnessforge.api.plan import check
    from harnessforge.records.forge import Forge

    forge = Forge(directory, sandbox={"kind": sandbox}, grading={"jobs": jobs})
    show(forge, check(forge, name))


def show(forge: "Forge", planned: "Planned") -> None:
    """Prints the chain's milestones, its funnel and the next step."""
    from collections import Counter
    from shlex import quote

    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from harnessforge.report.words import counted

    plan, funnel = planned.plan, planned.plan.funnel
    table = Table("Id", "Kind", "Lines", "Targets", "Import", "Guards", "Feature", box=None, pad_edge=False)
    for milestone in plan.milestones:
        counts: list[object] = ["not proved", "", ""]
        if proof := planned.proofs.get(milestone.id):
            counts = [len(proof.targets) - len(proof.import_targets), len(proof.import_targets), len(proof.guards)]
        title = milestone.feature or milestone.description.strip().partition("\n")[0]
        cells = [milestone.id, milestone.kind or "", milestone.source_lines or "", *counts, clipped(title)]
        table.add_row(*(Text("".join(filter(str.isprintable, str(cell)))) for cell in cells))
    Console().print(table)
    if funnel.commits:
        print(
            f"\n{counted(funnel.commits, 'commit')}, {counted(funnel.candidates, 'candidate')}, "
            f"{funnel.tested} tested, {funnel.graded} graded. "
            f"The milestones cover {funnel.covered_lines} of {funnel.graded_lines} graded source lines."
        )
    if reasons := Counter(rejected.reason for rejected in plan.rejected):
        print(f"Rejected: {', '.join(f'{reason} ({count})' for reason, count in reasons.most_common())}.")
    where = "" if forge.root == DEFAULT_DIR else f" --dir {quote(str(forge.root))}"
    step = f"run {planned.name} --model M" if len(planned.proofs) == len(plan.milestones) else f"check {planned.name}"
    print(f"Plan: {forge.plan_path(planned.name)}\nNext: harnessforge {step}{where}")
