"""Settings for rating repositories."""

from harnessforge.settings.base import Count, Section


class ScreenSettings(Section, frozen=True):
    min_tests: Count = 50
    min_recent_commits: Count = 100
    min_lines: Count = 10_000
    max_lines: Count = 500_000
    min_tags: Count = 3
