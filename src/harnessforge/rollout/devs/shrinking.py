"""Cuts a history that no longer fits. Each cut spoils the provider's cache, so there are few, and they are large."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from harnessforge.records.conversation import conversation, shrink_in_force
from harnessforge.records.episode import Seat
from harnessforge.records.messages import Message
from harnessforge.records.steps import Shrink, Step

_RECENT_TURNS = 3
_CHARACTERS_A_TOKEN = 3
"""Code and logs take more tokens than prose, and guessing too many is the safe side."""
_REPLY_TOKENS = 16_384


def _size(messages: Sequence[Message]) -> int:
    return sum(len(m.content) + len(m.reasoning) + sum(len(call.arguments) for call in m.calls) for m in messages)


def nearly_full(messages: Sequence[Message], steps: Sequence[Step], window: int, max_tokens: int | None) -> bool:
    """Whether `messages` leave too little room for a reply. The last turn's count is exact; the rest is a guess."""
    last = next((step for step in reversed(steps) if step.reply and step.token_usage.input), None)
    counted = last.token_usage.input + last.token_usage.output if last else 0
    new = [m for m in messages if not last or (m.turn, m.role != "assistant") > (last.turn_id, False)]
    return counted + _size(new) // _CHARACTERS_A_TOKEN > window - min(max_tokens or _REPLY_TOKENS, window // 4)


def halved(seat: Seat, steps: Sequence[Step], shrink: Shrink | None, *, drop_reasoning: bool) -> Shrink | None:
    """The mildest further cut that halves the history after the prompt; None if nothing is left to cut.

    Old output goes first, then old turns, and the recent turns last.
    """
    if not steps:
        return None
    now, end = shrink or shrink_in_force(steps), steps[-1].turn_id + 1
    recent = end - _RECENT_TURNS
    stages = [(turn, 0) for turn in range(2, recent + 1)]
    stages += [(max(turn, recent), turn) for turn in range(2, end)] + [(end, end - 1), (end, end)]
    base = replace(now, hide_reasoning_before=end) if drop_reasoning else now
    cuts = [
        replace(base, hide_output_before=max(hide, now.hide_output_before), drop_before=max(drop, now.drop_before))
        for hide, drop in stages
    ]

    def size(cut: Shrink) -> int:
        return _size(conversation(seat, steps, cut))

    before, least = size(now), size(cuts[-1])
    if least >= before:
        return None
    return cuts[bisect_left(cuts, True, hi=len(cuts) - 1, key=lambda cut: size(cut) <= (before + least) // 2)]
