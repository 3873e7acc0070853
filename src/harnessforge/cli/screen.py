"""`screen`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Typer

from harnessforge.cli.common import DEFAULT_DIR, Dir, SandboxKind

if TYPE_CHECKING:
    from harnessforge.records.screening import Rating

commands = Typer()


@commands.command()
def screen(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Git URLs, local repositories, owner/repo or pypi:PACKAGE.")
    ],
    sandbox: SandboxKind = None,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Rate repositories as sources of milestones."""
    from harnessforge.api.screen import screen
    from harnessforge.records.forge import Forge

    forge = Forge(directory, sandbox={"kind": sandbox})
    ratings = screen(forge, sources)
    if rated := [rating for rating in ratings if not rating.error]:
        _show(rated)
        print(f"\nRatings: {forge.selected_repos_path}\nAny of them can be planned: harnessforge plan SOURCE")
    for rating in ratings:
        if rating.error:
            print(f"error: {rating.repo}: {rating.error}", file=sys.stderr)
    if len(rated) < len(ratings):
        raise Exit(1 if rated else 2)


def _show(ratings: "list[Rating]") -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    headings = ("Name", "Verdict", "CI", "Tests", "Commits", "Lines", "Releases", "Locked", "Passing", "A year", "Risk")
    table = Table(*headings, box=None, pad_edge=False)
    for rating in ratings:
        checks = [Text(c.found) if c.passed else Text(f"{c.found} !", "red") for c in rating.checks.values()]
        verdict = "accepted" if rating.accepted else "rejected"
        table.add_row(Text(rating.name), verdict, *checks, f"~{rating.milestones_per_year}", rating.contamination_risk)
    console = Console()
    # A figure that is cut short misleads, so a narrow terminal wraps the rows instead.
    console.width = max(console.width, 200)
    console.print(table)
    for rating in ratings:
        for name, check in rating.checks.items():
            if not check.passed:
                detail = "".join(letter for letter in check.detail if letter.isprintable() or letter == "\n")
                print(f"! {rating.name}, {name}: {detail}")
