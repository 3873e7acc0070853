"""A dataset row's messages as turns, spelt the way chat templates want them."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harnessforge.records.messages import Json
from harnessforge.settings.export import ExportSettings

# Command output cannot forge these blocks: see `records.conversation`.
_HELP = re.compile(r"<hf:(verifier|review|mentor)\b[^>\n]*>\n.*?\n</hf:\1>", re.DOTALL)
_HINT = "<hf:mentor "


class Turn(NamedTuple):
    reply: Json
    results: list[Json]
    trained: bool

    @property
    def help(self) -> list[str]:
        return [found[0] for result in self.results for found in _HELP.finditer(result["content"])]


class Dialogue(NamedTuple):
    prompt: list[Json]
    turns: list[Turn]

    def weighted(self) -> list[tuple[Json, bool]]:
        """Each message, and whether it is trained. It ends on the last reply: nothing is learnt from what follows."""
        found = [(message, False) for message in self.prompt]
        for turn in self.turns:
            found += [(turn.reply, turn.trained), *((result, False) for result in turn.results)]
        return found[: len(found) - len(self.turns[-1].results)]

    def messages(self) -> list[Json]:
        return [message for message, _ in self.weighted()]

    def trimmed(self) -> "Dialogue":
        """Without the untrained turns at the end. Some trainers train the last end-of-turn token whatever its flag."""
        last = max((number for number, turn in enumerate(self.turns, 1) if turn.trained), default=0)
        return Dialogue(self.prompt, self.turns[:last])


def dialogue_of(prompt: Sequence[Json], rest: Sequence[Json], settings: ExportSettings) -> Dialogue:
    """`rest` starts with a reply. A reply with no `weight` is trained."""
    turns: list[Turn] = []
    for message in rest:
        if message["role"] == "assistant":
            turns.append(Turn(_spelt(message, settings), [], bool(message.get("weight", 1))))
        else:
            turns[-1].results.append(_spelt(message, settings))
    for turn in turns:
        _sort_results(turn)
        if settings.hints_as_user:
            turn.results.extend(list(_take_hints(turn.results)))
    return Dialogue([_spelt(message, settings) for message in prompt], turns)


def _spelt(message: Json, settings: ExportSettings) -> Json:
    spelt = {"role": message["role"], "content": message.get("content") or ""}
    if (reasoning := message.get("reasoning_content")) and settings.reasoning == "field":
        spelt["reasoning_content"] = reasoning
    elif reasoning and settings.reasoning == "inline":
        spelt["content"] = f"<think>\n{reasoning.strip()}\n</think>\n\n{spelt['content']}"
    if calls := message.get("tool_calls"):
        # A template quotes arguments that are given as text a second time, or cannot walk them.
        spelt["tool_calls"] = [
            call | {"function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}}
            for call in calls
        ]
    if "tool_call_id" in message:
        spelt["tool_call_id"] = message["tool_call_id"]
    return spelt


def _sort_results(turn: Turn) -> None:
    """Templates leave call ids out, so the order is all that ties a result to its call."""
    order = {call["id"]: place for place, call in enumerate(turn.reply.get("tool_calls", ()))}
    turn.results.sort(key=lambda result: order.get(result.get("tool_call_id"), len(order)))


def _take_hints(results: Sequence[Json]) -> Iterable[Json]:
    for result in results:
        before, opened, hint = result["content"].partition(_HINT)
        if opened and result["role"] == "tool":
            result["content"] = before.removesuffix("\n") or "[no output]"
            yield {"role": "user", "content": opened + hint}
