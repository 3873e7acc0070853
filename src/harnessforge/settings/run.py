"""Settings for running chains."""

from typing import Annotated, Literal

from msgspec import Meta

from harnessforge.settings.base import Count, Positive, Seconds, Section

Policy = Literal["rules", "failures", "human", "off"]
Harness = Literal["v0", "v1", "v2", "v3"]


class RunSettings(Section, frozen=True):
    dev: str = "builtin"
    label: str | None = None
    rollouts: Positive = 1
    max_turns: Positive = 100
    max_cost: Annotated[float, Meta(ge=0)] | None = None
    command_timeout: Seconds = 120
    harness: Harness = "v0"
    jobs: Positive = 4
    replies: str | None = None
    """For the `replay` Dev: a file of replies, or the label of a recorded run."""
    claude_command: str = "claude"


class MentorSettings(Section, frozen=True):
    policy: Policy = "rules"
    silent_turns: Count = 8
    same_failures: Positive = 3
    first_hint_turns: Positive = 12
    next_hint_turns: Positive = 5
    ask_gap: Count = 5
    failed_runs: tuple[Positive, Positive, Positive, Positive] = (3, 5, 8, 12)
    model: str | None = None
    base_url: str | None = None


class ForkSettings(Section, frozen=True):
    samples: Positive = 2
    """Continuations on each side of a fork point."""
    points: Count = 3
    """The most fork points taken from one episode."""
