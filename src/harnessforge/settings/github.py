"""Settings for reading hint material from GitHub. The token comes from `GITHUB_TOKEN`, never from here."""

from typing import Annotated

from msgspec import Meta

from harnessforge.settings.base import Count, Section, Timeout


class GitHubSettings(Section, frozen=True):
    enabled: bool = True
    api_url: Annotated[str, Meta(pattern=r"^https?://[^\s/@]+(/\S*)?$")] | None = None
    """For a mirror or a proxy of the REST API. None is GitHub's own."""
    timeout: Timeout = 20
    max_wait: Count = 60
    """The longest wait for a rate limit, in seconds. Past it, git stands in."""
    cache_days: Count = 30
