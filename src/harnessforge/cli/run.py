"""The commands of Stage 2."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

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
)

if TYPE_CHECKING:
    from harnessforge.api.run import Ran
    from harnessforge.rollout.estimate import Estimate

commands = Typer()
Ray = Annotated[str | None, Option("--ray", metavar="ADDRESS", help="Run the jobs on this Ray cluster.")]


@commands.command()
def run(
    names: Annotated[list[str], Argument(metavar="NAME...", help="The chains to run.")],
    model: Model = None,
    base_url: BaseUrl = None,
    dev: DevName = None,
    replies: Replies = None,
    milestone: Annotated[
        list[str] | None, Option(metavar="ID", help="Run this one alone, from its planned start.")
    ] = None,
    rollouts: Rollouts = None,
    max_turns: MaxTurns = None,
    max_cost: MaxCost = None,
    command_timeout: Annotated[float | None, Option(metavar="S", help="Seconds for one command.")] = None,
    mentor: MentorPolicy = None,
    mentor_model: Annotated[str | None, Option(metavar="M", help="Writes guidance after L4.")] = None,
    harness: Annotated[str | None, Option(metavar="LEVEL", help="v0 (default), v1, v2 or v3.")] = None,
    sandbox: SandboxKind = None,
    jobs: Jobs = None,
    ray: Ray = None,
    label: Label = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only estimate turns and cost.")] = False,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Have a Dev build a chain's milestones, one after another."""
    from harnessforge.api import run as api
    from harnessforge.cli.live import person_for, watching
    from harnessforge.records.forge import Forge

    forge = Forge(
        directory,
        model={"name": model, "base_url": base_url},
        run={
            "dev": dev,
            "replies": replies,
            "label": label,
            "rollouts": rollouts,
            "max_turns": max_turns,
            "max_cost": max_cost,
            "command_timeout": command_timeout,
            "harness": harness,
            "jobs": jobs,
        },
        mentor={"policy": mentor, "model": mentor_model},
        sandbox={"kind": sandbox},
    )
    if dry_run:
        for estimate in api.estimate(forge, names, milestones=milestone or ()):
            _print_estimate(estimate)
        return
    person = person_for(forge)
    with watching(plain=bool(person)) as watcher:
        ran = api.run(forge, names, milestones=milestone or (), watcher=watcher, person=person, ray=ray)
    print_run(ran, "episode")
    ran.raise_errors()


@commands.command()
def fork(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Only these chains.")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    dev: Annotated[str | None, Option(metavar="DEV", help="Whose episodes to fork (default: builtin).")] = None,
    milestone: Annotated[list[str] | None, Option(metavar="ID", help="Only this milestone's episodes.")] = None,
    label: Annotated[str | None, Option(metavar="RUN", help="Only this run's episodes.")] = None,
    samples: Annotated[int | None, Option(metavar="N", help="Continuations on each side.")] = None,
    max_cost: MaxCost = None,
    sandbox: SandboxKind = None,
    jobs: Jobs = None,
    ray: Ray = None,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Branch recorded episodes at their stuck points, with and without the next hint."""
    from harnessforge.api import run as api
    from harnessforge.cli.live import watching
    from harnessforge.records.forge import Forge

    forge = Forge(
        directory,
        model={"name": model, "base_url": base_url},
        run={"dev": dev, "label": label, "max_cost": max_cost, "jobs": jobs},
        fork={"samples": samples},
        sandbox={"kind": sandbox},
    )
    with watching() as watcher:
        ran = api.fork(forge, names or (), milestones=milestone or (), watcher=watcher, ray=ray)
    if ran.results or ran.errors:
        print_run(ran, "fork")
    else:
        who = forge.settings.run.dev
        print(
            f"Nothing to fork: no finished episode of the {who} Dev, on the plan as it is now, has a stuck point, "
            "a hint or a failed submission with turns to spare and a hint to give. Under --mentor off there is none."
        )
    ran.raise_errors()


@commands.command()
def regrade(
    name: Annotated[str, Argument(metavar="NAME")], sandbox: SandboxKind = None, directory: Dir = DEFAULT_DIR
) -> None:
    """Grade a chain's episodes again, after its tests have changed."""
    from harnessforge.api import run as api
    from harnessforge.records.forge import Forge
    from harnessforge.report.words import counted

    outcomes = api.regrade(Forge(directory, sandbox={"kind": sandbox}), name)
    for episode, before, after in outcomes:
        if after is None:
            print(f"{episode}: left as it is, since it was run on other commits than the plan now has")
        elif after != before:
            print(f"{episode}: {before} -> {after}")
    graded = [one for one in outcomes if one.after]
    print(f"{counted(len(graded), 'episode')} graded again, {sum(one.after != one.before for one in graded)} changed.")


@commands.command()
def shell(
    episode: Annotated[str, Argument(metavar="EPISODE", help="NAME/MILESTONE/EPISODE, as `status` lists it.")],
    turn: Annotated[int | None, Option(metavar="N", help="The files after this turn; 0 is the start.")] = None,
    sandbox: SandboxKind = None,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Open a sandbox at any turn of an episode."""
    from harnessforge.api import run as api
    from harnessforge.records.forge import Forge

    raise Exit(api.shell(Forge(directory, sandbox={"kind": sandbox}), episode, turn))


@commands.command()
def status(
    as_json: Annotated[bool, Option("--json", help="Print every episode, as JSON.")] = False,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Show where each chain stands."""
    import msgspec

    from harnessforge.api import status as api
    from harnessforge.cli.words import cost, outcome
    from harnessforge.records.forge import Forge
    from harnessforge.report.words import counted

    chains = api.status(Forge(directory))
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(chains), indent=1).decode())
        return
    if not chains:
        print(f"{directory} holds no chain. Run `harnessforge plan SOURCE`, or `harnessforge demo`.")
    for chain in chains:
        what = counted(len(chain.milestones), "milestone") if chain.milestones else "no plan"
        print(f"{chain.name}: {what}, {counted(len(chain.episodes), 'episode')}, cost {cost(chain.usage)}")
        width = max((len(episode.id) for episode in chain.episodes), default=0)
        for episode in chain.episodes if chain.milestones else ():
            why = f": {episode.reason.splitlines()[0]}" if episode.status == "error" and episode.reason else ""
            print(
                f"  {episode.id:{width}}  {outcome(episode.status, episode.total_turns, episode.max_hint_level)}{why}"
            )


def print_run(ran: "Ran", noun: str) -> None:
    from harnessforge.cli.words import cost
    from harnessforge.records.trajectory import total_usage
    from harnessforge.report.words import counted

    if ran.results:
        tally = Counter(result.status.replace("_", " ") for result in ran.results.values())
        spent = total_usage(result.usage for result in ran.results.values())
        counts = ", ".join(f"{count} {word}" for word, count in tally.most_common())
        run_name = f" of the run {ran.label}" if ran.label else ""
        print(f"{counted(len(ran.results), noun)}{run_name}: {counts}. Cost: {cost(spent)}.")


def _print_estimate(estimate: "Estimate") -> None:
    from harnessforge.cli.words import cost
    from harnessforge.report.words import counted

    usage = estimate.usage
    uncached = "" if estimate.cost_uncached is None else f" (${estimate.cost_uncached:.2f} with no prompt cache)"
    print(
        f"{estimate.chain}: {counted(estimate.episodes, 'episode')}, about {estimate.turns:,} turns, "
        f"{usage.input:,} input and {usage.output:,} output tokens, cost {cost(usage)}{uncached}"
    )
