"""Settings for reading hint material from GitHub."""

from harnessforge.settings.base import Section


class GitHubSettings(Section, frozen=True):
    enabled: bool = True
