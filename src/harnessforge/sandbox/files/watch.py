"""Learns from the kernel which names changed, so that a snapshot need not look at the rest."""

import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

if sys.platform == "linux":
    from inotify_simple import INotify, flags

Changed = dict[str, set[str]]
"""Names, by their folder."""


class Watcher:
    """One inotify instance for many sandboxes, since a user may have only 128 of them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._folders: dict[int, tuple[Watch, str]] = {}

    @cached_property
    def _inotify(self) -> "INotify":
        return INotify()

    def add(self, watch: "Watch", paths: Mapping[str, str]) -> None:
        writes = flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB
        mask = int(writes | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
        for folder, path in paths.items():
            with self._lock:
                # A folder that was moved keeps its number, which from now on stands for the new path.
                number = self._inotify.add_watch(path, mask)
                self._folders[number] = watch, folder
                watch.numbers.add(number)

    def take(self, watch: "Watch") -> Changed | None:
        with self._lock:
            self._deliver()
            changed, watch.changed = watch.changed, defaultdict(set)
            return changed

    def forget(self, watch: "Watch") -> None:
        with self._lock:
            for number in watch.numbers:
                del self._folders[number]
                with suppress(OSError):  # The folder is gone, and its watch with it.
                    self._inotify.rm_watch(number)
            watch.numbers.clear()
            self._deliver()

    def _deliver(self) -> None:
        for event in self._inotify.read(timeout=0) if self._folders else ():
            if event.wd == -1:  # The queue overflowed.
                for watch, _ in self._folders.values():
                    watch.changed = None
            elif event.name and event.wd in self._folders:
                watch, folder = self._folders[event.wd]
                if watch.changed is not None:
                    watch.changed[folder].add(event.name)


class Watch:
    """One sandbox's folders. Whenever it cannot be sure what changed, it says so."""

    def __init__(self, watcher: Watcher | None) -> None:
        self._watcher = watcher if sys.platform == "linux" else None
        self.numbers: set[int] = set()
        self.changed: defaultdict[str, set[str]] | None = None

    def begin(self, root: Path, folders: Iterable[str]) -> None:
        """Watches folders that were just restored, before anything runs in them. The first snapshot needs no scan."""
        if self._watcher:
            self.changed = defaultdict(set)
            self._add({folder: f"{root}/{folder}" for folder in folders})

    def add(self, descriptor: int, folder: str) -> None:
        self._add({folder: f"/proc/self/fd/{descriptor}"})

    def _add(self, paths: Mapping[str, str]) -> None:
        if self._watcher:
            try:
                self._watcher.add(self, paths)
            except OSError:  # The user's instances or watches are used up.
                self.stop()

    def take(self) -> Changed | None:
        """What changed since the last call; None if anything may have."""
        return self._watcher.take(self) if self._watcher else None

    def stop(self) -> None:
        if self._watcher:
            self._watcher.forget(self)
            self._watcher = None
