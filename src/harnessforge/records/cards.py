"""What `distill` finds: an analysis of each episode, and a card for each task."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from harnessforge.records.episode import Origin, Status
from harnessforge.records.files import Record
from harnessforge.records.forge import Forge, natural_order
from harnessforge.records.lines import read_lines
from harnessforge.settings.distill import Grade

Split = Literal["train", "held_out"]
MomentType = Literal["first_test_run", "stuck", "hint_received", "direction_change", "near_completion", "all_pass"]


class Moment(Struct, frozen=True):
    turn: int
    type: MomentType
    detail: str = ""


class Segment(Struct, frozen=True, kw_only=True):
    """Turns in which one failure outlived several attempts to fix it."""

    start: int
    end: int
    stuck_at: int
    """The turn at which the Dev first counted as stuck."""
    hint_level: int
    resolution: Literal["unaided", "hint", "feedback", "unresolved"]
    error: str


class DeadEnd(Struct, frozen=True, kw_only=True):
    """Work from `start` on that turn `end` reverted."""

    start: int
    end: int
    files: tuple[str, ...]


class Phase(Struct, frozen=True):
    name: Literal["explore", "plan", "code", "debug"]
    start: int
    end: int


class Point(Struct, frozen=True):
    """How the hidden tests stood after a turn."""

    turn: int
    passed: int
    broken: int = 0
    """Guards that did not pass."""


class Contamination(Struct, frozen=True, kw_only=True):
    score: float
    suspected_memory: bool = False
    evidence: tuple[str, ...] = ()


class Analysis(Record, kw_only=True):
    """A line of `datasets/episodes.jsonl`. Every episode has one, whether or not it became training data."""

    episode: str
    label: str = ""
    model: str | None = None
    origin: Origin = "model"
    status: Status | None = None
    """None while the episode is running or interrupted."""
    total_turns: int = 0
    max_hint_level: int = 0
    unaided: bool = True
    task_id: str | None = None
    """Its milestone's card. None if it was imported, or the plan has changed since."""
    split: Split = "train"
    rl_value: Grade = "medium"
    dropped: str | None = None
    """Why it gave no SFT row; None if it gave one."""
    contamination: Contamination | None = None
    """None without a reference solution to compare with."""
    efficient: bool = False
    gradual: bool = False
    """Passing targets climbed to all of them in more than one rise."""
    key_moments: list[Moment] = []
    stuck_segments: list[Segment] = []
    dead_ends: list[DeadEnd] = []
    phases: list[Phase] = []
    targets: int = 0
    progress: list[Point] = []


class Difficulty(Struct, frozen=True, kw_only=True):
    """Measured on the episodes that count as evidence. With none, every figure is None."""

    level: int | None = None
    """From 1 to 5."""
    episodes: int = 0
    pass_rate: float | None = None
    unaided_pass_rate: float | None = None
    """Of the episodes that were not handed a hint at a fork."""
    median_turns: float | None = None
    """Of the successes."""
    lowest_hint_level: int | None = None
    """The lowest with which some episode succeeded."""


class TrainingFormats(Struct, frozen=True, kw_only=True):
    """The files that hold rows of this task, relative to the forge directory."""

    sft: str | None = None
    dpo_chosen: str | None = None
    dpo_rejected: str | None = None
    stuck_segment: str | None = None


class Card(Record, kw_only=True):
    """A task: a milestone, or a stuck point within one. The turns, moments and segments are those of `episode`."""

    task_id: str
    """Also the name of its file in `tasks/`."""
    kind: Literal["milestone", "stuck_point"] = "milestone"
    chain: str
    milestone_id: str
    repo: str
    language: str
    license: str | None = None
    base_commit: str
    """The milestone's start, in the chain's git store."""
    description: str
    test_cmd: str
    split: Split = "train"
    episode: str
    """The best episode of a milestone, or the one that got stuck."""
    origin: Origin = "model"
    trajectory_file: str
    turn: int = 0
    """A stuck point starts after this turn, from `snapshot` and `scratch`. Some target was seen to fail there."""
    snapshot: str | None = None
    scratch: str | None = None
    total_turns: int
    hints_received: int
    key_moments: list[Moment] = []
    stuck_segments: list[Segment] = []
    dead_ends: list[DeadEnd] = []
    phases: list[Phase] = []
    progress: list[Point] = []
    contamination_score: float | None = None
    suspected_memory: bool = False
    difficulty: Difficulty = field(default_factory=Difficulty)
    rl_value: Grade
    training_formats: TrainingFormats = field(default_factory=TrainingFormats)

    @property
    def useful(self) -> bool:
        return self.rl_value != "low" and self.difficulty.episodes > 0


def card_path(forge: Forge, task_id: str) -> Path:
    return forge.tasks_dir / f"{task_id}.yaml"


def analyses_path(forge: Forge) -> Path:
    return forge.datasets_dir / "episodes.jsonl"


def read_cards(forge: Forge) -> list[Card]:
    from harnessforge.records.documents import read_yaml

    paths = sorted(forge.tasks_dir.glob("[!.]*.yaml"), key=lambda path: natural_order(path.stem))
    return [read_yaml(path, Card) for path in paths]


def read_analyses(forge: Forge) -> Iterator[Analysis]:
    """Nothing before the first `distill`."""
    return read_lines(analyses_path(forge), Analysis)
