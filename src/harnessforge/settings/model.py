"""Settings for a model endpoint. Keys come from the environment, never from here."""

from harnessforge.settings.base import Section


class ModelSettings(Section, frozen=True):
    name: str | None = None
    """`openai/NAME` or `anthropic/NAME`."""
    base_url: str | None = None
