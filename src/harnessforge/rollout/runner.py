"""Puts a Dev to work on episodes, a bounded number at once."""

import re
import threading
from collections.abc import Sequence
from pathlib import Path

from harnessforge.errors import BuildError, GitError, ProviderError, SandboxError
from harnessforge.jobs import side_by_side
from harnessforge.records.trajectory import Trajectory
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.devs.protocol import Dev
from harnessforge.rollout.episode import Episode
from harnessforge.rollout.navigator import Navigator, finished
from harnessforge.rollout.supervisor import Supervisor
from harnessforge.settings import Settings


def run_label(settings: Settings) -> str:
    """The label that was set, or one made of what would make two runs incomparable."""
    run, policy = settings.run, settings.mentor.policy
    if run.label:
        return run.label
    model = (settings.model.name or "").partition("/")[2]
    who = {"builtin": [model], "reference": ["reference"], "replay": ["replay", Path(run.replies or "").stem]}
    parts = [
        *who.get(run.dev, [run.dev, model]),
        f"mentor-{policy}" * (policy != "rules"),
        run.harness * (run.harness != "v0"),
    ]
    return re.sub(r"[^\w.+-]+|\.{2,}", "-", "-".join(filter(None, parts)))[-80:].strip("-.+") or "run"


class Runner:
    def __init__(self, supervisor: Supervisor, jobs: int) -> None:
        self.supervisor, self.jobs = supervisor, jobs
        self._seats = threading.Semaphore(jobs)

    def chain(self, navigator: Navigator) -> None:
        """Runs a chain to its end. An error pauses it, and is raised."""
        while True:
            # Making a start builds an environment and runs tests, so it takes a seat too.
            with self._seats:
                waiting = self._next(navigator)
            if not waiting:
                return
            self.episodes(navigator.chain, navigator.dev, waiting)

    def episodes(self, chain: Chain, dev: Dev, trajectories: Sequence[Trajectory]) -> None:
        """Brings each episode to its result. One that has a result is left alone."""

        def seated(trajectory: Trajectory) -> None:
            with self._seats:
                self._work(chain, dev, trajectory)

        waiting = [trajectory for trajectory in trajectories if not finished(trajectory)]
        side_by_side(seated, waiting, self.jobs, self.supervisor.stop)

    def _next(self, navigator: Navigator) -> list[Trajectory]:
        return navigator.next_episodes()

    def _work(self, chain: Chain, dev: Dev, trajectory: Trajectory) -> None:
        with Episode(chain, trajectory, self.supervisor) as episode:
            try:
                if not episode.done:
                    self.supervisor.check_budget()
                    dev.work(episode)
                episode.finish()
            except (ProviderError, SandboxError, BuildError, GitError) as error:
                self.supervisor.check_running()
                episode.fail(error)
                raise
