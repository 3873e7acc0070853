"""Hands a run's jobs to Ray, which places them, and writes all that comes back into the forge directory.

Only this side writes records, and it listens to one worker for each job. So a job whose node dies goes on from the log,
as after any other stop, and no turn is recorded twice.
"""

import logging
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec

from harnessforge.errors import ForgeError, InputError
from harnessforge.models.address import ENDPOINT_VARIABLES
from harnessforge.records.files import write_json
from harnessforge.records.store import Store
from harnessforge.records.trajectory import Trajectory, trajectories
from harnessforge.rollout import recorder
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.cluster.exchange import Ended, Job, Stepped, code_id, kept_trees, last_trees
from harnessforge.rollout.cluster.worker import Worker
from harnessforge.rollout.devs.protocol import Dev
from harnessforge.rollout.extras import load_extra
from harnessforge.rollout.navigator import Navigator
from harnessforge.rollout.runner import Runner
from harnessforge.rollout.supervisor import Supervisor
from harnessforge.settings import Settings

log = logging.getLogger(__name__)

ATTEMPTS = 4
_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 60


@contextmanager
def ray_runner(address: str, supervisor: Supervisor, settings: Settings) -> Iterator[Runner]:
    """A Runner on the cluster at `address`, or on the one that this process has already joined."""
    ray = load_extra("ray", "ray")
    joined = ray.is_initialized()
    if not joined:
        _join(ray, address)
    try:
        # An episode makes one call at a time, and workers share no semaphore.
        yield RayRunner(ray, supervisor, min(settings.run.jobs, settings.model.max_calls or settings.run.jobs))
    finally:
        if not joined:
            ray.shutdown()


def _join(ray: Any, address: str) -> None:
    try:
        if address != "auto":
            place = urlsplit(f"//{address}")
            if not (place.hostname and place.port) or place.path:
                raise ValueError("it is neither HOST:PORT nor auto")
            # Ray itself tries a closed port for many minutes.
            socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Ray cluster can be joined at {address}: {str(error).rstrip('.')}. Run this on one of its nodes, "
            "with the address that `ray start --head` printed."
        ) from None


class RayRunner(Runner):
    def __init__(self, ray: Any, supervisor: Supervisor, jobs: int) -> None:
        super().__init__(supervisor, jobs)
        # A job runs one command or test run at a time, so with a CPU each no node has more of those than cores.
        self._ray, self._actor = ray, ray.remote(num_cpus=1)(Worker)

    def _next(self, navigator: Navigator) -> list[Trajectory]:
        waiting = self._remotely(navigator.chain, navigator.label, None)
        return [Trajectory(navigator.chain.forge.trajectories_dir / episode) for episode in waiting]

    def _work(self, chain: Chain, dev: Dev, trajectory: Trajectory) -> None:
        self._remotely(chain, trajectory.info.label, trajectory)

    def _remotely(self, chain: Chain, label: str, episode: Trajectory | None) -> list[str]:
        """Does a job, and again on another worker if one is lost. Gives the ids of the episodes that now wait."""
        name, failures, faults = episode.id if episode else chain.name, 0, self._ray.exceptions
        while True:
            self.supervisor.check_running()
            errand = _Errand(self._ray, chain, label, episode, self.supervisor)
            worker = self._actor.remote(chain.name)
            try:
                return errand.carry_out(worker)
            except faults.RayTaskError as error:
                cause = (str(error.cause).strip() or repr(error.cause)).splitlines()[-1]
                raise ForgeError(
                    f"A Ray worker failed on {name}: {cause}. Check that every "
                    "node has HarnessForge in the Python that runs Ray, and room in its cache."
                ) from None
            except faults.RayError as error:
                self.supervisor.check_running()
                failures = 1 if errand.advanced else failures + 1
                if failures == ATTEMPTS:
                    raise ForgeError(
                        f"{name} lost {ATTEMPTS} Ray workers in a row ({' '.join(str(error).split())[:400]}). "
                        "Check the nodes, then run the same command to go on."
                    ) from None
                log.info("%s: its Ray worker was lost; going on from the last recorded turn", name)
            finally:
                if self._ray.is_initialized():
                    self._ray.kill(worker)


