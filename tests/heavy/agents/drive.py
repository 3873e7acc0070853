"""Runs in the namespace, where the endpoint and the MCP client must live too: a pickled job in, an answer out."""

import asyncio
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

from support.endpoint import Endpoint
from support.repos import cli, command_line


def run_command(arguments, script, provider, model, **endpoint_options):
    with Endpoint(script, model=model, key="made-up-key", **endpoint_options) as endpoint:
        done = cli(*arguments, *endpoint.options(provider))
    return done, endpoint.requests


def kill_midway(arguments, reply, kill_at):
    """The number of requests made by the time that Claude Code has ended too."""

    def script(request):
        if request.turn == kill_at:
            for children in Path(f"/proc/{run.pid}/task").glob("*/children"):
                started.extend(os.pidfd_open(int(child)) for child in children.read_text().split())
            run.kill()
            for child in started:
                select.select([child], [], [], 10)
        return reply

    started = []
    with Endpoint(script) as endpoint:
        run = subprocess.Popen(command_line(*arguments, *endpoint.options("anthropic")))
        run.wait()
        left = [child for child in started if not select.select([child], [], [], 30)[0]]
        for child in left:
            signal.pidfd_send_signal(child, signal.SIGKILL)
    assert started and not left, (started, left, len(endpoint.requests))
    return len(endpoint.requests)


async def work_over_mcp(arguments, calls):
    from mcp import ClientSession, StdioServerParameters
    from mcp.client.stdio import stdio_client

    program, *rest = command_line(*arguments)
    server = StdioServerParameters(command=program, args=rest, env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = [tool.name for tool in (await session.list_tools()).tools]
        return tools, [(await session.call_tool(name, given)).content[0].text for name, given in calls]


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    path = Path(sys.argv[1])
    job = pickle.loads(path.read_bytes())
    if "calls" in job:
        answer = asyncio.run(work_over_mcp(**job))
    else:
        answer = kill_midway(**job) if "kill_at" in job else run_command(**job)
    path.write_bytes(pickle.dumps(answer))
