"""What a SOURCE argument names, and how to name it without a local path or a credential."""

import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

import pygit2
from packaging.utils import InvalidName, canonicalize_name
from pygit2.enums import RepositoryOpenFlag

from harnessforge.errors import InputError
from harnessforge.records.files import user_path

FORMS = "Give a git URL, the folder of a git repository, owner/repo or pypi:PACKAGE."
URL = re.compile(r"(https?|ssh|git)://[^\s-]\S*|\w[\w.-]*@\w[\w.-]*:\S+")


class Address(NamedTuple):
    kind: Literal["url", "local", "package"]
    location: str
    """Where to fetch from. It may hold a credential, and is never written down."""
    repo: str
    name: str


def parse(source: str) -> Address:
    source = source.strip()
    if source.lower().startswith("pypi:"):
        try:
            package = canonicalize_name(source[5:], validate=True)
        except InvalidName:
            raise InputError(
                f"{source!r} names no package. Write pypi:PACKAGE, and versions as --from, --to."
            ) from None
        return Address("package", package, f"pypi:{package}", package)
    if source.startswith("file://"):
        return _local(Path(unquote(urlsplit(source).path)))
    if URL.fullmatch(source):
        return _url(source)
    if source and (folder := user_path(source)).exists():
        return _local(folder)
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]*/\w[\w.-]*", source):
        return _url(f"https://github.com/{source}")
    raise InputError(f"There is no repository at {without_credentials(source)!r}. {FORMS}")


def _url(url: str) -> Address:
    repo = without_credentials(url).rstrip("/")
    if on_github := github_name(repo):
        repo = f"https://github.com/{on_github}"
    return Address("url", url, repo, re.split(r"[/:]", repo)[-1].removesuffix(".git"))


def _local(folder: Path) -> Address:
    folder = folder.resolve()
    try:
        repository = pygit2.Repository(str(folder), RepositoryOpenFlag.NO_SEARCH)
    except (pygit2.GitError, KeyError, OSError):
        raise InputError(f"{folder} is not the top folder of a git repository that you own. {FORMS}") from None
    name = (folder.parent if folder.name == ".git" else folder).name.removesuffix(".git")
    origin = str(repository.config["remote.origin.url"]) if "remote.origin.url" in repository.config else ""
    return Address("local", repository.path, _url(origin).repo if URL.fullmatch(origin) else f"local:{name}", name)


def without_credentials(text: str) -> str:
    """`text` with the user (unless it is `git`), password and query taken out of each URL in it."""
    return re.sub(r"(://[^\s?]*)\?[^\s']*", r"\1", re.sub(r"://(?!git@)[^/\s]*@", "://", text))


def github_name(repo: str) -> str | None:
    found = re.fullmatch(
        r"(?:\w+://(?:www\.|git@)?|git@)github\.com[/:]([\w-]+/[\w.-]+?)(?:\.git)?/?", repo, re.IGNORECASE
    )
    return found[1] if found else None
