"""Preference pairs, as their pages show them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

import msgspec
from msgspec import Struct

from harnessforge.records.cards import Split
from harnessforge.records.datasets import DpoRow, read_dpo
from harnessforge.records.files import digest
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Json, ToolCall
from harnessforge.report.text import displayed

SPLITS: tuple[Split, ...] = get_args(Split)


class PairLine(Struct, kw_only=True):
    """A pair in the list of all."""

    name: str
    kind: str
    split: str
    chosen: str
    rejected: str
    origins: list[str]
    turn: int
    reason: str

    @property
    def chain(self) -> str:
        return self.chosen.split("/")[0]

    @property
    def milestone(self) -> str:
        return self.chosen.split("/")[1]


class Said(NamedTuple):
    role: str
    text: str
    reasoning: str
    calls: list[tuple[str, str]]
    """Each tool, with its command or other arguments."""


def read_pairs(forge: Forge) -> Iterator[tuple[PairLine, DpoRow]]:
    for split in SPLITS:
        for pair in read_dpo(forge, split):
            line = PairLine(
                name=digest(pair.id, split),
                kind=pair.kind,
                split=split,
                chosen=pair.episode,
                rejected=pair.rejected_episode,
                origins=sorted({pair.origin, pair.rejected_origin}),
                turn=pair.turn,
                reason=displayed(pair.reason),
            )
            yield line, pair


def said(messages: Sequence[Json]) -> list[Said]:
    return [
        Said(
            message["role"],
            message.get("content") or "",
            message.get("reasoning_content") or "",
            [_call(call["function"]) for call in message.get("tool_calls") or ()],
        )
        for message in messages
    ]


def _call(function: Json) -> tuple[str, str]:
    given = function["arguments"]
    text = given if isinstance(given, str) else msgspec.json.encode(given).decode()
    values = list((ToolCall("", function["name"], text).parsed() or {}).values())
    return function["name"], str(values[0]) if len(values) == 1 else text if values else ""
