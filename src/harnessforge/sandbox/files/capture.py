"""Saves a slot's files as a snapshot: first lists what changed and checks the limits, then reads it."""

import itertools
import os
import stat
from collections import defaultdict
from collections.abc import Container

from harnessforge.errors import LimitError
from harnessforge.records.store import Entry, Store
from harnessforge.sandbox.files.disk import folder_at, opened, read_file, unless_gone
from harnessforge.sandbox.files.index import INDEX, as_stored
from harnessforge.sandbox.files.listing import (
    EXECUTABLE,
    LINK,
    MARK,
    PLAIN,
    SUBMODULE,
    TOPS,
    Edits,
    File,
    Listing,
    in_git_folder,
    stamp_of,
)
from harnessforge.sandbox.files.slots import Slot
from harnessforge.sandbox.files.watch import Watch
from harnessforge.sandbox.protocol import Snapshot
from harnessforge.settings.sandbox import SandboxSettings

MB = 1_000_000
MAX_DEPTH = 100
MAX_PATH_BYTES = 3000


class Capture:
    def __init__(
        self,
        slot: Slot,
        store: Store,
        listing: Listing,
        restored: Snapshot,
        start_index: bytes,
        artifacts: frozenset[str],
        watch: Watch,
        settings: SandboxSettings,
    ) -> None:
        self._slot, self._store, self._watch, self._settings = slot, store, watch, settings
        self._folders, self._artifacts, self._start_index = listing.folders, artifacts, start_index
        self._last = Snapshot(store.tree_of(restored.tree), restored.scratch)
        # A folder that came with the tree is the project's, whatever its name.
        self._tracked = {folder for folder in self._folders if folder.rpartition("/")[2] in artifacts}
        self._marks = {folder: mark for folder, inside in self._folders.items() if (mark := inside.get(MARK))}
        self._count = sum(len(inside) - (MARK in inside) for inside in self._folders.values())
        self._bytes = sum(file.size for inside in self._folders.values() for file in inside.values() if file)
        self._edits = Edits()
        self._unread: defaultdict[str, set[str]] = defaultdict(set)
        self._visited: set[str] = set()
        self._seen = self._now = 0
        self._full = self._interrupted = False

    def snapshot(self, *, full: bool) -> Snapshot:
        changed = self._watch.take()
        if changed is None or full or self._interrupted:
            self._forget_stamps(changed or {})
            work: dict[str, set[str] | None] = dict.fromkeys(TOPS)
        elif changed:
            work = dict(changed)
        else:
            return self._last
        self._full, self._interrupted, self._visited, self._seen = full, True, set(), 0
        self._now = self._slot.clock()
        for folder in sorted(work):
            if folder in self._folders and folder not in self._visited:
                with unless_gone(), folder_at(self._slot.path, folder) as descriptor:
                    self._visit(folder, descriptor, work[folder])
        self._check_limits()
        self._read()
        self._last, self._edits = self._edits.applied_to(self._store, self._last), Edits()
        self._interrupted = False
        return self._last

    def _forget_stamps(self, changed: dict[str, set[str]]) -> None:
        for folder, names in changed.items():
            for name in names:
                if file := self._folders.get(folder, {}).get(name):
                    file.stamp = 0

    def _visit(self, folder: str, descriptor: int, changed: Container[str] | None) -> None:
        """Brings a folder's listing up to date: the `changed` names and new ones, or everything."""
        if changed is None:
            self._watch.add(descriptor, folder)
        self._visited.add(folder)
        with os.scandir(descriptor) as entries:
            found = {
                e.name: e for e in itertools.islice(entries, self._settings.max_files + 1) if self._saved(folder, e)
            }
        self._seen += len(found)
        if self._seen > self._settings.max_files:
            raise self._too_many()
        known = self._folders[folder]
        for name in known.keys() - found.keys() - {MARK}:
            self._drop(folder, name)
        for name, entry in found.items():
            if changed is None or name in changed or name not in known:
                with unless_gone():
                    if entry.is_dir(follow_symlinks=False):
                        self._enter(folder, descriptor, name)
                    else:
                        self._look(folder, name, entry.stat(follow_symlinks=False), trust=changed is None)
        self._mark(folder)

    def _saved(self, folder: str, entry: os.DirEntry[str]) -> bool:
        if not entry.is_dir(follow_symlinks=False):
            return entry.is_file(follow_symlinks=False) or entry.is_symlink()
        return entry.name not in self._artifacts or f"{folder}/{entry.name}" in self._tracked or in_git_folder(folder)

    def _enter(self, folder: str, parent: int, name: str) -> None:
        path = f"{folder}/{name}"
        with opened(parent, name, folder=True) as descriptor:
            if path not in self._folders:
                if path.count("/") > MAX_DEPTH or len(os.fsencode(path)) > MAX_PATH_BYTES:
                    raise LimitError(f"Folders are nested too deeply at /{path[:80]!a}. Remove them.")
                self._drop(folder, name)
                self._folders[folder][name], self._folders[path] = None, {}
                self._count += 1
            self._visit(path, descriptor, None)

    def _look(self, folder: str, name: str, status: os.stat_result, *, trust: bool) -> None:
        if status.st_nlink > 1:
            self._watch.stop()  # A write through one hard link is not reported for the others.
        known, stamp = self._folders[folder].get(name), stamp_of(status)
        # Only the first write through a memory map changes the stamp, so `full` reads all that was ever written.
        if trust and known and known.stamp == stamp and (known.restored or not self._full):
            return
        self._drop(folder, name)
        mode = LINK if stat.S_ISLNK(status.st_mode) else EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN
        # A second change within this tick of the clock would give the same stamp.
        stamp = stamp if status.st_ctime_ns < self._now else 0
        self._folders[folder][name] = File("", mode, status.st_size, stamp, restored=False)
        self._count, self._bytes = self._count + 1, self._bytes + status.st_size
        self._unread[folder].add(name)

    def _drop(self, folder: str, name: str) -> None:
        if name not in self._folders[folder]:
            return
        path, file = f"{folder}/{name}", self._folders[folder].pop(name)
        self._count -= name != MARK
        if file is None:
            for inner in list(self._folders[path]):
                self._drop(path, inner)
            del self._folders[path]
            self._unread.pop(path, None)
        else:
            self._bytes -= file.size
            self._unread.get(folder, set()).discard(name)
            self._edits.note(path, Entry(file.id, file.mode), removed=True)

    def _mark(self, folder: str) -> None:
        inside = self._folders[folder]
        if len(inside) > 1:
            self._drop(folder, MARK)
        elif not inside and folder not in TOPS:
            earlier = self._marks.get(folder)
            mark = inside[MARK] = earlier if earlier and earlier.mode == SUBMODULE else File(*self._store.blob(b""))
            self._edits.note(f"{folder}/{MARK}", Entry(mark.id, mark.mode))

    def _check_limits(self) -> None:
        if self._count > self._settings.max_files:
            raise self._too_many()
        for folder, names in self._unread.items():
            for name in names:
                self._check_size(folder, name, (self._folders[folder][name] or File("", 0)).size)
        if self._bytes > self._settings.max_workspace_mb * MB:
            raise LimitError(
                f"/workspace and /tmp hold more than {self._settings.max_workspace_mb:,} MB. "
                "Remove some files, or raise sandbox.max_workspace_mb."
            )

    def _check_size(self, folder: str, name: str, size: int) -> None:
        if size > self._settings.max_file_mb * MB:
            raise LimitError(
                f"{f'/{folder}/{name}'!a} is larger than {self._settings.max_file_mb:,} MB. "
                "Remove it, or raise sandbox.max_file_mb."
            )

    def _too_many(self) -> LimitError:
        return LimitError(
            f"/workspace and /tmp hold more than {self._settings.max_files:,} files and folders. "
            "Remove some, or raise sandbox.max_files."
        )

    def _read(self) -> None:
        for folder, names in list(self._unread.items()):
            with unless_gone(), folder_at(self._slot.path, folder) as descriptor:
                for name in list(names):
                    with unless_gone():
                        self._read_one(folder, descriptor, name)
            for name in list(names):  # A background process took these away meanwhile.
                self._drop(folder, name)
            del self._unread[folder]

    def _read_one(self, folder: str, descriptor: int, name: str) -> None:
        file = self._folders[folder][name]
        assert file
        if file.mode == LINK:
            data: bytes | None = os.readlink(os.fsencode(name), dir_fd=descriptor)
        else:
            data = read_file(descriptor, name, self._settings.max_file_mb * MB)
        if data is not None:
            self._check_size(folder, name, len(data))
            if f"{folder}/{name}" == INDEX and file.mode != LINK:
                data = as_stored(data, self._start_index)
            entry = self._store.blob(data, file.mode)
            file.id = entry.id
            self._edits.note(f"{folder}/{name}", entry)
            self._unread[folder].remove(name)
