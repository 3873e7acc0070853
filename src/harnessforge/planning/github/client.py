"""Reads GitHub's REST API one request at a time, through a cache on disk. After one failure it asks no more."""

import logging
import os
import threading
import time
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from harnessforge.records.files import digest, write_bytes
from harnessforge.settings.base import cache_dir
from harnessforge.settings.github import GitHubSettings

if TYPE_CHECKING:
    import githubkit
    from githubkit.exception import GitHubException
    from githubkit.typing import RetryOption

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_PAGES = 10
RETRIES = 2
_ABSENT = (404, 410, 422)


class _UnavailableError(Exception):
    """GitHub cannot be used. The message is the cause and the next step."""


def token_for(api_url: str | None) -> str | None:
    """The user's token, unless it would go in the clear to another machine."""
    url = urlsplit(api_url or "https:")
    is_safe = url.scheme == "https" or url.hostname in ("localhost", "127.0.0.1", "::1")
    return (os.environ.get("GITHUB_TOKEN", "").strip() or None) if is_safe else None


class Client:
    """Safe to use from many threads. GitHub asks for requests to be made one after another."""

    def __init__(self, repo: str, settings: GitHubSettings) -> None:
        self._repo, self._settings = repo, settings
        self._token = token_for(settings.api_url)
        self._lock = threading.Lock()
        self._stopped = self._found = False
        self._spent_until = 0.0

    def read(self, path: str, kind: type[T]) -> list[T]:
        """Every item under a path of the repository, or its one object. Empty if there is none or none can be had."""
        cached = (
            cache_dir() / "github" / f"{digest(self._settings.api_url, self._repo.lower(), path, kind.__name__)}.json"
        )
        with self._lock:
            fresh = cached.exists() and time.time() - cached.stat().st_mtime < self._settings.cache_days * 86400
            if not fresh and not self._stopped:
                try:
                    write_bytes(cached, msgspec.json.encode(self._fetch(path, kind)))
                except _UnavailableError as error:
                    self._stopped = True
                    log.warning("Hints for %s come from git where GitHub's are missing: %s", self._repo, error)
            items = msgspec.json.decode(cached.read_bytes()) if cached.exists() else []
        return [msgspec.convert(item, kind) for item in items]

    def _fetch(self, path: str, kind: type[T]) -> list[T]:
        # A repository that the token cannot see answers 404 for everything, which must not be cached as "none".
        if path and not self._found and self._get("", {}) is None:
            raise _UnavailableError("GitHub does not show this repository. If it is private, set GITHUB_TOKEN.")
        self._found = bool(path)
        items: list[T] = []
        for page in range(1, MAX_PAGES + 1):
            response = self._get(f"/{path}".rstrip("/"), {"per_page": 100, "page": page} if path[-1:].isalpha() else {})
            if response is None:
                break
            try:
                body = msgspec.json.decode(response.content)
                items += [msgspec.convert(item, kind) for item in (body if isinstance(body, list) else [body])]
            except msgspec.DecodeError:
                raise _UnavailableError("the answer is not GitHub's API. Check `api_url` under [github].") from None
            if "next" not in response.raw_response.links:
                break
        return items

    def _get(self, path: str, query: dict[str, int]) -> "githubkit.Response[Any] | None":
        from githubkit.exception import GitHubException, RateLimitExceeded, RequestFailed

        wait = self._spent_until - time.time()
        if wait > self._settings.max_wait:
            raise _UnavailableError(self._limited(wait))
        time.sleep(max(wait, 0))
        try:
            response = self._api.request("GET", f"repos/{self._repo}{path}", params=query)
        except RateLimitExceeded as error:
            raise _UnavailableError(self._limited(error.retry_after.total_seconds())) from None
        except RequestFailed as error:
            if (status := error.response.status_code) in _ABSENT:
                return None
            advice = "Check GITHUB_TOKEN." if status in (401, 403) else "Plan again later."
            raise _UnavailableError(f"GitHub answered HTTP {status}. {advice}") from None
        except GitHubException:
            advice = "Check the network, or set `enabled = false` under [github]."
            raise _UnavailableError(f"GitHub cannot be reached. {advice}") from None
        reset = response.headers.get("x-ratelimit-reset", "")
        if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdigit():
            self._spent_until = int(reset)
        return response

    def _limited(self, seconds: float) -> str:
        advice = "Plan again then" if self._token else "Set GITHUB_TOKEN for a higher one, or plan again then"
        return f"the rate limit is spent for {max(1, round(seconds / 60))} min. {advice}; what was read is kept."

    @cached_property
    def _api(self) -> "githubkit.GitHub[Any]":
        from githubkit import GitHub

        settings = self._settings
        return GitHub(
            self._token, base_url=settings.api_url, timeout=settings.timeout, http_cache=False, auto_retry=self._retry
        )

    def _retry(self, error: "GitHubException", count: int) -> "RetryOption":
        from githubkit.exception import RateLimitExceeded, RequestFailed
        from githubkit.typing import RetryOption

        # githubkit takes a wait of zero for a minute.
        wait = max(error.retry_after.total_seconds(), 0.1) if isinstance(error, RateLimitExceeded) else 0.5 * 2**count
        passing = isinstance(error, RateLimitExceeded) or (
            isinstance(error, RequestFailed) and error.response.status_code >= 500
        )
        return RetryOption(passing and count < RETRIES and wait <= self._settings.max_wait, timedelta(seconds=wait))
