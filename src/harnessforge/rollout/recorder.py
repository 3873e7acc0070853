"""Writes an episode's files. The log only grows, by one whole line at a time, and nothing in it is filtered."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from harnessforge.records.episode import EpisodeInfo, MentorLog, Released, Result
from harnessforge.records.files import write_bytes, write_json
from harnessforge.records.steps import Step
from harnessforge.records.trajectory import Trajectory


def begin(trajectories_dir: Path, info: EpisodeInfo, steps: Sequence[Step] = ()) -> Trajectory:
    """Creates an episode's folder. `episode.json` comes last, so an episode exists only with its whole prefix."""
    trajectory = Trajectory(trajectories_dir / info.id)
    write_bytes(trajectory.steps_path, msgspec.json.Encoder().encode_lines(steps))
    write_json(trajectory.info_path, info)
    return trajectory


class Recorder:
    def __init__(self, trajectory: Trajectory) -> None:
        """Takes up the log where it stopped: half a line is cut off, and the result of an error is withdrawn."""
        self.trajectory = trajectory
        with trajectory.steps_path.open("ab+") as log:
            log.seek(0)
            log.truncate(log.read().rfind(b"\n") + 1)
        trajectory.result_path.unlink(missing_ok=True)
        self.steps = trajectory.steps()

    def append(self, step: Step) -> None:
        with self.trajectory.steps_path.open("ab") as log:
            log.write(msgspec.json.encode(step) + b"\n")
        self.steps.append(step)
        if step.mentor_hint:
            self._write_mentor_log()

    def save(self, diff: bytes, result: Result | None = None) -> None:
        """The result comes last: the Navigator moves on only once the Dev's diff is safe."""
        write_bytes(self.trajectory.diff_path, diff)
        self._write_mentor_log()
        if result:
            write_json(self.trajectory.result_path, result)

    def _write_mentor_log(self) -> None:
        hints = [Released(step.turn_id, step.mentor_hint) for step in self.steps if step.mentor_hint]
        write_json(self.trajectory.mentor_log_path, MentorLog(policy=self.trajectory.info.mentor, hints=hints))
