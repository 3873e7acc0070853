"""The `serve` command."""

import signal
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option, Typer

from harnessforge.cli.common import DEFAULT_DIR, Dir, Jobs, Label, MaxTurns, MentorPolicy, SandboxKind
from harnessforge.errors import InputError

commands = Typer()


@commands.command()
def serve(
    names: Annotated[list[str], Argument(metavar="NAME...", help="The chains to offer.")],
    http: Annotated[bool, Option("--http", help="Offer reset and step to a trainer, instead of MCP.")] = False,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="For HTTP. Any but loopback needs a token.")] = None,
    port: Annotated[int | None, Option(metavar="N", help="For HTTP. 0 picks a free one.")] = None,
    reward: Annotated[str | None, Option(metavar="KIND", help="For HTTP: verdict or targets.")] = None,
    hint_cost: Annotated[float | None, Option(metavar="X", help="For HTTP: the reward lost for a hint level.")] = None,
    milestone: Annotated[list[str] | None, Option(metavar="ID", help="For MCP: only this milestone.")] = None,
    model: Annotated[str | None, Option(metavar="M", help="For MCP: the client's model, for the record.")] = None,
    label: Label = None,
    mentor: MentorPolicy = None,
    max_turns: MaxTurns = None,
    sandbox: SandboxKind = None,
    jobs: Jobs = None,
    directory: Dir = DEFAULT_DIR,
) -> None:
    """Offer episodes to an agent (MCP on stdio) or a trainer (HTTP)."""
    from harnessforge.api.serve import serve_http, serve_mcp
    from harnessforge.records.forge import Forge

    served = {"host": host, "port": port, "reward": reward, "hint_cost": hint_cost}
    if (milestone or model) if http else any(value is not None for value in served.values()):
        raise InputError("--host, --port, --reward and --hint-cost go with --http; --milestone and --model without it.")
    forge = Forge(
        directory,
        serve=served,
        model={"name": model, "base_url": ""},  # The model is only named in the record, and never called.
        run={"label": label, "max_turns": max_turns, "jobs": jobs},
        mentor={"policy": mentor},
        sandbox={"kind": sandbox},
    )
    if http:
        # A service manager stops a server with SIGTERM, and open episodes are recorded on the way out.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            serve_http(forge, names)
    else:
        serve_mcp(forge, names, milestones=milestone or ()).raise_errors()
