"""An environment manager in the shape that verl-agent takes: a fixed batch, and one text prompt for each step."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace

from harnessforge.api.rl.exchange import Episodes, Observation
from harnessforge.errors import InputError
from harnessforge.records.files import digest
from harnessforge.records.messages import Json

_HELP = re.compile(r"<hf:(mentor|verifier|review)\b.*?</hf:\1>", re.DOTALL)


@dataclass
class _Slot:
    task: str
    seen: Observation
    prompt: str
    turns: list[tuple[str, str]] = field(default_factory=list)

    def text(self, budget: int) -> str:
        """The task, the help of turns that no longer fit, and the newest turns that do."""
        kept: list[str] = []
        for reply, result in reversed(self.turns):
            turn = f"## You\n\n{reply}\n\n## Result\n\n{result}"
            if (budget := budget - len(turn)) < 0 and kept:
                break
            kept.insert(0, turn)
        earlier = self.turns[: len(self.turns) - len(kept)]
        note = [f"[{len(earlier)} earlier turns are left out. Your edits are in place.]"] if earlier else []
        return "\n\n".join(
            [self.prompt, *note, *(m[0] for _, result in earlier for m in _HELP.finditer(result)), *kept]
        )


class EnvironmentManager:
    """`batch_size` tasks at each reset, `group_size` episodes of each. `max_steps` must be the trainer's own."""

    def __init__(
        self,
        environment: Episodes,
        *,
        batch_size: int,
        max_steps: int,
        group_size: int = 1,
        tasks: Sequence[str] = (),
        history_characters: int = 24_000,
        seed: int = 0,
    ) -> None:
        self._environment, self._tasks = environment, list(tasks) or environment.tasks(protocol="text")
        self._batch_size, self._group_size, self._max_steps = batch_size, max(group_size, 1), max_steps
        self._budget, self._random = history_characters, random.Random(seed)
        self._deck: list[str] = []
        self._slots: list[_Slot] = []
        self._steps = 0

    def reset(self, kwargs: Sequence[Json] | None = None) -> tuple[Json, list[Json]]:
        """`kwargs`, the dataset's `env_kwargs`, may name each episode's `task`. Otherwise tasks are dealt in turn."""
        self.close()
        if kwargs is not None and all(row and row.get("task") for row in kwargs):
            tasks = [str(row["task"]) for row in kwargs]
        else:
            tasks = [task for _ in range(self._batch_size) for task in [self._deal()] * self._group_size]
        begun = zip(tasks, self._environment.reset(tasks, protocol="text"), strict=True)
        self._slots, self._steps = [_slot(task, seen) for task, seen in begun], 0
        return self._observations(), self._infos()

    def step(self, text_actions: Sequence[str]) -> tuple[Json, Any, Any, list[Json]]:
        """The trainer goes on sending actions for episodes that are done. Those are ignored, and earn nothing more."""
        if len(text_actions) != len(self._slots):
            raise InputError(f"Give one action for each of the {len(self._slots)} episodes, not {len(text_actions)}.")
        active = [(slot, text) for slot, text in zip(self._slots, text_actions, strict=True) if not slot.seen.done]
        answers = self._environment.step({slot.seen.episode: text for slot, text in active})
        for (slot, text), seen in zip(active, answers, strict=True):
            slot.seen = seen.checked()
            slot.turns.append((text, seen.messages[-1]["content"]))
        self._steps += 1
        if self._steps >= self._max_steps:
            self.close()
        stepped = {slot.seen.episode for slot, _ in active}
        rewards = [slot.seen.reward if slot.seen.episode in stepped else 0 for slot in self._slots]
        dones = [slot.seen.done for slot in self._slots]
        return self._observations(), np.array(rewards, dtype=np.float32), np.array(dones), self._infos()

    def success_evaluator(self, *, total_infos: Sequence[Sequence[Json]], **_: object) -> Json:
        return {"success_rate": np.array([float(infos[-1]["won"]) for infos in total_infos])}

    def close(self) -> None:
        """Grades the episodes that are still open."""
        waiting = [slot for slot in self._slots if not slot.seen.done]
        for slot, seen in zip(waiting, self._environment.end([slot.seen.episode for slot in waiting]), strict=True):
            slot.seen = replace(seen.checked(), valid=slot.seen.valid)

    def _deal(self) -> str:
        self._deck = self._deck or self._random.sample(self._tasks, len(self._tasks))
        return self._deck.pop()

    def _observations(self) -> Json:
        # GiGPO compares the steps that share an anchor: the same files, and the same last result.
        anchors = [digest(s.task, s.seen.state, s.turns[-1][1] if s.turns else "") for s in self._slots]
        return {"text": [slot.text(self._budget) for slot in self._slots], "image": None, "anchor": anchors}

    def _infos(self) -> list[Json]:
        return [
            {"won": s.seen.won, "is_action_valid": np.array(s.seen.valid), "task": s.task, "episode": s.seen.episode}
            for s in self._slots
        ]


def _slot(task: str, seen: Observation) -> _Slot:
    system, user, *history = (message["content"] for message in seen.messages)
    return _Slot(task, seen, f"{system}\n\n{user}", list(zip(history[::2], history[1::2], strict=True)))
