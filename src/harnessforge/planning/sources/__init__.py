"""Brings a source's history into the forge's git store, which then needs nothing outside the forge directory."""

import logging
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pygit2

from harnessforge.errors import GitError, InputError
from harnessforge.planning.sources import addresses, repositories
from harnessforge.planning.sources.refs import HEAD, Wanted, find_commit, read_refs, resolve_commit, tags_in
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Plan
from harnessforge.records.store import Store

log = logging.getLogger(__name__)

ORIGIN = "harnessforge.repo"


@dataclass(frozen=True)
class Source:
    name: str
    repo: str
    """The source as another machine would name it: no local path, and no credential."""
    store: Store

    @property
    def head(self) -> str:
        """The newest commit of the default branch, or the newest release."""
        return resolve_commit(self.store, HEAD)

    @property
    def tags(self) -> dict[str, str]:
        """The commit of each tag, oldest first."""
        return tags_in(self.store)

    @property
    def github(self) -> str | None:
        """`owner/repo`, if the repository is on GitHub."""
        return addresses.github_name(self.repo)


def open_source(
    forge: Forge,
    source: str,
    name: str | None = None,
    *,
    from_ref: str | None = None,
    to_ref: str | None = None,
    commits: Sequence[str] = (),
) -> Source:
    """Fetches a git URL, a local repository, `owner/repo` or `pypi:PACKAGE`, or what is new in it.

    Of a package only the releases from `from_ref` to `to_ref` are fetched, reaching back to any in `commits`. A source
    that was fetched before, and cannot be reached now, is used as the store has it.
    """
    address = addresses.parse(source)
    name = name or re.sub(r"[^\w.+-]+|\.{2,}", "-", address.name).strip(".+-")
    path = forge.store_path(name)
    with forge.lock(f"fetch {name}"):
        held = _origin(path)
        if held not in (None, address.repo) and forge.plan_path(name).exists():
            raise InputError(f"{forge.root} already has a chain {name!r}, from {held}. Choose another with --name.")
        is_new, store = not path.exists(), Store(path, create=True)
        log.info("Fetching %s", address.repo)
        try:
            _fetch(forge, store, address, Wanted(from_ref, to_ref, commits))
        except (GitError, InputError) as error:
            if is_new and not read_refs(store):
                shutil.rmtree(path)
            if held != address.repo or isinstance(error, InputError):
                raise InputError(str(error)) from None
            log.warning("%s\nGoing on with the history fetched earlier.", error)
        store.repo.config[ORIGIN] = address.repo
    return Source(name, address.repo, Store(path))


def source_of_plan(forge: Forge, name: str, plan: Plan) -> Source:
    """The history that a plan speaks of. Its `repo` is fetched only if the store lacks a commit that the plan names."""
    path = forge.store_path(name)
    refs = [ref for milestone in plan.milestones for ref in (milestone.verify_commit, milestone.base_commit) if ref]
    if (path / "HEAD").exists():
        held = Source(name, _origin(path) or plan.repo, Store(path))
        if plan.repo.startswith("local:") or all(find_commit(held.store, ref) for ref in refs):
            return held
    if plan.repo.startswith("local:"):
        raise InputError(f"{path} is missing. Copy the whole forge directory, or set `repo` to a path or URL.")
    first, last = plan.base_version or None, plan.target_version or None
    return open_source(forge, plan.repo, name, from_ref=first, to_ref=last, commits=refs)


def _origin(path: Path) -> str | None:
    """The source from which the store at `path` was filled."""
    if not (path / "config").exists():
        return None
    config = pygit2.Config(str(path / "config"))
    return str(config[ORIGIN]) if ORIGIN in config else None


def _fetch(forge: Forge, store: Store, address: addresses.Address, wanted: Wanted) -> None:
    # Only one command fetches at a time, so any lock file was left by one that was killed.
    for stale in [*store.path.glob("*.lock"), *store.path.glob("refs/**/*.lock")]:
        stale.unlink()
    if address.kind == "package":
        from harnessforge.planning.sources.releases import fetch_releases

        index = forge.settings.plan.package_index or os.environ.get("PIP_INDEX_URL")
        fetch_releases(store, address.name, index, wanted)
    elif address.kind == "local":
        repositories.copy_local(store, Path(address.location))
    else:
        repositories.fetch_url(store, address.location)
