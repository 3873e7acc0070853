"""The datasets' rows as every trainer gets them: spelt for a chat template, weighted, and within the length limit."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from harnessforge.distill.exporters.dialogue import Dialogue, Turn, dialogue_of
from harnessforge.distill.exporters.lengths import Ruler, span, windows
from harnessforge.distill.exporters.output import SPLITS, Output
from harnessforge.errors import InputError
from harnessforge.records.cards import Split
from harnessforge.records.datasets import DpoRow, Row, SftRow, dataset_path, read_dpo, read_manifest
from harnessforge.records.files import digest
from harnessforge.records.lines import read_lines
from harnessforge.records.messages import Json

Objection = Callable[[Dialogue], str | None]
"""Why a trainer would get a dialogue wrong, if it would."""
_MAX_LINE_BYTES = 1_000_000
"""One longer line makes the `datasets` library refuse a whole JSONL file."""


class Source(NamedTuple):
    """A file of SFT rows."""

    name: str
    split: Split
    path: Path


class Sample(NamedTuple):
    about: dict[str, str]
    """The columns that lead back to the episode."""
    dialogue: Dialogue
    tools: list[Json]


class Pair(NamedTuple):
    """Both sides have the same prompt, in which nothing is trained."""

    about: dict[str, str]
    chosen: Dialogue
    rejected: Dialogue
    tools: list[Json]


class Samples:
    def __init__(self, output: Output, objection: Objection = lambda _: None, *, jsonl: bool = True) -> None:
        self._jsonl = jsonl
        self._output, self._objection, settings = output, objection, output.settings
        self._manifest = read_manifest(output.forge)
        if settings.max_length and not settings.tokenizer:
            raise InputError("--max-length is counted in the model's tokens. Give --tokenizer too.")
        self._ruler = Ruler(settings.tokenizer) if settings.tokenizer else None

    def sources(self) -> list[Source]:
        forge = self._output.forge
        arms = {f"ablation-{one.name}-{arm.name}": arm.file for one in self._manifest.ablations for arm in one.arms}
        return [
            *(Source("sft", split, dataset_path(forge, "sft", split)) for split in SPLITS),
            *(Source("segments", split, dataset_path(forge, "segments", split)) for split in SPLITS),
            *(Source(name, "train", forge.root / file) for name, file in arms.items()),
        ]

    def sft(self, source: Source, spell: Callable[[Sample], Iterable[Json]]) -> Iterator[Json]:
        for row in read_lines(source.path, SftRow):
            messages, tools, start = row.messages, row.tools, _prompt_length(row)
            whole = dialogue_of(messages[:start], messages[start:], self._output.settings).trimmed()
            dropped = _sampled_out(row) or self._unusable(whole)
            parts = [] if dropped else self._fitted(source.name, whole, tools)
            lines: list[Json] = []
            for number, part in enumerate(parts, 1):
                lines += spell(Sample(_about(row, "" if part is whole else f"/window-{number}"), part, tools))
            yield from self._counted(source.name, source.split, lines, dropped or (None if parts else "too_long"))

    def pairs(self, split: Split, spell: Callable[[Pair], Json], *, one_turn: bool) -> Iterator[Json]:
        """With `one_turn`, only the pairs that hold when each side is cut to its first reply."""
        for row in read_dpo(self._output.forge, split):
            sides = [self._side(row, side[:1] if one_turn else side) for side in (row.chosen, row.rejected)]
            dropped = "needs_several_turns" if one_turn and not row.one_turn else _sampled_out(row)
            dropped = dropped or self._flaw(sides, row.tools)
            lines = [] if dropped else [spell(Pair(_about(row), sides[0], sides[1], row.tools))]
            yield from self._counted("dpo", split, lines, dropped)

    def _counted(self, name: str, split: Split, lines: list[Json], dropped: str | None) -> list[Json]:
        if self._jsonl and any(_loaded_size(line) > _MAX_LINE_BYTES for line in lines):
            self._output.warn("Rows over 1 MB are dropped, since the loader refuses them. --max-length would cut them.")
            dropped = "over_1_mb"
        self._output.count(name, split, dropped)
        return [] if dropped else lines

    def _side(self, row: DpoRow, side: list[Json]) -> Dialogue:
        messages = [*(message | {"weight": 0} for message in row.prompt), *side]
        start = _first_reply(messages)
        return dialogue_of(messages[:start], messages[start:], self._output.settings).trimmed()

    def _unusable(self, dialogue: Dialogue) -> str | None:
        if not dialogue.turns:
            return "nothing_trained"
        return self._objection(dialogue) if dialogue.prompt else "no_prompt"

    def _flaw(self, sides: list[Dialogue], tools: list[Json]) -> str | None:
        if reason := self._unusable(sides[0]) or self._unusable(sides[1]):
            return reason
        if _seen(sides[0]) == _seen(sides[1]):
            return "sides_equal"
        # Cutting a pair's prompt could take away the very thing that makes one side better.
        return None if all(self._fits(side, tools) for side in sides) else "too_long"

    def _fits(self, dialogue: Dialogue, tools: list[Json]) -> bool:
        if not self._ruler:
            return True
        length = self._ruler.prompt(dialogue.prompt, tools) + span([self._ruler.turn(turn) for turn in dialogue.turns])
        return length <= (self._output.settings.max_length or length)

    def _fitted(self, name: str, whole: Dialogue, tools: list[Json]) -> list[Dialogue]:
        ruler, limit, summary = self._ruler, self._output.settings.max_length, self._output.summary
        if not ruler:
            return [whole]
        sizes = [ruler.turn(turn) for turn in whole.turns]
        if not limit or ruler.prompt(whole.prompt, tools) + span(sizes) <= limit:
            return [whole]
        if parts := windows(whole, sizes, lambda prompt: ruler.prompt(prompt, tools), limit):
            lost = _trained(whole.turns) - sum(_trained(part.turns) for part in parts)
            summary.rewindowed[name] = summary.rewindowed.get(name, 0) + 1
            summary.turns_too_long[name] = summary.turns_too_long.get(name, 0) + lost
        return parts


def _about(row: Row, part: str = "") -> dict[str, str]:
    return {"id": row.id + part, "episode": row.episode, "origin": row.origin}


def _loaded_size(line: Json) -> int:
    """At most: the loader writes each message as JSON within JSON, and escapes slashes both times."""
    text = json.dumps(line)
    return len(json.dumps(text)) + 3 * text.count("/")


def _trained(turns: list[Turn]) -> int:
    return sum(turn.trained for turn in turns)


def _seen(dialogue: Dialogue) -> list[object]:
    """The messages without their call ids, which templates leave out."""
    return [
        (message["content"], message.get("reasoning_content"), [c["function"] for c in message.get("tool_calls", ())])
        for message in dialogue.messages()
    ]


def _first_reply(messages: list[Json], start: int = 0) -> int:
    return next((n for n in range(start, len(messages)) if messages[n]["role"] == "assistant"), len(messages))


def _prompt_length(row: SftRow) -> int:
    """An imported prompt may hold a demonstration, whose replies are no turns."""
    return _first_reply(row.messages, row.turns.count(0))


def _sampled_out(row: Row) -> str | None:
    """No trainer here takes a weight per row, so that share of the down-weighted rows is kept."""
    return "down_weighted" if int(digest(row.id), 16) / 16**16 >= row.weight else None
