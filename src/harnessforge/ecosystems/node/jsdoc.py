"""Reads JSDoc comments as Markdown."""

import re

from tree_sitter import Node

from harnessforge.ecosystems.syntax import text_of

_LINK = re.compile(r"\{@link\w*\s+([^|\s}]+)[|\s]*([^}]*)\}")
_BEFORE_TAG = re.compile(r"^(?=@\w+(?:\s|$))", re.MULTILINE)
_STATED = ("default", "return", "returns", "throws")


def doc_of(node: Node) -> str:
    """The comment above a definition. Its examples and results stay, and its other tags go."""
    above = text_of(node.prev_named_sibling)
    if not above.startswith("/**"):
        return ""
    text = re.sub(r"(?m)^[ \t]*\* ?", "", above[3:-2]).strip()
    text = _LINK.sub(lambda link: f"`{link[2] or link[1]}`", text)
    return "\n\n".join(filter(None, map(_block, _BEFORE_TAG.split(text))))


def _block(text: str) -> str:
    if not (tag := re.match(r"@(\w+)", text)):
        return text.strip()
    rest = text[tag.end() :].strip()
    if tag[1] == "example":
        return f"For example:\n\n{rest}" if "```" in rest else f"For example:\n\n```\n{rest}\n```"
    rest = re.sub(r"^\{(\w+)\}", r"`\1`", rest)
    return f"{tag[1].capitalize()}: {rest}" if tag[1] in _STATED else ""
