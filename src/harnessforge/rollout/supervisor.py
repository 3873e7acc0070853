"""What the episodes of one run share: the cost limit, the order to stop, and whoever is watching."""

import threading
from collections.abc import Callable, Iterable, Sequence

from harnessforge.errors import PausedError
from harnessforge.records.episode import EpisodeInfo, Result
from harnessforge.records.messages import Usage
from harnessforge.records.steps import Step

Person = Callable[[str], str]
"""Shows a text to whoever plays the Mentor, and returns their answer."""


class Watcher:
    """Is told of progress, from the episodes' threads. This one ignores it."""

    def stepped(self, info: EpisodeInfo, steps: Sequence[Step]) -> None:
        """`steps` is the whole episode so far."""

    def ended(self, info: EpisodeInfo, result: Result) -> None:
        pass


class Supervisor:
    def __init__(
        self, max_cost: float | None = None, watcher: Watcher | None = None, person: Person | None = None
    ) -> None:
        self.max_cost, self.watcher, self.person = max_cost, watcher or Watcher(), person
        self.spent = 0.0
        self.stop = threading.Event()
        self._lock = threading.Lock()

    def charge(self, usages: Iterable[Usage]) -> None:
        cost = sum(usage.cost or 0 for usage in usages)
        with self._lock:
            self.spent += cost

    def check_running(self) -> None:
        if self.stop.is_set():
            raise PausedError("Interrupted. Run the same command to go on.")

    def check_budget(self) -> None:
        """Comes before anything that leads to a model call."""
        self.check_running()
        if self.max_cost is not None and self.spent >= self.max_cost:
            raise PausedError(
                f"Paused: ${self.spent:.2f} is spent, and the limit is ${self.max_cost:.2f}. "
                "Run the same command with a higher --max-cost to go on."
            )
