"""Settings for distilling episodes into cards and datasets."""

from harnessforge.settings.base import Positive, Section


class SignalSettings(Section, frozen=True):
    stuck_failures: Positive = 3


class DistillSettings(Section, frozen=True):
    include: tuple[str, ...] = ()
    """Kinds of episode to let in that stay out by default, such as `scripted`, `replayed` or `reference`."""
