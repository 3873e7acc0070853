"""What it takes to sit in the Dev's seat."""

from typing import NamedTuple, Protocol

from harnessforge.records.episode import ForkPoint, Seat
from harnessforge.records.messages import Message, Tool
from harnessforge.rollout.episode import Episode


class Briefing(NamedTuple):
    """What an episode offers any Dev. A scaffold may wrap the task in prompts of its own."""

    system: str
    task: str
    tools: tuple[Tool, ...]
    repo: str = ""
    milestone_id: str = ""
    rollout: int = 1
    fork: ForkPoint | None = None

    @property
    def prompt(self) -> tuple[Message, ...]:
        return Message(role="system", content=self.system), Message(role="user", content=self.task)


class Dev(Protocol):
    """One Dev serves every episode of a run, from several threads."""

    def check(self) -> None:
        """Raises, before any long work, if this Dev cannot work: a wrong key, URL or model, or a missing extra."""

    def seat(self, briefing: Briefing) -> Seat:
        """Who this is, and exactly what its model is sent before the first turn."""

    def work(self, episode: Episode) -> None:
        """Takes turns until `episode.done`, or gives up by returning. The episode may have turns already."""
