"""`report`, `review` and `compare`."""

from typing import TYPE_CHECKING, Annotated

from typer import Abort, Argument, Option, Typer, prompt

from harnessforge.cli.common import DEFAULT_DIR, Dir
from harnessforge.errors import InputError

if TYPE_CHECKING:
    from harnessforge.records.forge import Forge

commands = Typer()


@commands.command()
def report(
    open_it: Annotated[bool, Option("--open", help="Open the overview in a browser.")] = False,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Write static pages that show plans, episodes and datasets."""
    import webbrowser

    from harnessforge.api import report as api
    from harnessforge.records.forge import Forge

    overview = api.report(Forge(directory))
    print(f"Report: {overview}\nSummary: {overview.with_name('summary.md')}")
    if open_it and not webbrowser.open(overview.resolve().as_uri()):
        print(f"No browser was found. Copy {overview.parent} to a machine that has one, and open index.html.")


@commands.command()
def review(
    episodes: Annotated[list[str] | None, Argument(metavar="[EPISODE]...", help="Default: a sample.")] = None,
    sample: Annotated[int, Option("--sample", metavar="N", help="How many unreviewed episodes to sample.")] = 10,
    chain: Annotated[str | None, Option("--chain", metavar="NAME", help="Sample from this chain.")] = None,
    label: Annotated[str | None, Option("--label", metavar="RUN", help="Sample from this run.")] = None,
    keep: Annotated[bool, Option("--keep", help="Keep the named episodes without asking.")] = False,
    drop: Annotated[bool, Option("--drop", help="Drop the named episodes without asking.")] = False,
    note: Annotated[str, Option("--note", metavar="TEXT", help="The note for --keep or --drop.")] = "",
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Read episodes in the terminal, and keep or drop each with a note."""
    from harnessforge.api import report as api
    from harnessforge.records.forge import Forge

    if (keep or drop or note) and (keep == drop or not episodes):
        raise InputError("To judge without being asked, name the episodes and give either --keep or --drop.")
    forge = Forge(directory)
    named = [api.reviewable(forge, episode).id for episode in episodes or ()]
    if keep or drop:
        judged = [api.review(forge, episode, keep=keep, note=note).keep for episode in named]
    elif waiting := named or api.review_sample(forge, sample, chain=chain, label=label):
        judged = _ask_about(forge, waiting)
    else:
        print("Every finished episode has been reviewed. Name one to judge it again.")
        return
    then = " Run `harnessforge distill` to apply that." if judged else ""
    print(f"Kept {sum(judged)}, dropped {len(judged) - sum(judged)}.{then}")


def _ask_about(forge: "Forge", episodes: list[str]) -> list[bool]:
    """Each judgement is saved as it is made."""
    from rich.console import Console

    from harnessforge.api import report as api
    from harnessforge.records.cards import read_analyses
    from harnessforge.report.terminal import episode_text

    judged, analyses = [], {found.episode: found for found in read_analyses(forge) if found.episode in episodes}
    try:
        for place, episode in enumerate(episodes, 1):
            trajectory, answer = api.reviewable(forge, episode), ""
            while answer not in ("k", "d", "s", "q"):
                Console().print(episode_text(trajectory, analyses.get(episode), full=answer == "f"))
                answer = _choice(f"[{place}/{len(episodes)}] (k)eep, (d)rop, (s)kip, (f)ull text, (q)uit")
            if answer == "q":
                break
            if answer != "s":
                note = prompt("Note", default="", show_default=False)
                judged.append(api.review(forge, episode, keep=answer == "k", note=note).keep)
    except Abort:
        print()
    return judged


def _choice(question: str) -> str:
    while True:
        answer = str(prompt(question)).strip().lower()
        if answer and any(word.startswith(answer) for word in ("keep", "drop", "skip", "full", "quit")):
            return answer[0]


@commands.command()
def compare(
    a: Annotated[str, Argument(metavar="A", help="A run's label, or a model.")],
    b: Annotated[str, Argument(metavar="B", help="The other one.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Compare two runs on the same milestones, with 95% intervals."""
    import msgspec
    from rich.console import Console

    from harnessforge.api import report as api
    from harnessforge.records.forge import Forge
    from harnessforge.report.terminal import comparison_text

    comparison = api.compare(Forge(directory), a, b)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(comparison).decode(), indent=1))
    else:
        Console().print(comparison_text(comparison), soft_wrap=True)
