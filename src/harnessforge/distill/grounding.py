"""Takes the help out of one side of a pair, and finds how far that side stands without it.

A side that names a file which only a removed hint had named would teach a model to guess.
"""

import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from harnessforge.disclosure import is_distinctive, names_in
from harnessforge.distill.replies import is_unsound
from harnessforge.records.conversation import help_blocks
from harnessforge.records.episode import Seat
from harnessforge.records.messages import Message
from harnessforge.records.steps import Step

_PHRASE_WORDS = 5
_MENTION = re.compile(
    r"\b(?:mentor|(?<!type )(?<!type-)hint(?:s|ed)?|verifier|reviewer|feedback|hidden tests?|as (?:suggested|advised)"
    r"|(?:was|been|am) told|the (?:suggestion|advice|guidance|tip|correction|review))\b|hf:|提示|导师",
    re.IGNORECASE,
)
_AS_CODE = re.compile(r"`([^`\n]+)`|(?<=\w)[./]\w+|\b\w++(?=[./]\w|\()|(?<=[a-z,] )[A-Z]\w+")
_NUMBER = re.compile(r"(?<![\w.])\d{2,}(?:\.\d+)?|\d\.\d+")
_COMMON = frozenset(keyword.kwlist) | names_in(
    "a an the this that it its be are was has have to of on at by all any no so then when than but should must can "
    "self cls args kwargs str int len list dict set type value error file files test tests print open read write "
    "replace python pytest cat sed grep find ls git diff head tail echo run new use py"
)


class Side(NamedTuple):
    steps: list[Step]
    cut: str | None
    """Why it stops early."""


def without_help(step: Step) -> Step:
    if not step.helped:
        return step
    shown = step.shown
    for block in help_blocks(step):
        # A scaffold that reworded the help leaves no way to take it out but to use our own wording.
        shown = shown.replace(f"\n{block}", "").replace(block, "") if shown and block in shown else None
    return replace(step, mentor_hint=None, feedback=None, correction=None, shown=shown)


def help_text(step: Step) -> str:
    hint = step.mentor_hint.content if step.mentor_hint else None
    return "\n".join(filter(None, [step.feedback, step.correction, hint]))


def _phrases(text: str) -> Iterator[str]:
    words = re.findall(r"\w+", text.lower())
    return (" ".join(words[start : start + _PHRASE_WORDS]) for start in range(len(words) - _PHRASE_WORDS + 1))


def _tokens(text: str) -> set[str]:
    return names_in(text) | set(_NUMBER.findall(text))


class Knowledge:
    """What a side has been shown in the pair, and what it knew only from elsewhere."""

    def __init__(self, prompt: Iterable[Message]) -> None:
        self._shown = [text for m in prompt for text in (m.content, m.reasoning, *(c.arguments for c in m.calls))]
        self._secret: set[str] = set()
        self._telling: set[str] = set()
        self._phrases: set[str] = set()
        self._withheld = False

    def withhold(self, text: str) -> None:
        """The side saw `text`, and the pair will not show it."""
        if not text:
            return
        shown = "\n".join(self._shown)
        tokens = _tokens(text) - _COMMON - _tokens(shown)
        coded = names_in(" ".join(match[0] for match in _AS_CODE.finditer(text)))
        self._secret |= tokens
        self._telling |= {token for token in tokens if token in coded or is_distinctive(token)}
        self._phrases |= set(_phrases(text)) - set(_phrases(shown))
        self._withheld = True

    def show(self, *texts: str) -> None:
        self._shown += texts
        text = "\n".join(texts) if self._withheld else ""
        if self._secret:
            self._secret -= _tokens(text)
        if self._phrases:
            self._phrases.difference_update(_phrases(text))

    def leaning(self, prose: str, commands: str) -> str | None:
        """How a turn leans on what was withheld. In prose a plain word may be chance; in a command it is not."""
        if not self._withheld:
            return None
        if _MENTION.search(prose) or _MENTION.search("\n".join(re.findall(r"#.*", commands))):
            return "The next turn mentions the help"
        if (_tokens(commands) | (_tokens(prose) & self._telling)) & self._secret:
            return "The next turn uses a name that only the help gave"
        return None if self._phrases.isdisjoint(_phrases(f"{prose}\n{commands}")) else "The next turn quotes the help"


def grounded(seat: Seat, steps: Sequence[Step], knowledge: Knowledge, *, chosen: bool) -> Side:
    """The turns of `steps`, without their help, up to the first that could not have been written without it."""
    kept: list[Step] = []
    for number, (_, group) in enumerate(groupby(steps, lambda step: step.turn_id)):
        turn = list(group)
        prose = "\n".join(f"{step.reply.reasoning}\n{step.reply.text}" for step in turn if step.reply)
        commands = "\n".join(step.action.content for step in turn)
        if number and turn[0].shrink:
            return Side(kept, "The next turn was written in a shrunk context")
        if chosen and all(step.malformed for step in turn):
            knowledge.withhold("\n".join(map(help_text, turn)))
            continue
        if chosen and any(is_unsound(seat, step) for step in turn):
            return Side(kept, "The next turn's reply breaks the protocol")
        if reason := knowledge.leaning(prose, commands):
            return Side(kept, reason)
        # With its answer gone, a question or a failed submission could only be followed by a made-up result.
        if any(step.feedback or (step.action.type == "ask_mentor" and step.helped) for step in turn):
            return Side(
                kept if chosen else [*kept, *map(without_help, turn)],
                "The next turn drew help that the pair leaves out",
            )
        kept += map(without_help, turn)
        knowledge.show(prose, commands, *(step.observation for step in turn))
        knowledge.withhold("\n".join(map(help_text, turn)))
    return Side(kept, None)
