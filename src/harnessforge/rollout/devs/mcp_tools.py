"""Offers tools over the Model Context Protocol, on a pair of text streams."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TextIO

from harnessforge.records.messages import Json, Tool, ToolCall
from harnessforge.rollout.extras import load_extra
from harnessforge.rollout.wording import MCP_SERVER

Answer = Callable[[ToolCall], Future[str]]
"""Is given each call in the order of arrival, and must not block. The id is empty unless the client tells it."""


def mcp_part(module: str) -> Any:
    return load_extra(f"mcp.{module}", "mcp")


def serve_tools(
    tools: Sequence[Tool], answer: Answer, streams: Sequence[TextIO] = (), instructions: str | None = None
) -> None:
    """Serves until the client closes its side. `streams` are input and output; by default the process's own."""
    import anyio

    types, server = mcp_part("types"), mcp_part("server.lowlevel").Server(MCP_SERVER, instructions=instructions)

    async def list_tools() -> list[object]:
        return [types.Tool(name=t.name, description=t.description, inputSchema=t.parameters) for t in tools]

    async def call_tool(name: str, arguments: Json) -> list[object]:
        call_id = getattr(server.request_context.meta, "claudecode/toolUseId", "")
        future = answer(ToolCall(call_id, name, json.dumps(arguments, ensure_ascii=False)))
        # A call that the client cancels is still carried out and recorded.
        return [types.TextContent(type="text", text=await asyncio.shield(asyncio.wrap_future(future)))]

    async def run() -> None:
        async with mcp_part("server.stdio").stdio_server(*map(anyio.wrap_file, streams)) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    server.list_tools()(list_tools)
    # The Episode checks the arguments, and records a malformed call.
    server.call_tool(validate_input=False)(call_tool)
    logging.getLogger().addFilter(_is_news)
    asyncio.run(run())


def _is_news(record: logging.LogRecord) -> bool:
    """Clients try a newer handshake first. The library refuses it rightly, but logs a hundred lines."""
    return "server/discover" not in record.getMessage()
