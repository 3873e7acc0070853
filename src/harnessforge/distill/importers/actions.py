"""What another scaffold's action did. With no snapshots, the files that it changed are read from its own words."""

import re
from typing import NamedTuple

from harnessforge.distill.importers.runs import Line
from harnessforge.records.messages import Json, ToolCall
from harnessforge.records.steps import Action, ActionType
from harnessforge.signals import action_type, paths_named, paths_written

_SHELL = re.compile(r"bash|shell|terminal|(?:exec|execute|run)_?command", re.IGNORECASE)
_TYPES: dict[str, ActionType] = {
    **dict.fromkeys(["submit", "finish", "mark_task_complete"], "submit"),
    **dict.fromkeys(["open", "goto", "scroll_up", "scroll_down", "view", "read", "read_file"], "read_file"),
    **dict.fromkeys(["search", "search_dir", "search_file", "find_file", "glob"], "search"),
    **dict.fromkeys(["create", "edit", "insert", "str_replace", "undo_edit", "write", "write_file"], "edit_file"),
    "ask_mentor": "ask_mentor",
}
_EDITORS = frozenset({"str_replace_editor", "str_replace_based_edit_tool", "file_editor"})
_SUBMITS = re.compile(r"(?:^|&& *)echo\s+['\"]?(?:COMPLETE_TASK_AND_SUBMIT|MINI_SWE_AGENT)_FINAL_OUTPUT")
_CHECKOUT = re.compile(r"(?<![\w/])/(?:testbed|workspace/[\w.-]+__[\w.-]+)/")
_FILE = re.compile(r"(?:^|/)[\w-]+\.(?:py[ix]?|[cm]?[jt]sx?|go|rs|[ch]|cpp|java|rb|md|rst|txt|toml|cfg|ya?ml|json)$")


class Deed(NamedTuple):
    action: Action
    written: tuple[str, ...] = ()
    malformed: bool = False


def deed_of(call: ToolCall | None, reply: Line) -> Deed:
    """What `call` did; without a call, what the text of the reply asked for."""
    if call:
        if (arguments := call.parsed()) is None:
            return Deed(Action(type="other", tool=call.name, content=call.arguments, call_id=call.id), malformed=True)
        return _tool(call.name, arguments, call.id)._replace(malformed=reply.malformed)
    if reply.malformed:
        return Deed(Action(type="other", tool=""), malformed=True)
    if reply.command:
        return _command(reply.command)
    return _in_text(reply.message.content)


def _in_text(text: str) -> Deed:
    """The two ways in which scaffolds with no tool calls have their model write an action."""
    _, opened, body = text.rpartition("<function=")
    if opened:
        parameters = (part.partition("</parameter>")[0].partition(">") for part in body.split("<parameter=")[1:])
        return _tool(body.partition(">")[0], {key: value.strip("\n") for key, _, value in parameters}, None)
    if len(parts := f"\n{text}".split("\n```")) >= 3:
        language, _, code = (part.strip() for part in parts[-2].partition("\n"))
        is_shell = not language or "sh" in language
        return _command(code) if is_shell else Deed(Action(type="other", tool=language, content=code))
    return Deed(Action(type="other", tool=""))


def _command(command: str) -> Deed:
    """SWE-agent's own commands stand in the text as if they were the shell's."""
    name, *words = command.partition("\n")[0].split() or [""]
    if name in _EDITORS and words:
        name, *words = words
    if name in _TYPES and name not in ("read", "write"):
        return _named(name, command, [word.strip("'\"") for word in words], None)
    return _shell(command, None)


def _tool(name: str, arguments: Json, call_id: str | None) -> Deed:
    command = arguments.get("command") or arguments.get("cmd") or arguments.get("keystrokes")
    if _SHELL.search(name) and isinstance(command, str):
        return _shell(command, call_id)
    verb = str(command) if name in _EDITORS else name.lower()
    files = [str(arguments[key]) for key in ("path", "file_path", "filename") if key in arguments]
    return _named(verb, " ".join([name, *map(str, arguments.values())]), files, call_id)


def _named(verb: str, content: str, words: list[str], call_id: str | None) -> Deed:
    kind = _TYPES.get(verb, "other")
    paths = tuple(path for word in words if _FILE.search(path := _CHECKOUT.sub("", word)))[:1]
    action = Action(type=kind, tool=verb, content=content, paths=paths, call_id=call_id)
    return Deed(action, paths if kind == "edit_file" else ())


def _shell(command: str, call_id: str | None) -> Deed:
    local = _CHECKOUT.sub("", command)
    written = tuple(path for path in paths_written(local) if not path.startswith(("/", "..")))
    kind = "submit" if _SUBMITS.search(command) else action_type("bash", command, written)
    # Below the first line stands the text of a script, whose dotted names are no files.
    paths = paths_named(local.partition("\n")[0], lambda path: bool(_FILE.search(path)))
    return Deed(Action(type=kind, tool="bash", content=command, paths=paths, call_id=call_id), written)
