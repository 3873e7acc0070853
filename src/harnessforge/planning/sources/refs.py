"""Upstream's branches and tags, as the store keeps them."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pygit2

from harnessforge.errors import InputError
from harnessforge.records.store import Store

HEAD = "refs/upstream/head"
UPSTREAM = ("refs/heads", "refs/remotes", "refs/tags")


class Wanted(NamedTuple):
    """The part of a history that is needed. Only a package's releases are fetched in part."""

    first: str | None = None
    last: str | None = None
    named: Sequence[str] = ()


def read_refs(store: Store, *folders: str) -> dict[str, str]:
    lines = store.git("for-each-ref", "--format=%(refname) %(objectname)", *folders).decode(errors="replace")
    return dict(line.split(" ") for line in lines.split("\n") if line)


def replace_refs(store: Store, refs: Mapping[str, str]) -> None:
    """Makes these upstream's only branches and tags."""
    held = read_refs(store, *UPSTREAM, HEAD)
    # Two transactions, since a branch `a/b` can only be made once a branch `a` is gone.
    gone = [f"delete {name}\n" for name in held if name not in refs]
    moved = [f"update {name} {target}\n" for name, target in refs.items() if held.get(name) != target]
    for commands in filter(None, (gone, moved)):
        store.git("update-ref", "--stdin", stdin="".join(commands).encode())
    store.git("symbolic-ref", "HEAD", HEAD)


def tags_in(store: Store) -> dict[str, str]:
    """The commit of each tag, oldest first."""
    commits = {name.removeprefix("refs/tags/"): _commit(store, name) for name in read_refs(store, "refs/tags")}
    dated = sorted((commit.commit_time, name, str(commit.id)) for name, commit in commits.items() if commit is not None)
    return {name: commit for _, name, commit in dated}


def find_commit(store: Store, ref: str) -> str | None:
    """The commit that a tag, a branch or an id names. A version may be given with or without its `v`."""
    ref = ref.strip()
    for spelling in (ref, f"v{ref}", re.sub(r"^v(?=\d)", "", ref), f"origin/{ref}"):
        if (commit := _commit(store, spelling)) is not None:
            return str(commit.id)
    return None


def resolve_commit(store: Store, ref: str) -> str:
    if commit := find_commit(store, ref):
        return commit
    raise unknown_ref(ref, "tag, branch or commit", list(tags_in(store)))


def unknown_ref(ref: str, what: str, known: list[str]) -> InputError:
    near = difflib.get_close_matches(ref, known, n=4) or known[-4:]
    advice = f"Check the spelling: it has {', '.join(near)}." if near else "It has no tags: give a commit id."
    return InputError(f"The source has no {what} named {ref!r}. {advice}")


def _commit(store: Store, ref: str) -> pygit2.Commit | None:
    try:
        return store.repo.revparse_single(ref).peel(pygit2.Commit)
    except (KeyError, ValueError, pygit2.GitError):
        return None
