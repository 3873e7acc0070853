"""Settings for running hidden tests."""

from harnessforge.settings.base import Finite, Positive, Section


class GradingSettings(Section, frozen=True):
    timeout: Finite = 900
    jobs: Positive | None = None
    """Test runs at once. The default is one for each core."""
