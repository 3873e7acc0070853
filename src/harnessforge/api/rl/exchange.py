"""What goes into an environment and what comes out, the same in Python and over HTTP."""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from harnessforge.errors import ForgeError
from harnessforge.records.messages import Json

TOKEN_VARIABLE = "HARNESSFORGE_TOKEN"
CallProtocol = Literal["tools", "text"]
Action = str | Json
"""The model's whole reply: its text, or an OpenAI-style assistant message."""


class Observation(Struct, frozen=True, kw_only=True):
    episode: str
    messages: list[Json] = []
    """OpenAI-style messages to append: the whole prompt after `reset`, and the results after `step`."""
    tools: list[Json] = []
    """After `reset`, under the `tools` protocol."""
    turn: int = 0
    state: str = ""
    """The same for any two workspaces that hold the same files."""
    valid: bool = True
    """Whether the reply held a call, and all its calls were well-formed."""
    hint_level: int = 0
    done: bool = False
    won: bool = False
    reward: float | None = 0.0
    """0 until the episode is done. None after an error, which says nothing about the policy."""
    error: str | None = None

    def checked(self) -> "Observation":
        """For a trainer that has no way to leave a sample out."""
        if self.error:
            raise ForgeError(f"{self.episode} has no reward: {self.error}")
        return self


class Episodes(Protocol):
    """A batched environment. Answers come in the order asked, and calls may come from many threads."""

    def tasks(self, *, stuck_points: bool = False, protocol: CallProtocol = "tools") -> list[str]:
        """Each milestone as `NAME/M1`; with `stuck_points`, also each recorded one as `NAME/M1/EPISODE@TURN`."""

    def reset(
        self, tasks: Sequence[str], *, protocol: CallProtocol = "tools", model: str | None = None
    ) -> list[Observation]:
        """Begins a new episode for each task.

        Naming `model` states that it is sent exactly these messages, and that actions are its whole replies. Only
        then can the episodes become SFT data.
        """

    def step(self, actions: Mapping[str, Action]) -> list[Observation]:
        """One turn of each episode, by its id."""

    def end(self, episodes: Sequence[str]) -> list[Observation]:
        """Grades these episodes as they stand, such as when the trainer's own limit is reached."""
