"""Makes recorded text fit to show. Whatever cuts a text cleans it first: half a secret is no longer recognised."""

import re
from typing import NamedTuple

from harnessforge.signals import redact

HEAD_LINES, TAIL_LINES, MIN_FOLDED_LINES = 5, 7, 6
MAX_CHARACTERS = 100_000
_LINE_WIDTH = 400

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))|\r(?=\n)")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Folded(NamedTuple):
    head: str
    middle: str = ""
    tail: str = ""


def displayed(text: str) -> str:
    """`text` without secrets, colour codes, or characters that steer a terminal or reverse the writing."""
    if _UNPRINTABLE.search(text):
        text = _UNPRINTABLE.sub("\ufffd", _ESCAPES.sub("", text).replace("\r", "\n"))
    return redact(text)


def bounded(text: str) -> str:
    """`displayed`, and cut in the middle if it is too long for a page."""
    text = displayed(text).rstrip("\n")
    if (over := len(text) - MAX_CHARACTERS) <= 0:
        return text
    return f"{text[: MAX_CHARACTERS // 2]}\n[{over:,} characters left out]\n{text[-MAX_CHARACTERS // 2 :]}"


def fold(text: str) -> Folded:
    """A long text as its head, its tail (where results stand), and the middle that can wait."""
    text = bounded(text)
    lines = text.split("\n")
    if len(lines) >= HEAD_LINES + MIN_FOLDED_LINES + TAIL_LINES:
        parts = lines[:HEAD_LINES], lines[HEAD_LINES:-TAIL_LINES], lines[-TAIL_LINES:]
        if len((folded := Folded(*map("\n".join, parts))).head + folded.tail) <= _LINE_WIDTH * (
            HEAD_LINES + TAIL_LINES
        ):
            return folded
    head, tail = _LINE_WIDTH * HEAD_LINES // 2, _LINE_WIDTH * TAIL_LINES // 2
    return Folded(text[:head], text[head:-tail], text[-tail:]) if len(text) > 2 * (head + tail) else Folded(text)
