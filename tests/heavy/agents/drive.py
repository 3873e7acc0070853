"""Runs in the namespace, where the endpoint and the MCP client must live too: a pickled job in, an answer out."""

import asyncio
import os
import pickle
import socket
import sys
from pathlib import Path

from support.endpoint import Endpoint
from support.repos import cli, command_line


def run_command(arguments, script, provider, model, **endpoint_options):
    with Endpoint(script, model=model, key="made-up-key", **endpoint_options) as endpoint:
        done = cli(*arguments, *endpoint.options(provider))
    return done, endpoint.requests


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
    path.write_bytes(pickle.dumps(asyncio.run(work_over_mcp(**job)) if "calls" in job else run_command(**job)))
