"""Settings for mining milestones."""

from harnessforge.settings.base import Positive, Seconds, Section


class PlanSettings(Section, frozen=True):
    min_lines: Positive = 80
    max_lines: Positive = 600
    bundle: bool = True
    repeats: Positive = 3
    guard_seconds: Seconds = 30
    """A suite that is expected to take longer guards a milestone with its related part only."""
    package_index: str | None = None
    """The index for `pypi:` sources. The default is `PIP_INDEX_URL`, or else the public index."""
