"""Settings for exports."""

from typing import Literal

from harnessforge.settings.base import Positive, Section


class ExportSettings(Section, frozen=True):
    tokenizer: str | None = None
    """A folder or hub name. Its chat template is checked, and it measures rows for `max_length`."""
    max_length: Positive | None = None
    reasoning: Literal["inline", "field", "omit"] = "inline"
    """`inline` writes it in `<think>` tags, which no Qwen template drops. `field` is `reasoning_content`."""
    hints_as_user: bool = False
    """Moves each hint out of the tool result into a user's turn, where the trainer allows one there."""
