"""Measures dialogues with the model's own tokenizer and template, and cuts long ones into windows."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from harnessforge.distill.exporters.dialogue import Dialogue, Turn
from harnessforge.distill.exporters.shipped.verl_dataset import gap_text, reply_text
from harnessforge.errors import InputError
from harnessforge.records.messages import Json

_SLACK, _SLACK_PER_TURN = 64, 4
"""Tokens kept free, since each trainer words the tool list and the joints between turns a little differently."""


class Ruler:
    """Counts the tokens of messages as a trainer will lay them out."""

    def __init__(self, name: str) -> None:
        self.name = name
        os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
        try:
            from transformers import AutoTokenizer
        except ImportError:
            raise InputError("--tokenizer needs transformers. Run `pip install transformers`.") from None
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(os.path.expanduser(name))  # noqa: PTH111
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{name} is no tokenizer's folder or hub name. Check it. ({cause})") from None

    def render(self, messages: Sequence[Json], **options: Any) -> str:
        from jinja2 import TemplateError

        try:
            return str(self._tokenizer.apply_chat_template(list(messages), tokenize=False, **options))
        except (TemplateError, ValueError, TypeError) as error:
            raise self.unfit(f"fails on a row ({str(error).splitlines()[0]})") from None

    def unfit(self, how: str) -> InputError:
        return InputError(f"The chat template of {self.name} {how}. Name a tokenizer whose template suits agent runs.")

    def tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def prompt(self, messages: Sequence[Json], tools: Sequence[Json]) -> int:
        return self.tokens(self.render(messages, tools=tools or None, add_generation_prompt=True)) + _SLACK

    def turn(self, turn: Turn) -> "Size":
        """Refuses a template that would leave a call or the reasoning out of the labels."""
        text = reply_text(self.render, turn.reply)[1]
        if any(call["function"]["name"] not in text for call in turn.reply.get("tool_calls", ())):
            raise self.unfit("drops tool calls")
        if turn.reply.get("reasoning_content", "").strip() not in text:
            raise self.unfit("drops `reasoning_content`, which export.reasoning = 'inline' avoids")
        try:
            gap = gap_text(self.render, turn.reply, turn.results)
        except ValueError:
            raise self.unfit("drops or rewrites a reply's prose when results follow it") from None
        return Size(self.tokens(text) + _SLACK_PER_TURN, self.tokens(gap))


class Size(NamedTuple):
    reply: int
    results: int


def span(sizes: Sequence[Size]) -> int:
    """The tokens of these turns, without the results of the last."""
    return sum(map(sum, sizes)) - sizes[-1].results


def windows(
    dialogue: Dialogue, sizes: Sequence[Size], prompt_size: Callable[[list[Json]], int], limit: int
) -> list[Dialogue]:
    """Dialogues of at most `limit` tokens in which each trained turn is trained once, if it fits in any.

    Every window holds the task, all help received before it, and at least the turn before its first trained one.
    """
    found, first = [], 0
    while first < len(sizes):
        if not dialogue.turns[first].trained:
            first += 1
            continue
        start = _start(sizes, first, limit - prompt_size(_prompt(dialogue, first)))
        prompt = _prompt(dialogue, start)
        room, end = limit - prompt_size(prompt), first
        while end < len(sizes) and span(sizes[start : end + 1]) <= room:
            end += 1
        if end > first:
            context = [turn._replace(trained=False) for turn in dialogue.turns[start:first]]
            found.append(Dialogue(prompt, [*context, *dialogue.turns[first:end]]).trimmed())
        first = max(end, first + 1)
    return found


def _start(sizes: Sequence[Size], first: int, room: int) -> int:
    """Where a window's context starts. It takes up to half the room, so that each window moves well on."""
    start = max(first - 1, 0)
    while start and span(sizes[start - 1 : first + 1]) <= room // 2:
        start -= 1
    return start


def _prompt(dialogue: Dialogue, start: int) -> list[Json]:
    if not start:
        return dialogue.prompt
    *earlier, task = dialogue.prompt
    note = "<hf:harness>\nEarlier turns are left out. Your edits are in place.\n</hf:harness>"
    kept = [block for turn in dialogue.turns[:start] for block in turn.help]
    return [*earlier, task | {"content": "\n".join([task["content"], note, *kept])}]
