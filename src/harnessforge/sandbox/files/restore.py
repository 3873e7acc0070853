"""Makes a slot hold a snapshot and nothing else, by writing only what differs. Nothing runs in it meanwhile."""

import marshal
import os
import stat
import time
from pathlib import Path

import msgspec

from harnessforge.records.files import write_bytes
from harnessforge.records.store import Entry, Store
from harnessforge.sandbox.files.disk import remove
from harnessforge.sandbox.files.index import INDEX, as_file
from harnessforge.sandbox.files.listing import EXECUTABLE, LINK, MARK, TOPS, File, Listing, stamp_of
from harnessforge.sandbox.files.slots import Slot
from harnessforge.sandbox.protocol import Snapshot

_FOLDER_MODE = 0o755


def restore(slot: Slot, store: Store, snapshot: Snapshot, start_index: bytes) -> Listing:
    # A stamp proves what a file holds however old the saved listing is, so a crash cannot make it wrong.
    saved = slot.path / "listing"
    try:
        listing = msgspec.convert(marshal.loads(saved.read_bytes()), Listing)
    except (FileNotFoundError, EOFError, ValueError, TypeError):
        listing = Listing()
    listing.aim_at(store, snapshot)
    writer = _Writer(f"{slot.path}/", store, {**listing.folders, "outbox": {}}, start_index)
    for top in (*TOPS, "outbox"):
        (slot.path / top).mkdir(exist_ok=True)
        writer.settle(top, (slot.path / top).lstat().st_mode)
    # A change within the same tick of the clock would leave a stamp as it is.
    for _ in range(2000):
        if slot.clock() > writer.newest:
            break
        time.sleep(0.001)
    # JSON and MessagePack cannot hold a name that is not UTF-8.
    write_bytes(saved, marshal.dumps(msgspec.to_builtins(listing)))
    return listing


class _Writer:
    def __init__(self, root: str, store: Store, folders: dict[str, dict[str, File | None]], start_index: bytes) -> None:
        self._root, self._store, self._folders, self._start_index = root, store, folders, start_index
        self.newest = 0

    def settle(self, folder: str, mode: int = 0) -> None:
        path, wanted = self._root + folder, self._folders[folder]
        if stat.S_IMODE(mode) != _FOLDER_MODE:
            Path(path).chmod(_FOLDER_MODE)
        missing = set(wanted)
        for found in list(os.scandir(path)):
            name, status = found.name, found.stat(follow_symlinks=False)
            file = wanted.get(name)
            if file is not None and file.stamp == stamp_of(status):
                missing.remove(name)
            elif file is None and name in wanted and stat.S_ISDIR(status.st_mode):
                missing.remove(name)
                self.settle(f"{folder}/{name}", status.st_mode)
            else:
                remove(found.path)
        missing.discard(MARK)
        for name in sorted(missing):
            if file := wanted[name]:
                self._write(f"{path}/{name}", file)
            else:
                Path(path, name).mkdir()
                self.settle(f"{folder}/{name}")

    def _write(self, path: str, file: File) -> None:
        """With few system calls, since each one hands the interpreter to another episode's thread."""
        data = memoryview(self._store.content(Entry(file.id, file.mode)))
        if file.mode == LINK:
            Path(path).symlink_to(os.fsdecode(bytes(data)))
        else:
            if path == self._root + INDEX:
                data = memoryview(as_file(bytes(data), self._start_index))
            output = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            try:
                while data:
                    data = data[os.write(output, data) :]
                os.fchmod(output, 0o755 if file.mode == EXECUTABLE else 0o644)
            finally:
                os.close(output)
        status = os.lstat(path)
        file.size, file.stamp = status.st_size, stamp_of(status)
        self.newest = max(self.newest, status.st_ctime_ns)
