"""Settings for rating repositories."""

from harnessforge.settings.base import Count, Positive, Section, Share


class ScreenSettings(Section, frozen=True):
    min_tests: Count = 50
    min_recent_commits: Count = 100
    """In the six months before the newest commit."""
    min_lines: Count = 10_000
    max_lines: Count = 500_000
    min_tags: Count = 3
    sample_files: Positive = 12
    """How many test files are run to try the environment."""
    min_passing: Share = 0.8
    """The share of the sampled files that must load, and of their tests that must pass."""
    popular_stars: Count = 1000
    """From this many stars, a model has probably been trained on the repository many times over."""
