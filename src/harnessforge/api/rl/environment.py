"""Episodes that a trainer drives with `reset` and `step`. Hints, grading and the record are those of any run."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Self, get_args

from harnessforge.api.rl.actions import reply_of
from harnessforge.api.rl.exchange import Action, CallProtocol, Observation
from harnessforge.api.rl.rewards import hint_level, reward
from harnessforge.api.rl.tasks import Policy, Task, read_task, stuck_tasks
from harnessforge.api.run import load_chains
from harnessforge.errors import BusyError, ForgeError, InputError
from harnessforge.jobs import side_by_side
from harnessforge.records.forge import Forge, checked_name
from harnessforge.records.messages import Reply
from harnessforge.rollout.episode import Episode
from harnessforge.rollout.workbench import snapshot_after

log = logging.getLogger(__name__)


@dataclass
class _Open:
    episode: Episode
    lock: threading.Lock = field(default_factory=threading.Lock)
    used: float = field(default_factory=time.monotonic)


class Environment:
    """The `exchange.Episodes` of the named chains, by default all. Close it, or use it in a `with` block."""

    def __init__(self, forge: Forge, names: Sequence[str] = ()) -> None:
        self._settings, self._jobs = forge.settings.serve, forge.settings.run.jobs
        if forge.settings.mentor.policy == "human":
            raise InputError("The human Mentor needs a terminal. Choose another --mentor.")
        checked_name(forge.settings.run.label or "rl", "label")
        self._chains = {chain.name: chain for chain in load_chains(forge, names or forge.chains(), ())}
        for chain in self._chains.values():
            # A machine with no sandbox is told now, not in the middle of training.
            log.debug("%s runs in the %s sandbox", chain.name, chain.grader.sandboxes.kind)
        self._open: dict[str, _Open] = {}
        self._beginning = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._reclaim, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def tasks(self, *, stuck_points: bool = False, protocol: CallProtocol = "tools") -> list[str]:
        chains = self._chains.values()
        planned = [f"{chain.name}/{milestone.id}" for chain in chains for milestone in chain.plan.milestones]
        return planned + [task for chain in chains if stuck_points for task in stuck_tasks(chain, protocol)]

    def reset(
        self, tasks: Sequence[str], *, protocol: CallProtocol = "tools", model: str | None = None
    ) -> list[Observation]:
        if isinstance(tasks, str) or protocol not in get_args(CallProtocol):
            raise InputError('Give reset a list of tasks, and the protocol "tools" or "text".')
        wanted = {text: read_task(self._chains, text, protocol) for text in dict.fromkeys(tasks)}
        with self._beginning:
            if self._closed.is_set():
                raise InputError("The environment is closed. Make a new one.")
            if len(self._open) + len(tasks) > self._settings.max_episodes:
                raise BusyError(
                    f"{len(self._open)} episodes are open, and {len(tasks)} more would pass the limit of "
                    f"{self._settings.max_episodes}. End some, or raise `max_episodes` under [serve]."
                )
            return [self._begin(wanted[text], Policy(protocol, model)) for text in tasks]

    def step(self, actions: Mapping[str, Action]) -> list[Observation]:
        # Every action is read before any runs, so a bad batch changes nothing.
        held = {episode: self._held(episode) for episode in actions}
        replies = [(one, reply_of(actions[episode], one.episode)) for episode, one in held.items()]
        return side_by_side(lambda pair: self._advance(*pair), replies, self._jobs)

    def end(self, episodes: Sequence[str]) -> list[Observation]:
        return side_by_side(lambda one: self._advance(one, None), [*map(self._held, episodes)], self._jobs)

    def close(self) -> None:
        """Stops every sandbox. An episode that is still open is recorded as an error, never as a failure."""
        with self._beginning:
            self._closed.set()
        for one in list(self._open.values()):
            with one.lock:
                self._abandon(one, "The environment was closed.")

    def _begin(self, task: Task, policy: Policy) -> Observation:
        episode = Episode(task.chain, task.begin(policy))
        self._open[episode.info.id] = _Open(episode)
        messages = [message.as_openai() for message in episode.messages()]
        return self._observed(episode)(messages=messages, tools=[tool.as_openai() for tool in episode.info.seat.tools])

    def _held(self, episode: str) -> _Open:
        if not (one := self._open.get(episode)):
            raise InputError(f"{episode[:200]!r} is not open: it is done, unknown, or was idle too long. Call reset.")
        one.used = time.monotonic()
        return one

    def _advance(self, one: _Open, reply: Reply | None) -> Observation:
        """Takes a turn; without `reply`, ends the episode."""
        episode = one.episode
        with one.lock:
            if episode.info.id not in self._open:
                return Observation(episode=episode.info.id, done=True, reward=None, error="It has already ended.")
            try:
                steps = episode.take_turn(reply) if reply else []
                result = episode.finish("trainer_limit") if episode.done or not reply else None
            except (ForgeError, OSError) as error:
                self._abandon(one, str(error))
                return Observation(episode=episode.info.id, done=True, reward=None, error=str(error))
            one.used = time.monotonic()
            if result:
                del self._open[episode.info.id]
            results = [m for m in episode.messages() if steps and m.turn == episode.turn and m.role != "assistant"]
            return self._observed(episode)(
                messages=[message.as_openai() for message in results],
                valid=not any(step.malformed for step in steps),
                done=bool(result),
                won=bool(result and result.status == "success" and "tampered" not in result.flags),
                reward=reward(result, episode.steps, self._settings) if result else 0.0,
            )

    def _observed(self, episode: Episode) -> Callable[..., Observation]:
        state = snapshot_after(episode.info, episode.steps).tree
        level = hint_level(episode.steps)
        return partial(Observation, episode=episode.info.id, turn=episode.turn, state=state, hint_level=level)

    def _abandon(self, one: _Open, reason: str) -> None:
        if self._open.pop(one.episode.info.id, None):
            try:
                with closing(one.episode):
                    one.episode.fail(ForgeError(reason))
            except (ForgeError, OSError) as error:
                log.warning("%s could not be recorded as an error: %s", one.episode.info.id, error)

    def _reclaim(self) -> None:
        idle = self._settings.idle_seconds
        while not self._closed.wait(min(idle / 4, 60)):
            for one in list(self._open.values()):
                if time.monotonic() - one.used > idle and one.lock.acquire(blocking=False):
                    try:
                        self._abandon(one, f"Abandoned: no step came for {idle:g} seconds.")
                    finally:
                        one.lock.release()
