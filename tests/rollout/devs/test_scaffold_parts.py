"""What can be shown of the outside scaffolds without installing them. The rest is in tests/heavy/agents."""

import json
import subprocess
import sys

import pytest
from support.chains import shop_forge

from harnessforge.records.episode import Seat
from harnessforge.records.messages import Tool, ToolCall
from harnessforge.rollout.devs.claude_stream import read_events
from harnessforge.rollout.wording import meant

MINI = Seat(dev="mini-swe-agent", wording="mini-swe-agent", tools=(Tool("bash", "", {}),))
MARKER = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


@pytest.mark.parametrize(
    ("command", "tool", "arguments"),
    [
        (f"echo {MARKER}", "submit", {}),
        (f"cd /workspace && echo '{MARKER}'\n", "submit", {}),
        (f"grep -r {MARKER} .", "bash", None),
        (f"rm x; echo {MARKER}", "bash", None),
        ('ask_mentor "Why so?"', "ask_mentor", {"question": "Why so?"}),
        ("ask_mentor What's wrong?", "ask_mentor", {"question": "What's wrong?"}),
    ],
)
def test_only_a_whole_command_stands_for_another_tool(command, tool, arguments):
    call = meant(MINI, ToolCall("1", "bash", json.dumps({"command": command})))
    assert (call.name, call.parsed()) == (tool, {"command": command} if arguments is None else arguments)


def test_a_tool_that_the_scaffold_does_not_offer_is_malformed():
    assert meant(MINI, ToolCall("1", "submit", "{}")).parsed() is None


def streamed(arguments, *, ends=True):
    pieces = [
        {"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 7, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "c", "name": "bash"}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": arguments}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    return [json.dumps({"type": "stream_event", "event": piece}).encode() for piece in pieces[: 6 if ends else 4]]


def test_only_a_reply_that_ends_is_read_from_claude_codes_stream():
    lines = [*streamed('{"command": "rm"}', ends=False), b"noise", *streamed('{"command": "ls"}'), *streamed('{"co')]
    whole, cut = read_events(lines)
    assert (whole.reply.calls[0].parsed(), whole.usage.input, whole.usage.output) == ({"command": "ls"}, 7, 9)
    assert cut.reply.calls[0].arguments == '{"co'


@pytest.mark.parametrize(
    ("package", "extra", "command"),
    [
        ("minisweagent", "mini-swe-agent", ["run", "shop", "--dev", "mini-swe-agent"]),
        ("openharness", "openharness", ["run", "shop", "--dev", "openharness"]),
        ("mcp", "mcp", ["serve", "shop"]),
    ],
)
def test_a_missing_extra_says_how_to_install_it(tmp_path, package, extra, command):
    without = f"import sys; sys.modules[{package!r}] = None; from harnessforge.cli import main; main()"
    arguments = [sys.executable, "-c", without, *command, "--dir", shop_forge(tmp_path).root]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False, stdin=subprocess.DEVNULL)
    assert done.returncode == 2 and f"pip install '.[{extra}]'" in done.stderr
