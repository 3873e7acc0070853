"""Writes the datasets and the cards. The manifest goes first and comes back last, so it never vouches for a mix."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

import msgspec

from harnessforge.distill.cache import Bodies, Cache
from harnessforge.distill.selection import Kept
from harnessforge.records.cards import Analysis, Card, Split, analyses_path, card_path
from harnessforge.records.datasets import Dataset, DpoRow, Manifest, SftRow, dataset_path, manifest_path
from harnessforge.records.documents import as_yaml
from harnessforge.records.files import write_bytes, write_json
from harnessforge.records.forge import Forge

_BODY_FIELDS = frozenset({"turns", "messages", "tools", "prompt", "chosen", "rejected"})


class Output:
    def __init__(self, forge: Forge, cache: Cache) -> None:
        self._forge, self._cache = forge, cache
        manifest_path(forge).unlink(missing_ok=True)
        self._written: set[Path] = set()
        for unfinished in forge.datasets_dir.rglob(".*.part"):
            unfinished.unlink()

    def datasets(self, rows: Mapping[tuple[Dataset, Split], Sequence[Kept]]) -> None:
        for dataset in get_args(Dataset):
            self.rows(dataset_path(self._forge, dataset), rows.get((dataset, "train"), []))
            held_out = dataset_path(self._forge, dataset, "held_out")
            if kept := rows.get((dataset, "held_out")):
                self.rows(held_out, kept)
            else:
                held_out.unlink(missing_ok=True)

    def rows(self, path: Path, rows: Iterable[Kept]) -> None:
        self._cache.write_rows(path, [(_opening(row.head), row.body) for row in rows])
        self._written.add(path)

    def cards(self, cards: Sequence[Card]) -> None:
        paths = {card_path(self._forge, card.task_id): card for card in cards}
        for path in self._forge.tasks_dir.glob("*.yaml"):
            if path not in paths and path.read_bytes().startswith(b"format: 1\ntask_id: "):
                path.unlink()
        for path, card in paths.items():
            # Writing YAML is slow enough to dominate a run that has little else to do.
            text = self._cache.get(card, bytes, partial(_card_text, card))
            if not path.exists() or path.read_bytes() != text:
                write_bytes(path, text)

    def finish(self, analyses: Iterable[Analysis], manifest: Manifest) -> None:
        for folder in self._forge.datasets_dir.glob("ablations/*/"):
            if not any(path.parent == folder for path in self._written):
                shutil.rmtree(folder)
        write_bytes(analyses_path(self._forge), msgspec.json.Encoder().encode_lines(analyses))
        write_json(manifest_path(self._forge), manifest)
        self._cache.prune()


def _opening(head: SftRow | DpoRow) -> bytes:
    fields = {name: value for name, value in msgspec.structs.asdict(head).items() if name not in _BODY_FIELDS}
    return msgspec.json.encode(fields)[:-1] + b","


def _card_text(card: Card, _: Bodies) -> bytes:
    return as_yaml(card)
