"""Offers episodes to an outside agent over MCP, or to a trainer over HTTP."""

import logging
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future

from harnessforge.api.rl.environment import Environment
from harnessforge.api.rl.exchange import TOKEN_VARIABLE
from harnessforge.api.rl.server import EnvironmentServer
from harnessforge.api.run import Ran, load_chains, run
from harnessforge.errors import PausedError
from harnessforge.records.forge import Forge
from harnessforge.report.words import counted
from harnessforge.rollout.devs.mcp_client import INSTRUCTIONS, TASK, McpClientDev
from harnessforge.rollout.devs.mcp_tools import serve_tools
from harnessforge.rollout.tools import tools_for

log = logging.getLogger(__name__)


def serve_mcp(forge: Forge, names: Sequence[str], *, milestones: Sequence[str] = ()) -> Ran:
    """Lets the MCP client on standard input and output work the chains, one episode at a time, until it leaves.

    It is a run like any other, so serving again goes on where the client stopped.
    """
    forge = forge.configured(run={"dev": "mcp", "jobs": 1})
    dev, outcome = McpClientDev(forge.settings.model.name), Future[Ran]()
    load_chains(forge, names, milestones)
    dev.check()

    def work() -> None:
        try:
            outcome.set_result(ran := run(forge, names, milestones=milestones, dev=dev))
            ran.raise_errors()
            dev.close("There are no more milestones. The work is finished.")
        except Exception as error:
            if not outcome.done():
                outcome.set_exception(error)
            dev.close(f"The server has stopped, through no fault of yours: {error}")

    threading.Thread(target=work, daemon=True).start()
    serve_tools((TASK, *tools_for(forge.settings.run.harness)), dev.answer, instructions=INSTRUCTIONS)
    dev.disconnect()
    ran = outcome.result()
    return ran._replace(errors={name: e for name, e in ran.errors.items() if not isinstance(e, PausedError)})


def serve_http(forge: Forge, names: Sequence[str] = ()) -> None:
    """Offers the chains' `Environment` at the address in the settings, until interrupted."""
    settings, token = forge.settings.serve, os.environ.get(TOKEN_VARIABLE, "").strip() or None
    with (
        Environment(forge, names) as environment,
        EnvironmentServer(environment, settings.host, settings.port, token) as server,
    ):
        log.info("Serving %s at %s", counted(len(environment.tasks()), "milestone"), server.url)
        server.serve_forever()
