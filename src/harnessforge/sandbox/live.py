"""A sandbox at work: its shell and its files."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Self

from harnessforge.errors import LimitError, SandboxError
from harnessforge.sandbox.files.capture import MB, Capture
from harnessforge.sandbox.files.disk import folder_at, read_file, unless_gone
from harnessforge.sandbox.launchers.base import Cell, Launcher
from harnessforge.sandbox.protocol import CommandResult, Snapshot
from harnessforge.sandbox.shell import Shell
from harnessforge.settings.base import cache_dir


@contextmanager
def host_errors() -> Iterator[None]:
    """A full disk, or too many open files, is neither the Dev's fault nor a traceback."""
    try:
        yield
    except OSError as error:
        raise SandboxError(
            f"A sandbox cannot go on: {error}. Check the free space and the permissions of the forge directory and "
            f"{cache_dir()}, and `ulimit -n`, then run the same command again."
        ) from error


class LiveSandbox:
    """Implements `Sandbox`. It owns the slot, and whatever else `cleanup` holds."""

    def __init__(self, launcher: Launcher, cell: Cell, capture: Callable[[], Capture], cleanup: ExitStack) -> None:
        self._launcher, self._cell, self._make_capture, self._cleanup = launcher, cell, capture, cleanup
        self._shell = Shell(partial(launcher.start, cell), launcher.setup(cell), launcher.settings.output_bytes)
        self._closed = False
        cleanup.callback(self._shell.stop)

    @cached_property
    def _capture(self) -> Capture:
        return self._make_capture()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        if self._closed:
            raise SandboxError("This sandbox is closed, and its files may be another's by now. Open a new one.")
        with host_errors():
            yield

    def start(self) -> None:
        with self._in_use():
            self._shell.start()

    def run(self, command: str, timeout: float) -> CommandResult:
        with self._in_use():
            result = self._shell.run(self._launcher.to_host(self._cell, command), timeout)
        return result._replace(output=self._launcher.from_host(self._cell, result.output))

    def collect(self, name: str) -> bytes | None:
        if "/" in name:
            raise ValueError(f"{name!r} is not the name of a file in the outbox")
        limit = self._launcher.settings.max_file_mb
        with self._in_use(), unless_gone(), folder_at(self._cell.slot.path, "outbox") as outbox:
            data = read_file(outbox, name, limit * MB)
            if data is None:
                return None
            os.fchmod(outbox, 0o755)
            os.unlink(name, dir_fd=outbox)
            if len(data) > limit * MB:
                raise LimitError(f"The report {name} is larger than {limit:,} MB. Raise sandbox.max_file_mb.")
            return data
        return None

    def snapshot(self, *, full: bool = False) -> Snapshot:
        with self._in_use():
            return self._capture.snapshot(full=full)

    def close(self) -> None:
        self._closed = True
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
