"""A turn through `serve` and through the Environment in this process, on the small tree, at two sizes.

The time is the caller's, for each turn of each episode, with the starts and without the last grading.
"""

import json
import subprocess
import time
from contextlib import contextmanager

from measure import Row, duration, megabytes
from support.chains import reply
from support.engine import TOOLS
from support.repos import command_line
from trees import chain_on

from harnessforge.api.rl.environment import Environment
from harnessforge.api.rl.remote import RemoteEnvironment
from harnessforge.records.messages import Message

TURNS, EPISODES = 20, 8


def batched(bench, environment, scale):
    began = time.perf_counter()
    episodes = [seen.episode for seen in environment.reset(["shop/M1"] * EPISODES * scale)]
    for turn in range(TURNS):
        action = Message(role="assistant", calls=reply(bench.command(turn), turn).calls).as_openai()
        answers = environment.step(dict.fromkeys(episodes, action))
        assert all(seen.valid and not seen.error for seen in answers)
    return (time.perf_counter() - began) / len(episodes) / TURNS


@contextmanager
def server(line, **pipes):
    with subprocess.Popen(line, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def in_process(bench, scale):
    with Environment(bench.forge) as environment:
        return batched(bench, environment, scale), None


def over_http(bench, scale):
    line = command_line("serve", "shop", "--http", "--port", 0, "--dir", bench.forge.root)
    with server(line, stderr=subprocess.PIPE) as process:
        return batched(bench, RemoteEnvironment(process.stderr.readline().split()[-1]), scale), megabytes(process.pid)


def over_mcp(bench, scale):
    line = command_line("serve", "shop", "--label", f"mcp{scale}", "--max-turns", 1000, "--dir", bench.forge.root)
    with server(
        [TOOLS / "agents/venv/bin/python", *line[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:

        def send(method, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"] if "id" in fields else None

        client = {"name": "benchmark", "version": "1"}
        send("initialize", id=-2, params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        send("notifications/initialized")
        send("tools/call", id=-1, params={"name": "task", "arguments": {}})
        began = time.perf_counter()
        for turn in range(TURNS * scale):
            call = {"name": "bash", "arguments": {"command": bench.command(turn)}}
            assert not send("tools/call", id=turn, params=call).get("isError")
        return (time.perf_counter() - began) / TURNS / scale, megabytes(process.pid)


def rows(options, folder):
    bench, scale = chain_on(options.small, folder), options.scale
    ways = {
        f"`Environment`, {scale} x {EPISODES} episodes": in_process,
        f"`serve --http`, {scale} x {EPISODES} episodes": over_http,
        f"`serve` over MCP, {scale} x {TURNS} turns": over_mcp,
    }
    in_process(bench, scale)  # Every way then finds used workspaces.
    for work, way in ways.items():
        usual, large = way(bench, 1), way(bench, scale)
        ours, beside = (
            f"{duration(turn)} a turn" + (f", {peak:.0f} MB" if peak else "") for turn, peak in (large, usual)
        )
        yield Row(work, ours, beside, f"{scale * large[0] / usual[0]:.1f}x time")