class _Errand:
    """One worker's attempt at a job."""

    def __init__(self, ray: Any, chain: Chain, label: str, episode: Trajectory | None, supervisor: Supervisor) -> None:
        self._ray, self._chain, self._label, self._supervisor = ray, chain, label, supervisor
        self._store = Store(chain.forge.store_path(chain.name))
        self._recorder = recorder.Recorder(episode) if episode else None
        self._episodes = [episode] if episode else _walked(chain, label)
        self.advanced = False

    def carry_out(self, worker: Any) -> list[str]:
        roots = self._roots()
        greeting = worker.greet.remote(roots)
        if not self._ray.wait([greeting], timeout=_PATIENCE_SECONDS)[0]:
            log.info("%s is waiting for a free CPU in the Ray cluster", self._chain.name)
        node, theirs, had = self._ray.get(greeting)
        if theirs != code_id():
            raise ForgeError(f"The node {node} has other HarnessForge code than this one. Install the same on both.")
        self._ray.get(worker.begin.remote(self._job(roots, had)))
        spent = None
        while True:
            event, spent = self._ray.get(worker.next.remote(spent)), None
            self._supervisor.check_running()
            if isinstance(event, Stepped):
                spent = self._record_step(event)
            elif isinstance(event, Ended):
                return self._record_end(event)
            elif isinstance(event, logging.LogRecord):
                logging.getLogger(event.name).log(event.levelno, "%s", event.getMessage())
            else:
                raise ForgeError(f"On the node {node}: {type(event).__name__}: {event}")

    def _roots(self) -> list[str]:
        """The commits and trees that the job reads."""
        chain, episode = self._chain, self._recorder
        milestones = [episode.trajectory.info.milestone_id] if episode else [m.id for m in chain.plan.milestones]
        roots = {commit for proof in map(chain.proof, milestones) for commit in (proof.start, proof.end)}
        roots.update(tree for found in self._episodes for tree in kept_trees(found.info, found.result()))
        return sorted(roots.union(last_trees(episode.steps if episode else ())))

    def _job(self, roots: list[str], had: Sequence[str]) -> Job:
        forge, name = self._chain.forge, self._chain.name
        paths = [forge.plan_path(name)]
        for milestone in self._chain.plan.milestones:
            paths += [forge.proof_path(name, milestone.id), *forge.hints_dir(name, milestone.id).glob("*")]
        paths += [path for one in self._episodes for path in (one.info_path, one.steps_path, one.result_path)]
        return Job(
            chain=name,
            episode=self._recorder.trajectory.id if self._recorder else None,
            label=self._label,
            settings=msgspec.to_builtins(forge.settings),
            endpoints={variable: os.environ[variable] for variable in ENDPOINT_VARIABLES if variable in os.environ},
            files={str(path.relative_to(forge.root)): path.read_bytes() for path in paths if path.is_file()},
            objects=self._store.pack(roots, had),
            roots=roots,
            spent=self._supervisor.spent,
        )

    def _record_step(self, event: Stepped) -> float:
        """Objects come before the line that names them."""
        assert self._recorder
        self._store.unpack(event.objects)
        self._recorder.append(event.step)
        self.advanced = True
        self._supervisor.charge(event.step.usages)
        self._supervisor.watcher.stepped(self._recorder.trajectory.info, self._recorder.steps)
        return self._supervisor.spent

    def _record_end(self, event: Ended) -> list[str]:
        self._store.unpack(event.objects)
        for info, result, diff in event.records:
            for tree in kept_trees(info, result):
                self._store.keep(tree)
            if not self._recorder:
                trajectory = recorder.begin(self._chain.forge.trajectories_dir, info)
                if result:
                    write_json(trajectory.result_path, result)
            elif diff is not None:
                self._recorder.save(diff, result)
                if result:
                    self._supervisor.watcher.ended(info, result)
        if event.error:
            raise event.error
        return event.waiting


def _walked(chain: Chain, label: str) -> list[Trajectory]:
    """The episodes from which the Navigator reads where a run stands."""
    found = trajectories(chain.forge, chain.name)
    return [one for one in found if one.info.label == label and not (one.info.parent or one.info.alone)]
