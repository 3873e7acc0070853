"""Does one job on a node, with the ordinary Runner and Navigator, in a private copy of the files that it needs.

The copy is never the record. What the driver has not written is done again, so a node may die at any moment.
"""

import logging
import os
import queue
import shutil
import socket
import threading
from collections.abc import Sequence
from logging.handlers import QueueHandler

from filelock import FileLock

from harnessforge.errors import ForgeError, PausedError
from harnessforge.models.address import ENDPOINT_VARIABLES
from harnessforge.records.episode import EpisodeInfo
from harnessforge.records.files import write_bytes
from harnessforge.records.forge import Forge
from harnessforge.records.steps import Step
from harnessforge.records.store import Store
from harnessforge.records.trajectory import Trajectory, trajectories
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.cluster.exchange import Ended, Job, Stepped, code_id, kept_trees, last_trees, record_of
from harnessforge.rollout.devs import make_dev
from harnessforge.rollout.navigator import Navigator
from harnessforge.rollout.runner import Runner
from harnessforge.rollout.supervisor import Supervisor, Watcher
from harnessforge.sandbox.files.slots import Slot
from harnessforge.settings.base import cache_dir

Event = Stepped | Ended | logging.LogRecord | Exception


class Worker:
    """A Ray actor, with a process of its own. The driver calls `greet`, `begin`, and then `next` until the end."""

    def __init__(self, chain: str) -> None:
        self._chain = chain
        self._events: queue.Queue[Event] = queue.Queue()
        self._answers: queue.Queue[float] = queue.Queue()

    def greet(self, roots: Sequence[str]) -> tuple[str, str, list[str]]:
        """The node's name, its `code_id`, and the trees and commits that it has from earlier jobs."""
        path = cache_dir() / "cluster" / f"{self._chain}.git"
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            self._store = Store(path, create=True)
        return socket.gethostname(), code_id(), list(filter(self._store.is_kept, roots))

    def begin(self, job: Job) -> None:
        progress = logging.getLogger("harnessforge")
        progress.addHandler(QueueHandler(self._events))
        progress.setLevel(logging.INFO)
        progress.propagate = False
        # The node's own variables could send the project's code to another endpoint than the driver checked.
        for name in ENDPOINT_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(job.endpoints)
        threading.Thread(target=self._work, args=(job,), daemon=True).start()

    def next(self, spent: float | None) -> Event:
        """`spent` answers the last event, if that was a step."""
        if spent is not None:
            self._answers.put(spent)
        return self._events.get()

    def _work(self, job: Job) -> None:
        try:
            self._events.put(_Copy(job, self._store, self._events, self._answers).work())
        except Exception as error:
            self._events.put(error)


class _Copy(Watcher):
    def __init__(self, job: Job, store: Store, events: "queue.Queue[Event]", answers: "queue.Queue[float]") -> None:
        self._job, self._store, self._events, self._answers = job, store, events, answers
        store.unpack(job.objects)
        for root in job.roots:
            store.keep(root)
        # Held until the process ends. The next job clears it, so a killed one leaves nothing to pile up.
        folder = Slot(job.chain, "forge").path / "forge"
        shutil.rmtree(folder, ignore_errors=True)
        for path, data in job.files.items():
            write_bytes(folder / path, data)
        self._forge = Forge(folder, **job.settings)
        self._forge.store_path(job.chain).parent.mkdir()
        self._forge.store_path(job.chain).symlink_to(store.path)
        self._supervisor = Supervisor(self._forge.settings.run.max_cost, self)
        self._supervisor.spent = job.spent
        self._delivered: list[str] = []

    def work(self) -> Ended:
        job, waiting = self._job, list[str]()
        error: ForgeError | None = None
        before = {found.id: bool(found.result()) for found in trajectories(self._forge)}
        try:
            waiting = self._attempt()
        except PausedError as pause:
            error = pause
        except ForgeError as fault:
            error = type(fault)(f"On the node {socket.gethostname()}: {fault}")
        records = [
            record_of(found)
            for found in trajectories(self._forge)
            if found.id == job.episode or before.get(found.id) != bool(found.result())
        ]
        trees = [tree for record in records for tree in kept_trees(record.info, record.result)]
        return Ended(self._pack(trees), records, waiting, error)

    def _attempt(self) -> list[str]:
        job, forge = self._job, self._forge
        chain = Chain(forge, job.chain)
        if job.episode is None:
            return [found.id for found in Navigator(chain, make_dev(forge), job.label).next_episodes()]
        trajectory = Trajectory(forge.trajectories_dir / job.episode)
        dev = make_dev(forge.configured(model={"name": forge.settings.model.name or trajectory.info.seat.model}))
        # It also learns the model's context window, which decides when the history shrinks.
        dev.check()
        Runner(self._supervisor, 1).episodes(chain, dev, [trajectory])
        return []

    def stepped(self, info: EpisodeInfo, steps: Sequence[Step]) -> None:
        trees = last_trees(steps)
        self._events.put(Stepped(self._pack(trees), steps[-1]))
        self._supervisor.spent, self._delivered = self._answers.get(), trees

    def _pack(self, trees: Sequence[str]) -> bytes:
        return self._store.pack(trees, [*self._job.roots, *self._delivered])
