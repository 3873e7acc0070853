"""Finds the texts that belong to a commit. They are as people wrote them: the writer cleans them."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from harnessforge.planning.github.client import Client, token_for
from harnessforge.records.forge import Forge
from harnessforge.settings.github import GitHubSettings

MAX_ISSUES = 4


class Issue(NamedTuple):
    title: str
    body: str


class Pull(NamedTuple):
    title: str
    body: str
    reviews: tuple[str, ...]


class Material(NamedTuple):
    issues: tuple[Issue, ...] = ()
    pulls: tuple[Pull, ...] = ()
    release_lines: tuple[str, ...] = ()
    """The lines of release pages that cite one of the pull requests."""

    @classmethod
    def joined(cls, parts: Sequence["Material"]) -> "Material":
        return cls(
            tuple(dict.fromkeys(issue for part in parts for issue in part.issues)),
            tuple(dict.fromkeys(pull for part in parts for pull in part.pulls)),
            tuple(dict.fromkeys(line for part in parts for line in part.release_lines)),
        )


class _User(Struct):
    type: str = "User"


class _Text(Struct):
    """A release, a review or a review comment."""

    body: str | None = None
    user: _User | None = None


class _Thread(Struct):
    """An issue or a pull request: GitHub numbers both in one series."""

    number: int
    title: str
    body: str | None = None
    merged_at: str | None = None
    pull_request: dict[str, Any] | None = None


class GitHub:
    """One repository, named `owner/repo`. Never raises: what cannot be had is left out, with one notice."""

    def __init__(self, repo: str, settings: GitHubSettings) -> None:
        self._repo, self._client = repo, Client(repo, settings)

    def about(self, commit: str, message: str) -> Material:
        merged = [pull for pull in self._client.read(f"commits/{commit}/pulls", _Thread) if pull.merged_at]
        # A later pull request that merges a whole branch holds the commit too.
        pulls = sorted(merged, key=lambda pull: pull.merged_at or "")[:1]
        numbers = self._closed_by("\n".join([message, *(pull.body or "" for pull in pulls)]))
        threads = [thread for number in numbers for thread in self._client.read(f"issues/{number}", _Thread)]
        return Material(
            tuple(Issue(thread.title, thread.body or "") for thread in threads if thread.pull_request is None),
            tuple(Pull(pull.title, pull.body or "", self._reviews(pull.number)) for pull in pulls),
            tuple(line for pull in pulls for line in self._release_lines if self._cites(line, pull.number)),
        )

    def _closed_by(self, text: str) -> list[str]:
        repo = re.escape(self._repo)
        reference = rf"(?:(?:{repo})?#|https://github\.com/{repo}/issues/)(\d{{1,9}})\b"
        closing = (
            rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|implements?|address(?:es)?):?\s+(?:issue\s+)?{reference}"
        )
        found = re.findall(closing, re.sub(r"(?s)<!--.*?-->", "", text), re.IGNORECASE)
        return list(dict.fromkeys(found))[:MAX_ISSUES]

    def _reviews(self, number: int) -> tuple[str, ...]:
        found = [
            text for kind in ("reviews", "comments") for text in self._client.read(f"pulls/{number}/{kind}", _Text)
        ]
        return tuple(text.body for text in found if text.body and not (text.user and text.user.type == "Bot"))

    @cached_property
    def _release_lines(self) -> list[str]:
        return [line for release in self._client.read("releases", _Text) for line in (release.body or "").splitlines()]

    def _cites(self, line: str, number: int) -> bool:
        return re.search(rf"(?:(?<![\w/])#|{re.escape(self._repo)}/pull/){number}\b", line, re.IGNORECASE) is not None


class _Repository(Struct):
    stargazers_count: int


def settings_in_use(forge: Forge) -> GitHubSettings | None:
    """None if GitHub is switched off. Raises `InputError` if the token would go where only an untrusted file says."""
    settings = forge.settings.github
    if settings.enabled and token_for(settings.api_url):
        forge.trust.require("github.api_url")
    return settings if settings.enabled else None


def stars(forge: Forge, repo: str) -> int | None:
    """None if GitHub is switched off or cannot be had."""
    found = Client(repo, settings).read("", _Repository) if (settings := settings_in_use(forge)) else []
    return found[0].stargazers_count if found else None
