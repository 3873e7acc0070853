"""How an outside scaffold spells calls and words results.

It follows from the seat alone, so a resume, a fork and a replay read an episode as its scaffold did.
"""

import os
import re
import shlex
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any

import msgspec

from harnessforge.records.conversation import tool_result
from harnessforge.records.episode import Seat
from harnessforge.records.messages import Json, ToolCall
from harnessforge.records.steps import Step
from harnessforge.rollout.extras import load_extra

MCP_SERVER = "harnessforge"
CLAUDE_PREFIX = f"mcp__{MCP_SERVER}__"

_MINI_SUBMIT = re.compile(r"""(cd [\w/.-]+ *&& *)?echo +(["']?)COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\2""")
_MINI_COMMANDS = {"ask_mentor": "question", "plan": "steps"}


def meant(seat: Seat, call: ToolCall | None) -> ToolCall | None:
    """The call to one of the Episode's tools that `call` stands for."""
    if call is None or seat.wording == "ours":
        return call
    if all(call.name != tool.name for tool in seat.tools):
        # The scaffold refuses it, even if the Episode has a tool of that name.
        return ToolCall(call.id, call.name, "{")
    if seat.wording == "claude-code":
        return ToolCall(call.id, call.name.removeprefix(CLAUDE_PREFIX), call.arguments)
    return _from_command(call)


def shown(seat: Seat, step: Step, call: ToolCall | None) -> str | None:
    """The step's result in the scaffold's words; None where they are ours."""
    if seat.wording != "mini-swe-agent":
        return None
    if step.malformed:
        result, notice = _mini_template("format_error_template").render(error=_mini_error(step, call)), None
    else:
        output = {"output": step.observation, "returncode": step.exit_code or 0, "exception_info": ""}
        result, notice = _mini_template("observation_template").render(output=output), step.notice
    blocks = msgspec.structs.replace(step, observation="", exit_code=None, shown=None, notice=notice)
    return f"{result}\n{tool_result(blocks)}" if notice or step.helped else str(result)


def mini_swe_agent(module: str) -> Any:
    # Its banner would go to standard output.
    os.environ.setdefault("MSWEA_SILENT_STARTUP", "1")
    return load_extra(f"minisweagent.{module}", "mini-swe-agent")


@cache
def mini_config() -> Json:
    """The prompts and templates that mini-swe-agent ships."""
    config = mini_swe_agent("config")
    return dict(config.get_config_from_spec(config.builtin_config_dir / "mini.yaml"))


@cache
def _mini_template(name: str) -> Any:
    from jinja2 import StrictUndefined, Template

    return Template(mini_config()["model"][name], undefined=StrictUndefined)


def _from_command(call: ToolCall) -> ToolCall:
    """mini-swe-agent has only bash. The command itself decides, never a string in its output."""
    command = str((call.parsed() or {}).get("command", "")).strip()
    if _MINI_SUBMIT.fullmatch(command):
        return ToolCall(call.id, "submit", "{}")
    name, _, text = command.partition(" ")
    if name not in _MINI_COMMANDS:
        return call
    with suppress(ValueError):
        text = " ".join(shlex.split(text))
    return ToolCall(call.id, name, msgspec.json.encode({_MINI_COMMANDS[name]: text}).decode())


def _mini_error(step: Step, call: ToolCall | None) -> str:
    calls = [SimpleNamespace(id=call.id, function=call)] if call else []
    try:
        mini_swe_agent("models.utils.actions_toolcall").parse_toolcall_actions(calls, format_error_template="{{error}}")
    except mini_swe_agent("exceptions").FormatError as error:
        return str(error.messages[0]["content"])
    return step.notice or ""
