"""Look at a forge, judge its episodes, and compare two of its runs. Nothing here calls a model or runs a test."""

from pathlib import Path

from harnessforge.errors import InputError
from harnessforge.records.cards import read_analyses
from harnessforge.records.forge import Forge
from harnessforge.records.reviews import Review, read_reviews, write_review
from harnessforge.records.trajectory import Trajectory, find_trajectory
from harnessforge.report.comparison import Comparison, compare_rows
from harnessforge.report.rows import read_rows
from harnessforge.report.sampling import varied_sample
from harnessforge.report.site import Site


def report(forge: Forge) -> Path:
    """Brings the static pages and `summary.md` under `report/` up to date, and returns the overview's path.

    It is safe during a run. Only pages whose records have changed are rendered again.
    """
    _require(forge)
    with forge.lock("report"):
        return Site(forge).build()


def compare(forge: Forge, a: str, b: str) -> Comparison:
    """Compares two runs, named by label or by model, on the milestones that both finished."""
    _require(forge)
    return compare_rows(read_rows(forge), a, b)


def review_sample(forge: Forge, size: int = 10, *, chain: str | None = None, label: str | None = None) -> list[str]:
    """The ids of up to `size` finished episodes that nobody has reviewed, spread over outcomes and repositories."""
    _require(forge)
    if size < 1:
        raise InputError(f"A sample of {size} is empty. Ask for 1 or more.")
    rows = [row for row in read_rows(forge) if chain in (None, row.chain) and label in (None, row.label)]
    if not rows:
        asked = "".join(f" of {what} {name!r}" for what, name in (("chain", chain), ("run", label)) if name)
        raise InputError(f"{forge.root} has no episode{asked}. `harnessforge status` shows what has run.")
    reviewed = read_reviews(forge)
    waiting = [row for row in rows if (row.judged or row.status == "unknown") and row.id not in reviewed]
    scored = ((found.episode, found.contamination) for found in read_analyses(forge))
    suspected = {episode for episode, contamination in scored if contamination and contamination.suspected_memory}
    return [row.id for row in varied_sample(waiting, size, suspected)]


def reviewable(forge: Forge, episode: str) -> Trajectory:
    """The episode that `episode` names, if it has ended. A judgement of half an episode would outlive what it saw."""
    trajectory = find_trajectory(forge, episode)
    if (result := trajectory.result()) is None or result.status == "error":
        raise InputError(f"{trajectory.id} is not finished. Let `harnessforge run` finish it, then review it.")
    return trajectory


def review(forge: Forge, episode: str, *, keep: bool, note: str = "") -> Review:
    """Keeps or drops an episode, in place of any earlier judgement. The next `distill` honours it."""
    return write_review(forge, reviewable(forge, episode), keep=keep, note=note)


def _require(forge: Forge) -> None:
    if not forge.root.is_dir():
        raise InputError(f"There is no forge at {forge.root}. Name one with --dir, or start with `harnessforge plan`.")
