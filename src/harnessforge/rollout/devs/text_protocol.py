"""Calls written in a reply's text, for endpoints and trainers with no tool calls."""

import re
from collections.abc import Sequence

import msgspec

from harnessforge.records.messages import Reply, Tool, ToolCall
from harnessforge.rollout.devs.protocol import Briefing


def _argument(tool: Tool) -> str | None:
    return next(iter(tool.parameters.get("properties", {})), None)


def offered(briefing: Briefing, protocol: str) -> Briefing:
    """For the text protocol, `briefing` with its tools described in the system prompt instead of offered."""
    if protocol != "text":
        return briefing
    parts = [briefing.system, "To call a tool, end your reply with one of these, starting on a line of its own."]
    for tool in briefing.tools:
        argument = _argument(tool)
        form = f"<{tool.name}>\n{argument.upper()}\n</{tool.name}>" if argument else f"<{tool.name}/>"
        parts.append(f"{form}\n{tool.description}")
    return briefing._replace(system="\n\n".join(parts), tools=())


def split_thinking(text: str) -> tuple[str, str]:
    """The thinking that a reply starts with, and the rest. Some chat templates write the opening tag themselves."""
    if text.lstrip().startswith("<think>"):
        thinking, _, rest = text.lstrip().removeprefix("<think>").partition("</think>")
        return thinking, rest
    closing = re.search(r"^</think>$", text, re.MULTILINE)
    if closing and "<think>" not in text[: closing.start()]:
        return text[: closing.start()], text[closing.end() :]
    return "", text


def with_call(reply: Reply, tools: Sequence[Tool], turn: int) -> Reply:
    """`reply` with the first call in its text, outside its thinking. A call that is never closed cannot run.

    Only the first counts: a model that does not stop there goes on to invent results, and to act on them.
    """
    text, by_name = split_thinking(reply.text)[1], {tool.name: tool for tool in tools}
    # A tag in the middle of a sentence is talk about a tool.
    opening = re.search(rf"(?:^|(?<=[.:!?\u3002\uff1a]))[ \t]*<({'|'.join(by_name)})[ \t]*/?>", text, re.MULTILINE)
    if not opening:
        return msgspec.structs.replace(reply, calls=())
    name, arguments = opening[1], "{}"
    if argument := _argument(by_name[name]):
        rest = text[opening.end() :]
        closing = re.search(rf"</{name}>[ \t\r]*$", rest, re.MULTILINE)
        value = rest[: closing.start()] if closing else rest
        arguments = msgspec.json.encode({argument: value.strip()}).decode()
        arguments = arguments if closing else arguments[:-2]
    return msgspec.structs.replace(reply, calls=(ToolCall(f"call_{turn}", name, arguments),))
