"""Settings for exports."""

from harnessforge.settings.base import Positive, Section


class ExportSettings(Section, frozen=True):
    tokenizer: str | None = None
    max_length: Positive | None = None
