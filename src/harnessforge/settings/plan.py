"""Settings for mining milestones."""

from harnessforge.settings.base import Positive, Section


class PlanSettings(Section, frozen=True):
    min_lines: Positive = 80
    max_lines: Positive = 600
    bundle: bool = True
    repeats: Positive = 3
