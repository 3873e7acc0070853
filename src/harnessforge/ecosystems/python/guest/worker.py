"""One process that runs tests, seen from the supervisor. Only workers ever import the project's code."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import select
import signal
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

from harnessforge.ecosystems.python.guest.bytecode import Bytecode
from harnessforge.ecosystems.python.guest.channel import Channel
from harnessforge.ecosystems.python.guest.wanted import Wanted

_LOG_BYTES = 8000
_POLL_SECONDS = 0.2
_GATHER_SECONDS = 0.02
"""Events are left to gather for this long. To wake for each one costs a tenth of a suite of quick tests."""


class Worker:
    def __init__(self, job: dict[str, Any], files: list[str], done: set[str]) -> None:
        self._password = os.urandom(8).hex()
        self._log = os.open(f"/tmp/.{self._password[:6]}", os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND)
        Path(f"/tmp/.{self._password[:6]}").unlink()
        self._events, writer = os.pipe()
        self._pending = b""
        self.queued = 0.0
        self._status: int | None = None
        self._pid = os.fork()
        if not self._pid:
            self._work(job, files, done, writer)
        os.close(writer)

    def _work(self, job: dict[str, Any], files: list[str], done: set[str], writer: int) -> NoReturn:
        # A high number keeps the pipe out of the way of tests that count or reuse descriptors.
        channel = Channel(fcntl.fcntl(writer, fcntl.F_DUPFD_CLOEXEC, 200), self._password)
        try:
            os.setsid()
            os.dup2(self._log, 1)
            os.dup2(self._log, 2)
            for descriptor in (writer, self._events, self._log):
                os.close(descriptor)
            os.environ.update(job["variables"])
            if job["runner"] == "pytest":
                from harnessforge.ecosystems.python.guest.with_pytest import run
            else:
                from harnessforge.ecosystems.python.guest.with_unittest import run
            run(job, files, Wanted(done, job["only"]), channel, Bytecode(job["compiled"]))
        except SystemExit as stop:
            if isinstance(stop.code, str):
                print(stop.code)
        except BaseException:
            traceback.print_exc()
        finally:
            channel.finish()

    def events(self, patience: float, deadline: float) -> list[list[Any]] | None:
        """The next events. Empty once the worker has ended; None if it stays silent for too long."""
        time.sleep(_GATHER_SECONDS)
        now = self.clock()
        until = min(deadline, now + patience)
        if now > deadline:
            return None
        while b"\n" not in self._pending:
            # Asked before the pipe is read, so that a worker's last words are not lost.
            ended = self._has_ended()
            if select.select([self._events], [], [], 0 if ended else _POLL_SECONDS)[0]:
                data = os.read(self._events, 1 << 16)
                self._pending += data
                ended = not data
            if ended:
                return []
            if b"\n" not in self._pending and self.clock() > until:
                return None
        *lines, self._pending = self._pending.split(b"\n")
        return [self._decoded(line.decode(errors="replace")) for line in lines]

    def _decoded(self, line: str) -> list[Any]:
        if line.startswith(self._password):
            with contextlib.suppress(ValueError):
                return list(json.loads(line[len(self._password) :]))
        return ["intrusions", ["writes to the runner's channel"]]

    def clock(self) -> float:
        """A time that stands still while the worker waits for a processor, so that load is no cause of a timeout."""
        with contextlib.suppress(OSError, IndexError, ValueError):
            self.queued = int(Path(f"/proc/{self._pid}/schedstat").read_text().split()[1]) / 1e9
        return time.monotonic() - self.queued

    def _has_ended(self) -> bool:
        if self._status is None:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            self._status = status if pid else None
        return self._status is not None

    def stop(self) -> str:
        """Ends the worker and what it started. Returns the end of its output."""
        with contextlib.suppress(OSError):
            os.killpg(self._pid, signal.SIGKILL)
        if not self._has_ended():
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        tail = os.pread(self._log, _LOG_BYTES, max(0, os.fstat(self._log).st_size - _LOG_BYTES))
        os.close(self._log)
        os.close(self._events)
        return tail.decode(errors="replace")
