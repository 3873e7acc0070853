"""The folder that an export is written to, and the account of what went into it."""

import json
from collections import defaultdict
from collections.abc import Iterable
from importlib.resources import files as package_files
from pathlib import Path

from harnessforge.records.cards import Split
from harnessforge.records.datasets import Tally
from harnessforge.records.files import Record, write_bytes
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Json

SPLITS: tuple[Split, ...] = ("train", "held_out")
_LAUNCHER = """#!/bin/sh
set -eu
here="$(cd "$(dirname "$0")" && pwd)"
model="${1:?Name the model.}"
shift
"""


class ExportSummary(Record, kw_only=True):
    """`export.json`."""

    export: str
    sources: dict[str, Tally] = {}
    """What became of each dataset's rows, or of the tasks or episodes."""
    rows: dict[str, int] = {}
    """Rows in each file. A source row gives several when it is cut into windows, or at masked turns."""
    rewindowed: dict[str, int] = {}
    """Source rows that were cut into windows."""
    turns_too_long: dict[str, int] = {}
    """Trained turns of those rows that fit in no window."""
    warnings: list[str] = []
    settings: Json = {}
    entries: list[str] = []
    """The files and folders that this export wrote, and that the next one replaces."""


class Output:
    def __init__(self, forge: Forge, folder: Path, name: str) -> None:
        self.forge, self.folder, self.settings = forge, folder, forge.settings.export
        self.summary = ExportSummary(export=name, sources=defaultdict(Tally))
        self.archives: dict[str, Path] = {}
        """The trees that have been packed, and where."""
        self.scanned: set[str] = set()
        """The files that have been searched for secrets."""

    def count(self, source: str, split: Split, dropped: str | None = None) -> None:
        self.summary.sources[source].count(dropped, split)

    def warn(self, text: str) -> None:
        if text not in self.summary.warnings:
            self.summary.warnings.append(text)

    def write(self, name: str, content: str | bytes) -> None:
        write_bytes(self.folder / name, content.encode() if isinstance(content, str) else content)
        if name.endswith(".sh"):
            (self.folder / name).chmod(0o755)

    def write_lines(self, name: str, rows: Iterable[Json]) -> None:
        """JSON Lines in ASCII, since some loaders also split at U+2028. No rows make no file: loaders refuse it."""
        path, count = self.folder / name, 0
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="ascii") as file:
            for row in rows:
                file.write(json.dumps(row, separators=(",", ":")) + "\n")
                count += 1
        if count:
            self.summary.rows[name] = count
        else:
            path.unlink()

    def write_launcher(self, stage: str, command: str, options: Iterable[str]) -> None:
        """A script that runs a trainer on the files beside it. The user's own options come last, and so win."""
        if not any(name.startswith(f"{stage}.") for name in self.summary.rows):
            self.warn(f"There are no {stage} rows to train on, so there is no {stage}.sh.")
            return
        call = " \\\n    ".join([f"exec {command}", *options, '"$@"'])
        self.write(f"{stage}.sh", f"{_LAUNCHER}{call}\n")


def placed(name: str, split: Split) -> str:
    """Whatever is held out has a folder of its own, so that no pattern for the training files picks it up."""
    return name if split == "train" else f"{split}/{name}"


def shipped(name: str) -> str:
    return package_files("harnessforge.distill.exporters.shipped").joinpath(name).read_text(encoding="utf-8")
