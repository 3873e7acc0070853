"""What passes between the driver and a worker. They share no file system, and no key passes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import harnessforge
from harnessforge.errors import ForgeError
from harnessforge.records.episode import EpisodeInfo, Result
from harnessforge.records.files import digest
from harnessforge.records.messages import Json
from harnessforge.records.steps import Step
from harnessforge.records.trajectory import Trajectory


class Job(NamedTuple):
    """One episode to bring to its end; or, with no `episode`, the run's next episodes to begin."""

    chain: str
    episode: str | None
    label: str
    settings: Json
    endpoints: dict[str, str]
    """The driver's variables that name an endpoint."""
    files: dict[str, bytes]
    """By path in the forge directory."""
    objects: bytes
    """A git pack, which completes `roots`."""
    roots: list[str]
    spent: float


class Stepped(NamedTuple):
    """The worker waits until the step is recorded, and is then told what the whole run has spent."""

    objects: bytes
    step: Step


class Recorded(NamedTuple):
    info: EpisodeInfo
    result: Result | None
    diff: bytes | None


class Ended(NamedTuple):
    objects: bytes
    records: list[Recorded]
    """The episodes that the job began or worked on."""
    waiting: list[str]
    error: ForgeError | None


def code_id() -> str:
    """Names this copy of HarnessForge. Two checkouts of one version can word a prompt or judge a tree differently."""
    package = Path(harnessforge.__file__).parent
    return digest([path.read_text(encoding="utf-8") for path in sorted(package.rglob("*.py"))])


def kept_trees(info: EpisodeInfo, result: Result | None) -> Iterator[str]:
    return filter(None, (info.start_tree, info.witness_tree, result.final_tree if result else None))


def last_trees(steps: Sequence[Step]) -> list[str]:
    """The snapshot from which an episode with these steps goes on."""
    return [tree for step in steps[-1:] for tree in (step.snapshot, step.scratch) if tree]


def record_of(trajectory: Trajectory) -> Recorded:
    diff = trajectory.diff_path.read_bytes() if trajectory.diff_path.exists() else None
    return Recorded(trajectory.info, trajectory.result(), diff)
