"""A person's judgement of episodes: one file each under `reviews/`, which no other command writes or removes."""

from datetime import UTC, datetime
from pathlib import Path

from harnessforge.records.files import Record, read_json, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.trajectory import Trajectory


class Review(Record, kw_only=True):
    keep: bool
    note: str = ""
    reviewed: datetime | None = None
    episode_started: datetime | None = None
    """Tells the episode that was read from a later one that took its id."""


def review_path(forge: Forge, episode: str) -> Path:
    return forge.root / "reviews" / f"{episode}.json"


def read_reviews(forge: Forge) -> dict[str, Review]:
    """The review of each episode that has one, by episode id."""
    reviews = {}
    for path in sorted(forge.root.glob("reviews/*/*/[!.]*.json")):
        trajectory = Trajectory(forge.trajectories_dir.joinpath(*path.with_suffix("").parts[-3:]))
        review = read_json(path, Review)
        if trajectory.info_path.exists() and review.episode_started in (None, trajectory.info.started):
            reviews[trajectory.id] = review
    return reviews


def write_review(forge: Forge, trajectory: Trajectory, *, keep: bool, note: str = "") -> Review:
    """Records a judgement, in place of any earlier one."""
    review = Review(keep=keep, note=note, reviewed=datetime.now(UTC), episode_started=trajectory.info.started)
    write_json(review_path(forge, trajectory.id), review)
    return review
