"""The Dev that repeats recorded replies. The commands, hints and grading really run again."""

import json
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from harnessforge.errors import InputError
from harnessforge.records.documents import read_yaml
from harnessforge.records.episode import ForkPoint, Seat
from harnessforge.records.files import Record
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Reply, ToolCall
from harnessforge.records.trajectory import trajectories
from harnessforge.rollout.devs.protocol import Briefing
from harnessforge.rollout.episode import Episode


class Turn(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A reply as a person writes it: prose, then any of the tools."""

    say: str = ""
    plan: str | None = None
    bash: str | None = None
    ask_mentor: str | None = None
    submit: bool = False

    def reply(self, number: int) -> Reply:
        given = {
            "plan": ("steps", self.plan),
            "bash": ("command", self.bash),
            "ask_mentor": ("question", self.ask_mentor),
        }
        calls = [(tool, {key: value}) for tool, (key, value) in given.items() if value is not None]
        calls += [("submit", {})] * self.submit
        return Reply(
            text=self.say.strip(),
            calls=tuple(
                ToolCall(f"call_{number}_{index}", tool, json.dumps(arguments, ensure_ascii=False))
                for index, (tool, arguments) in enumerate(calls, 1)
            ),
        )


class Take(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The replies for one milestone. Without `rollout`, for every rollout that has none of its own."""

    milestone: str
    rollout: int | None = None
    fork: Literal["hinted", "unhinted"] | None = None
    origin: Literal["scripted", "replayed"] = "scripted"
    model: str | None = None
    turns: list[Turn]


class Script(Record, kw_only=True, forbid_unknown_fields=True):
    episodes: list[Take]


class ReplayDev:
    def __init__(self, forge: Forge) -> None:
        self.forge, self.source = forge, forge.settings.run.replies
        if not self.source:
            raise InputError("The replay Dev needs replies. Give --replies a file, or the label of a recorded run.")
        self.script = read_yaml(Path(self.source), Script) if Path(self.source).is_file() else None

    def check(self) -> None:
        if not self.script and not any(found.info.label == self.source for found in trajectories(self.forge)):
            raise InputError(
                f"--replies {self.source} is neither a file nor the label of a run. `status` lists labels."
            )

    def seat(self, briefing: Briefing) -> Seat:
        who, _ = self._replies(briefing.repo, briefing.milestone_id, briefing.rollout, briefing.fork)
        return who if who.prompt else replace(who, prompt=briefing.prompt, tools=briefing.tools)

    def work(self, episode: Episode) -> None:
        info = episode.info
        _, replies = self._replies(info.repo, info.milestone_id, info.rollout, info.parent)
        for reply in replies[episode.turn - (info.parent.turn if info.parent else 0) :]:
            if not episode.done:
                episode.take_turn(reply)

    def _replies(self, repo: str, milestone: str, rollout: int, fork: ForkPoint | None) -> tuple[Seat, list[Reply]]:
        side = None if fork is None else "hinted" if fork.hint_level else "unhinted"
        if self.script:
            takes = {
                take.rollout: take for take in self.script.episodes if (take.milestone, take.fork) == (milestone, side)
            }
            if take := takes.get(rollout) or takes.get(None):
                replies = [turn.reply(number) for number, turn in enumerate(take.turns, fork.turn + 1 if fork else 1)]
                return Seat(dev="replay", model=take.model, origin=take.origin), replies
        elif fork is None:
            for found in trajectories(self.forge, repo, milestone):
                if (found.info.label, found.info.rollout, found.info.parent) == (self.source, rollout, None):
                    seat = found.info.seat
                    origin = "replayed" if seat.origin == "model" else seat.origin
                    who = replace(seat, dev="replay", origin=origin)
                    return who, [step.reply for step in found.steps() if step.reply]
        what = f"the {side} side of a fork" if side else f"rollout {rollout}"
        raise InputError(f"{self.source} has no replies for {repo} {milestone}, {what}. Add them, or use --milestone.")
