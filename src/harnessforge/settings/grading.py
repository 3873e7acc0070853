"""Settings for running hidden tests."""

from harnessforge.settings.base import Positive, Seconds, Section


class GradingSettings(Section, frozen=True):
    timeout: Seconds = 900
    jobs: Positive | None = None
    """Test runs at once. The default is one for each core."""
