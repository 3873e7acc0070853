"""Finds a call that is written in a reply's text. A run and `distill` read it alike."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class TextCall(NamedTuple):
    name: str
    value: str
    closed: bool
    before: str
    """The reply from the end of its thinking up to the call."""
    text: str
    """The call, with its tags."""
    after: str


def _without_thinking(text: str) -> str:
    """Some chat templates write the opening tag themselves."""
    if text.lstrip().startswith("<think>"):
        return text.partition("</think>")[2]
    closing = re.search(r"^</think>$", text, re.MULTILINE)
    return text[closing.end() :] if closing and "<think>" not in text[: closing.start()] else text


def first_call(reply: str, takes_value: Mapping[str, bool]) -> TextCall | None:
    """The first call outside the thinking, of one of the tools that `takes_value` names."""
    text, names = _without_thinking(reply), "|".join(map(re.escape, takes_value))
    # A tag in the middle of a sentence is talk about a tool.
    opening = re.search(rf"(?:^|(?<=[.:!?\u3002\uff1a]))[ \t]*<({names})[ \t]*/?>", text, re.MULTILINE)
    if not opening:
        return None
    name, before, rest = opening[1], text[: opening.start()], text[opening.end() :]
    # A tool with no value needs no closing tag, but may have one.
    pattern = rf"</{re.escape(name)}>[ \t\r]*$" if takes_value[name] else rf"\A(?:\s*</{re.escape(name)}>)?"
    start, end = closing.span() if (closing := re.search(pattern, rest, re.MULTILINE)) else (len(rest), len(rest))
    return TextCall(name, rest[:start].strip(), bool(closing), before, (opening[0] + rest[:end]).strip(), rest[end:])
