"""The Dev's own git repository: one commit, and no other object of the store."""

import shutil
import tempfile
from functools import lru_cache
from pathlib import Path

import pygit2
from filelock import FileLock

from harnessforge.records.store import EMPTY_TREE, Store
from harnessforge.sandbox.files.index import as_stored
from harnessforge.sandbox.files.listing import Edits, writable
from harnessforge.sandbox.protocol import Snapshot
from harnessforge.settings.base import cache_dir

BASE_OBJECTS = "/var/lib/git/objects"
"""Where a sandbox has the commit's objects. They are read-only and shared, so a start copies none of them."""

# A fixed time gives every episode on a tree the same commit id.
_COMMITTED = 1_704_067_200

_CONFIG = """\
[core]
\trepositoryformatversion = 0
\tfilemode = true
\tbare = false
\tlogallrefupdates = true
[user]
\tname = dev
\temail = dev@localhost
[gc]
\tauto = 0
"""


@lru_cache(maxsize=8)
def _shared(path: Path) -> bytes:
    """One copy in memory, however many episodes have this start."""
    return path.read_bytes()


class Repository:
    def __init__(self, store: Store, tree: str) -> None:
        self._store, self._tree = store, store.tree_of(tree)
        self._folder = cache_dir() / "repositories" / self._tree
        self.objects = self._folder / "objects"
        if not self._folder.exists():
            self._folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder.with_suffix(".lock")):
                if not self._folder.exists():
                    self._build()
        self.index = _shared(self._folder / "index")

    def _build(self) -> None:
        partial = Path(tempfile.mkdtemp(dir=self._folder.parent))
        try:
            tree, _ = writable(self._store, EMPTY_TREE, self._tree)
            commit = self._store.commit(tree, "Initial commit\n", time=_COMMITTED, author="dev")
            (partial / "commit").write_text(f"{commit}\n")
            packs = partial / "objects" / "pack"
            packs.mkdir(parents=True)
            (packs / "pack-base.pack").write_bytes(self._store.pack([commit]))
            self._store.git("index-pack", str(packs / "pack-base.pack"))
            index = pygit2.Index(str(partial / "index"))
            index.read_tree(self._store.repo[tree].peel(pygit2.Tree))
            index.write()
            partial.rename(self._folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def fresh_scratch(self, artifacts: frozenset[str]) -> str | None:
        """A scratch tree with the repository's `.git` folder."""
        files = {
            "HEAD": b"ref: refs/heads/main\n",
            "config": _CONFIG.encode(),
            "index": as_stored(self.index, self.index),
            "info/exclude": "".join(f"{name}/\n" for name in sorted(artifacts)).encode(),
            "objects/info/alternates": f"{BASE_OBJECTS}\n".encode(),
            "refs/heads/main": (self._folder / "commit").read_bytes(),
        }
        edits = Edits()
        for path, data in files.items():
            edits.note(f"workspace/.git/{path}", self._store.blob(data))
        return edits.applied_to(self._store, Snapshot(EMPTY_TREE)).scratch
