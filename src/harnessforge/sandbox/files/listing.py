"""What a slot's folders hold, and where each thing stands in a snapshot.

Paths start with `workspace` or `tmp`. Whatever a git tree cannot hold as it is (`.git`, an empty folder) goes to the
snapshot's scratch tree under an escaped name, and so does `tmp`.
"""

import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote_to_bytes

from msgspec import Struct
from pygit2.enums import FileMode

from harnessforge.records.store import EMPTY_TREE, Change, Entry, Store
from harnessforge.sandbox.protocol import Snapshot

TOPS = ("workspace", "tmp")
MARK = ""
"""The name under which an empty folder or a submodule lists itself."""
PLAIN, EXECUTABLE, LINK, SUBMODULE = map(int, (FileMode.BLOB, FileMode.BLOB_EXECUTABLE, FileMode.LINK, FileMode.COMMIT))

# Git refuses every name that some file system reads as `.git`.
_GIT_NAME = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:$|[/:\\])", re.IGNORECASE)
_MEDIA = (".gif", ".jpeg", ".jpg", ".mov", ".mp3", ".mp4", ".pdf", ".png", ".psd", ".webm", ".webp")
_ESCAPES = re.compile(r"(?:^|/)\.\.?(?:$|/)")


class File(Struct, array_like=True, gc=False):
    id: str
    mode: int
    size: int = 0
    stamp: int = 0
    """Of the file on disk when it was known to hold `id`; 0 if that is not known."""
    restored: bool = True


def stamp_of(status: os.stat_result) -> int:
    """Changes whenever the file does, since no program can set a ctime."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode))


def writable(store: Store, old: str, new: str) -> tuple[str, list[Change]]:
    """`new` without the pictures and videos that a partial clone lacks, and its changes from `old`.

    Any other missing file could change what tests do, and stays an error.
    """
    changes = store.changes(old, new)
    lacking = [c.path for c in changes if c.new and c.path.lower().endswith(_MEDIA) and c.new.id not in store.repo]
    if not lacking:
        return store.tree_of(new), changes
    tree = store.edit(new, dict.fromkeys(lacking))
    return tree, store.changes(old, tree)


def in_git_folder(path: str) -> bool:
    return bool(_GIT_NAME.search(path))


class Listing(Struct):
    tree: str = EMPTY_TREE
    scratch_paths: list[str] = []
    folders: dict[str, dict[str, File | None]] = {}
    """Each folder's contents by name. None stands for a folder."""

    def aim_at(self, store: Store, snapshot: Snapshot) -> None:
        """Lists `snapshot`, at the cost of its difference from what was listed. Unchanged files keep their stamps."""
        for path in self.scratch_paths:
            self._remove(path)
        earlier: Mapping[str, Mapping[str, File | None]] = {}
        if self.tree not in store.repo:
            earlier, self.folders, self.tree = self.folders, {}, EMPTY_TREE
        for top in TOPS:
            self.folders.setdefault(top, {})
        tree, changes = writable(store, self.tree, snapshot.tree)
        changes = [c for c in changes if not (in_git_folder(c.path) or _ESCAPES.search(c.path))]
        for path, old, _ in changes:
            if old:
                self._remove(_workspace_path(path, old))
        for path, _, new in changes:
            if new:
                folder, _, name = _workspace_path(path, new).rpartition("/")
                known = earlier.get(folder, {}).get(name)
                self._add(folder, name, known if known and (known.id, known.mode) == new else File(*new))
        self.tree, self.scratch_paths = tree, list(self._add_scratch(store, snapshot.scratch or EMPTY_TREE))

    def _add_scratch(self, store: Store, scratch: str) -> Iterator[str]:
        for escaped, entry in store.files(scratch).items():
            path = "/".join(os.fsdecode(unquote_to_bytes(part[1:])) for part in escaped.split("/"))
            folder, _, name = path.rpartition("/")
            safe = folder.partition("/")[0] in TOPS and not _ESCAPES.search(path) and "//" not in path
            if safe and self._add(folder, name, File(*entry)):
                yield path

    def _add(self, folder: str, name: str, file: File | None) -> bool:
        """Lists a file or folder, unless something else has its place."""
        if folder not in self.folders:
            parent, _, last = folder.rpartition("/")
            if not self._add(parent, last, None):
                return False
            self.folders[folder] = {}
        if name in self.folders[folder]:
            return False
        self.folders[folder][name] = file
        return True

    def _remove(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        del self.folders[folder][name]
        if not self.folders[folder] and folder not in TOPS:
            del self.folders[folder]
            self._remove(folder)


def _workspace_path(path: str, entry: Entry) -> str:
    return f"workspace/{path}/{MARK}" if entry.mode == SUBMODULE else f"workspace/{path}"


class Edits:
    """Changes to a slot's files, sorted into the two trees of a snapshot."""

    def __init__(self) -> None:
        self._tree: dict[str, Entry | None] = {}
        self._scratch: dict[str, Entry | None] = {}

    def note(self, path: str, entry: Entry, *, removed: bool = False) -> None:
        top, _, rest = path.partition("/")
        if entry.mode == SUBMODULE or (top == "workspace" and not path.endswith("/") and not in_git_folder(rest)):
            self._tree[rest.removesuffix("/")] = None if removed else entry
        else:
            escaped = "/".join("_" + quote(os.fsencode(part), safe="") for part in path.split("/"))
            self._scratch[escaped] = None if removed else entry

    def applied_to(self, store: Store, snapshot: Snapshot) -> Snapshot:
        tree, scratch = snapshot
        if self._tree:
            tree = store.edit(tree, self._tree)
        if self._scratch:
            scratch = store.edit(scratch or EMPTY_TREE, self._scratch)
        return Snapshot(tree, scratch)
