"""The rows under `datasets/`, and the manifest that accounts for them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from harnessforge.errors import InputError
from harnessforge.records.cards import Phase, Split
from harnessforge.records.episode import Origin
from harnessforge.records.files import Record, read_json
from harnessforge.records.forge import Forge
from harnessforge.records.lines import read_lines
from harnessforge.records.messages import Json
from harnessforge.settings.distill import Grade

Dataset = Literal["sft", "segments", "dead_ends", "dpo"]
PairKind = Literal["fork", "rollout", "cross_model", "correction"]


class Row(Record, kw_only=True):
    """What every row says of itself. In a pair, this describes the chosen side."""

    id: str
    episode: str
    task_id: str | None = None
    repo: str = ""
    license: str | None = None
    model: str | None = None
    origin: Origin = "model"
    """Anything but `model` and `imported` is no model's live work, and is here only because `include` asked."""
    included_as: list[str] = []
    """The entries of `include` that let the row in."""
    hint_level: int = 0
    """The highest hint that the episode had seen by the row's end."""
    rl_value: Grade = "medium"
    weight: float = 1.0
    """Below 1 for suspected memory, when that is weighted and not excluded."""
    tokens: int = 0
    """An estimate that needs no tokenizer: four bytes a token."""


class SftRow(Row, kw_only=True):
    """One context, as the model saw it. It ends on a trained message."""

    kind: Literal["episode", "segment", "dead_end"] = "episode"
    """A `dead_end` is a negative sample: its marked messages are what not to do."""
    unaided: bool = True
    phases: list[Phase] = []
    turns: list[int] = []
    """The turn of each message; 0 for the prompt."""
    messages: list[Json] = []
    """OpenAI-style. Each assistant message has `weight`: 1 to train on it, 0 not to. No other role is trained."""
    tools: list[Json] = []

    @property
    def trained(self) -> list[bool]:
        return [bool(message.get("weight")) for message in self.messages]


class DpoRow(Row, kw_only=True):
    """Two ways on from one prompt. Each side starts and ends with an assistant message, and only those are trained."""

    kind: PairKind
    rejected_episode: str
    rejected_model: str | None = None
    rejected_origin: Origin = "model"
    turn: int = 0
    """The last turn in the prompt. The sides part after it."""
    reason: str = ""
    """Why the chosen side won."""
    one_turn: bool = False
    """The first actions differ and are known to matter, so `chosen[0]` against `rejected[0]` is a pair too."""
    cut: str | None = None
    """Why the chosen side stops early, if it does."""
    prompt: list[Json] = []
    chosen: list[Json] = []
    rejected: list[Json] = []
    tools: list[Json] = []


class Tally(Struct, kw_only=True):
    """`found` = `kept` + `held_out` + the sum of `dropped`."""

    found: int = 0
    kept: int = 0
    held_out: int = 0
    dropped: dict[str, int] = {}

    def count(self, dropped: str | None, split: Split = "train") -> None:
        self.found += 1
        if dropped:
            self.dropped[dropped] = self.dropped.get(dropped, 0) + 1
        elif split == "train":
            self.kept += 1
        else:
            self.held_out += 1


class HintWorth(Struct, kw_only=True):
    """One model's forks with and without one hint level, at the points that have both."""

    level: int
    model: str | None = None
    """The model that went on from the points."""
    points: int
    with_hint: int
    without_hint: int
    pass_rate_with: float
    pass_rate_without: float
    worth: float
    """The gain in pass rate, as a mean over the points."""
    episode: str | None = None
    turn: int | None = None
    """The parent and the turn, when this is about one point."""


class RepoSummary(Struct, kw_only=True):
    chain: str
    repo: str
    episodes: int = 0
    """Those with a contamination score that count as evidence."""
    suspected: int = 0
    suspected_share: float | None = None
    mean_contamination: float | None = None
    risk: str | None = None
    """As `screen` rated it."""
    benchmarks: list[str] = []
    tasks: int = 0
    useful_tasks: int = 0


class Arm(Struct, kw_only=True):
    name: str
    file: str
    """SFT rows, relative to the forge directory."""
    rows: int
    tokens: int


class Ablation(Struct, kw_only=True):
    name: str
    arms: list[Arm] = []
    missing: str | None = None
    """What to collect first, if the set cannot be made."""


class Criterion(Struct, kw_only=True):
    text: str
    met: bool | None
    """None if this forge cannot tell."""
    detail: str


class Manifest(Record, kw_only=True):
    episodes: Tally = field(default_factory=Tally)
    """Every episode in the forge. One is kept if it gave an SFT row."""
    sft: Tally = field(default_factory=Tally)
    segments: Tally = field(default_factory=Tally)
    dead_ends: Tally = field(default_factory=Tally)
    dpo: Tally = field(default_factory=Tally)
    tasks: Tally = field(default_factory=Tally)
    snapshots: Tally = field(default_factory=Tally)
    """The snapshots of editing turns. One is kept if it has been graded."""
    pair_kinds: dict[str, int] = {}
    one_turn_pairs: int = 0
    origins: dict[str, int] = {}
    """Rows written, by origin."""
    grades: dict[str, int] = {}
    """Cards by `rl_value`."""
    useful_tasks: int = 0
    secrets_removed: int = 0
    held_out: list[str] = []
    """Chains, or milestones as NAME/MILESTONE."""
    excluded: list[str] = []
    """The milestones that `exclude_commits` keeps out, as NAME/MILESTONE."""
    repos: list[RepoSummary] = []
    hint_worth: list[HintWorth] = []
    """By level and model."""
    fork_points: list[HintWorth] = []
    ablations: list[Ablation] = []
    go_no_go: list[Criterion] = []
    warnings: list[str] = []
    settings: Json = {}


def dataset_path(forge: Forge, dataset: Dataset, split: Split = "train") -> Path:
    """Held-out rows have a folder of their own, so that nobody trains on them by oversight."""
    return forge.datasets_dir / ("" if split == "train" else split) / f"{dataset}.jsonl"


def manifest_path(forge: Forge) -> Path:
    return forge.datasets_dir / "manifest.json"


def read_manifest(forge: Forge) -> Manifest:
    if not manifest_path(forge).exists():
        raise InputError(f"{forge.root} has no finished datasets. Run `harnessforge distill` first.")
    return read_json(manifest_path(forge), Manifest)


def read_sft(
    forge: Forge, dataset: Literal["sft", "segments", "dead_ends"] = "sft", split: Split = "train"
) -> Iterator[SftRow]:
    return read_lines(dataset_path(forge, dataset, split), SftRow)


def read_dpo(forge: Forge, split: Split = "train") -> Iterator[DpoRow]:
    return read_lines(dataset_path(forge, "dpo", split), DpoRow)
