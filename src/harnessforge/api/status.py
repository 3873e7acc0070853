"""Where the work in a forge directory stands."""

from msgspec import Struct

from harnessforge.records.episode import Status
from harnessforge.records.files import read_json
from harnessforge.records.forge import Forge, natural_order
from harnessforge.records.messages import Usage
from harnessforge.records.plan import read_plan
from harnessforge.records.trajectory import Trajectory, summarise, total_usage, trajectories


class EpisodeStatus(Struct):
    id: str
    status: Status | None
    """None while it is running or interrupted."""
    total_turns: int
    max_hint_level: int
    usage: Usage
    reason: str


class ChainStatus(Struct):
    name: str
    milestones: list[str]
    """Empty for imported runs, which have no plan."""
    episodes: list[EpisodeStatus]
    usage: Usage


class _Outline(Struct):
    """What is needed of `result.json`. Skipping the verdicts keeps `status` quick."""

    status: Status
    reason: str
    total_turns: int
    max_hint_level: int
    usage: Usage


def status(forge: Forge) -> list[ChainStatus]:
    """Every chain with its episodes. Safe to call during a run."""
    planned = forge.chains()
    recorded = {folder.name for folder in forge.trajectories_dir.glob("*") if folder.is_dir()}
    chains = []
    for name in sorted({*planned, *recorded}, key=natural_order):
        milestones = [milestone.id for milestone in read_plan(forge, name).milestones] if name in planned else []
        episodes = [_episode(trajectory) for trajectory in trajectories(forge, name)]
        chains.append(ChainStatus(name, milestones, episodes, total_usage(episode.usage for episode in episodes)))
    return chains


def _episode(trajectory: Trajectory) -> EpisodeStatus:
    if trajectory.result_path.exists():
        ended = read_json(trajectory.result_path, _Outline)
        return EpisodeStatus(
            trajectory.id, ended.status, ended.total_turns, ended.max_hint_level, ended.usage, ended.reason
        )
    so_far = summarise(trajectory.steps(), None)
    return EpisodeStatus(trajectory.id, None, so_far.total_turns, so_far.max_hint_level, so_far.usage, "")
