"""Calls written in a reply's text, for endpoints and trainers with no tool calls."""

from collections.abc import Sequence

import msgspec

from harnessforge.records.messages import Reply, Tool, ToolCall
from harnessforge.records.text_calls import first_call
from harnessforge.rollout.devs.protocol import Briefing
from harnessforge.rollout.tools import argument_of, text_form


def offered(briefing: Briefing, protocol: str) -> Briefing:
    """For the text protocol, `briefing` with its tools described in the system prompt instead of offered."""
    if protocol != "text":
        return briefing
    parts = [briefing.system, "To call a tool, end your reply with one of these, starting on a line of its own."]
    parts += [f"{text_form(tool)}\n{tool.description}" for tool in briefing.tools]
    return briefing._replace(system="\n\n".join(parts), tools=())


def with_call(reply: Reply, tools: Sequence[Tool], turn: int) -> Reply:
    """`reply` with the first call in its text, outside its thinking. A call that is never closed cannot run.

    Only the first counts: a model that does not stop there goes on to invent results, and to act on them.
    """
    keys = {tool.name: argument_of(tool) for tool in tools}
    if not (call := first_call(reply.text, {name: bool(key) for name, key in keys.items()})):
        return msgspec.structs.replace(reply, calls=())
    key = keys[call.name]
    arguments = msgspec.json.encode({key: call.value} if key else {}).decode()
    arguments = arguments if call.closed else arguments[:-2]
    return msgspec.structs.replace(reply, calls=(ToolCall(f"call_{turn}", call.name, arguments),))
