"""Settings for episodes that an outside agent or trainer drives."""

from typing import Annotated, Literal

from msgspec import Meta

from harnessforge.settings.base import Positive, Seconds, Section, Share


class ServeSettings(Section, frozen=True):
    reward: Literal["verdict", "targets"] = "verdict"
    """1 or 0 by the verdict, or the share of target tests passed."""
    hint_cost: Share = 0.1
    """Taken off the reward for each level of the highest hint."""
    feedback_cost: Share = 0.05
    """Taken off the reward for each failed submission whose feedback the Dev saw, and for each correction."""
    idle_seconds: Seconds = 1800
    """An episode with no step for this long is ended, and its sandbox freed."""
    max_episodes: Positive = 1024
    """The most episodes open at once."""
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8377
