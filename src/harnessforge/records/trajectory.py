"""The folder of one episode. Its log may be cut at any byte: only whole lines count."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from harnessforge.errors import InputError
from harnessforge.records.episode import EpisodeInfo, Result
from harnessforge.records.files import read_json
from harnessforge.records.forge import Forge, natural_order
from harnessforge.records.messages import Usage
from harnessforge.records.steps import Step
from harnessforge.records.verdict import Verdict

_STEP = msgspec.json.Decoder(Step)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError)


class Trajectory:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = "/".join(folder.parts[-3:])

    @property
    def info_path(self) -> Path:
        return self.folder / "episode.json"

    @property
    def steps_path(self) -> Path:
        return self.folder / "trajectory.jsonl"

    @property
    def result_path(self) -> Path:
        return self.folder / "result.json"

    @property
    def diff_path(self) -> Path:
        return self.folder / "final_diff.patch"

    @property
    def mentor_log_path(self) -> Path:
        return self.folder / "mentor_log.json"

    @cached_property
    def info(self) -> EpisodeInfo:
        return read_json(self.info_path, EpisodeInfo)

    def result(self) -> Result | None:
        """None while the episode is running or interrupted."""
        return read_json(self.result_path, Result) if self.result_path.exists() else None

    def steps(self) -> list[Step]:
        data = self.steps_path.read_bytes() if self.steps_path.exists() else b""
        whole = memoryview(data)[: data.rfind(b"\n") + 1]
        try:
            return _STEP.decode_lines(whole)
        except _UNREADABLE:
            return [self._step(number, line) for number, line in enumerate(data.split(b"\n")[:-1], 1)]

    def _step(self, number: int, line: bytes) -> Step:
        try:
            return _STEP.decode(line)
        except _UNREADABLE as error:
            raise InputError(f"{self.steps_path}, line {number}, cannot be read: {error}") from None


def trajectories(forge: Forge, name: str = "*", milestone: str = "*") -> list[Trajectory]:
    """Every episode that has begun, in a stable order."""
    found = (Trajectory(path.parent) for path in forge.trajectories_dir.glob(f"{name}/{milestone}/*/episode.json"))
    return sorted(found, key=lambda trajectory: natural_order(trajectory.id))


def find_trajectory(forge: Forge, episode: str) -> Trajectory:
    """The episode named by its id, by its folder, or by an ending of its id that only it has."""
    wanted = "/" + "/".join(Path(episode).parts[-3:])
    matches = [found for found in trajectories(forge) if f"/{found.id}".endswith(wanted)]
    if len(matches) != 1:
        cause = f"fits {', '.join(found.id for found in matches[:5])}" if matches else f"is not in {forge.root}"
        raise InputError(f"The episode {episode!r} {cause}. Name it as NAME/MILESTONE/EPISODE; `status` lists them.")
    return matches[0]


def total_usage(usages: Iterable[Usage]) -> Usage:
    """The sum. Its cost is unknown if the price of any token is."""
    spent = [usage for usage in usages if usage.input or usage.output or usage.cost]
    costs = [usage.cost for usage in spent if usage.cost is not None]
    return Usage(
        input=sum(usage.input for usage in spent),
        output=sum(usage.output for usage in spent),
        cached=sum(usage.cached for usage in spent),
        cache_write=sum(usage.cache_write for usage in spent),
        cost=sum(costs) if len(costs) == len(spent) else None,
    )


def summarise(steps: Sequence[Step], verdict: Verdict | None) -> Result:
    """The result that these steps and the verdict on their last tree amount to; `error` with no verdict."""
    levels = [step.mentor_hint.level for step in steps if step.mentor_hint]
    tampered = any(step.tampered for step in steps) or bool(verdict and verdict.tampering)
    return Result(
        status="error" if verdict is None else "success" if verdict.passed else "stuck",
        total_turns=steps[-1].turn_id if steps else 0,
        max_hint_level=max(levels, default=0),
        hints_received=len(levels),
        failed_submissions=sum(bool(step.feedback) for step in steps),
        corrections=sum(bool(step.correction) for step in steps),
        verdict=verdict,
        flags=["tampered"] if tampered else [],
        usage=total_usage(usage for step in steps for usage in step.usages),
    )
