"""The tools that every Dev acts through, and the reading of a call."""

from typing import NamedTuple

from harnessforge.records.messages import Tool, ToolCall

_NOT_JSON = "The arguments are not a complete JSON object"


def _tool(name: str, description: str, **parameters: str) -> Tool:
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    return Tool(name, description, {"type": "object", "properties": properties, "required": list(parameters)})


BASH = _tool(
    "bash",
    "Run a command in a new bash shell at /workspace. Files last between calls; the directory and variables do not.",
    command="The command. It gets no input and has no network.",
)
SUBMIT = _tool("submit", "Have the hidden tests grade the workspace as it is now.")
ASK_MENTOR = _tool("ask_mentor", "Ask for a hint when you are stuck.", question="What you tried and what blocks you.")
PLAN = _tool("plan", "Record your plan, before you edit any source.", steps="What you will change, and in which files.")


def tools_for(harness: str) -> tuple[Tool, ...]:
    return (BASH, SUBMIT, ASK_MENTOR) if harness == "v0" else (BASH, SUBMIT, ASK_MENTOR, PLAN)


def argument_of(tool: Tool) -> str | None:
    return next(iter(tool.parameters.get("properties", {})), None)


def text_form(tool: Tool) -> str:
    """How a call is written under the text protocol."""
    argument = argument_of(tool)
    return f"<{tool.name}>\n{argument.upper()}\n</{tool.name}>" if argument else f"<{tool.name}/>"


class Request(NamedTuple):
    """A call as read: its one argument, or else what is wrong with it."""

    content: str
    fault: str | None = None


def read_call(call: ToolCall | None, tools: tuple[Tool, ...], protocol: str) -> Request:
    names = ", ".join(tool.name for tool in tools)
    if call is None and protocol == "text":
        forms = "\n".join(map(text_form, tools))
        return Request("", f"Your reply called no tool. End it with one of these, on a line of its own:\n{forms}")
    if call is None:
        return Request("", f"Your reply called no tool. Call one of: {names}. When the work is done, call submit.")
    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool is None:
        return Request("", f"There is no tool named {call.name[:80]!r}. Call one of: {names}.")
    if (arguments := call.parsed()) is None:
        fault = f"No line ends with </{tool.name}>" if protocol == "text" else _NOT_JSON
        return Request("", f"{fault}, so nothing was run. Send the call again, and shorter if it was cut off.")
    if (key := argument_of(tool)) is None:
        return Request("")
    content = arguments.get(key)
    if not isinstance(content, str) or not content.strip() or "\0" in content:
        return Request("", f"{tool.name} needs `{key}`: a text that is not empty and has no NUL. Nothing was run.")
    return Request(content)
