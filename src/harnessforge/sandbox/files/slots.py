"""A pool of folders in the cache. Writing a large tree takes seconds, so each is reused by the next sandbox."""

import fcntl
import itertools
import os
from pathlib import Path

from harnessforge.settings.base import cache_dir


class Slot:
    """One sandbox's folders on the host, held until `release` or the death of the process."""

    def __init__(self, chain: str, purpose: str) -> None:
        pool = cache_dir() / "workspaces"
        pool.mkdir(mode=0o700, parents=True, exist_ok=True)
        for number in itertools.count():
            self.number, self.path = number, pool / chain / f"{purpose}-{number}"
            if self._lock():
                break

    def _lock(self) -> bool:
        self.path.mkdir(parents=True, exist_ok=True)
        self.lock = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self.lock)
            return False
        return True

    @property
    def outbox(self) -> Path:
        return self.path / "outbox"

    def clock(self) -> int:
        """The time as this file system would stamp a change now. It can lag the system's clock by a tick."""
        os.utime(self.lock)
        return os.fstat(self.lock).st_ctime_ns

    def release(self) -> None:
        os.close(self.lock)
