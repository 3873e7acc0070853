"""No sandbox at all, for users who are already in a container that allows none.

Nothing can be mounted, so the paths that a sandbox would have are replaced in commands, and put back in output.
"""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from harnessforge.records.files import write_bytes
from harnessforge.sandbox.files.disk import remove
from harnessforge.sandbox.files.repository import BASE_OBJECTS
from harnessforge.sandbox.launchers.base import HOME, SYSTEM_PATH, TMPDIR, Cell, Launcher, Process, reaper, spawn
from harnessforge.sandbox.protocol import OUTBOX, WORKSPACE
from harnessforge.settings.base import cache_dir


class Unconfined(Launcher):
    kind = "none"
    isolated = False

    def problem(self) -> str | None:
        if not shutil.which("bash", path=SYSTEM_PATH):
            return "bash is not installed"
        if not re.fullmatch(r"[\w/.+@-]+", str(cache_dir().resolve())):
            return "with no sandbox, the cache's path goes into commands: set HARNESSFORGE_CACHE to one with no spaces"
        return None

    def start(self, cell: Cell) -> Process:
        _prepare(cell)
        popen = spawn(["bash"], {"PATH": SYSTEM_PATH})
        return Process(popen, reaper(["/bin/sh", "-c", f"kill -9 -{popen.pid}"], cell.slot))

    def command_line(self, cell: Cell, script: str, *, terminal: bool) -> list[str]:
        _prepare(cell)
        return ["env", "-i", f"PATH={SYSTEM_PATH}", "bash", "-c", script]

    def to_host(self, cell: Cell, text: str) -> str:
        return _replace(text, _places(cell))

    def from_host(self, cell: Cell, text: str) -> str:
        return _replace(text, {host: inside for inside, host in _places(cell).items()})


def _places(cell: Cell) -> dict[str, str]:
    # Not /tmp: too much source code names it, and would be changed as it is written.
    own = {inside: cell.slot.path / inside.lstrip("/") for inside in (WORKSPACE, OUTBOX, HOME, TMPDIR)}
    return {inside: str(host.resolve()) for inside, host in {**cell.mounts.read_only, **cell.shared, **own}.items()}


def _replace(text: str, paths: Mapping[str, str]) -> str:
    choices = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
    return re.sub(rf"(?<![\w./-])(?:{choices})(?![\w-]|\.\w)", lambda found: paths[found[0]], text)


def _prepare(cell: Cell) -> None:
    """Lays out the slot as a root folder."""
    home, temporary, objects = (cell.slot.path / path.lstrip("/") for path in (HOME, TMPDIR, BASE_OBJECTS))
    for path in (home, temporary, objects):
        if os.path.lexists(path):
            remove(str(path))
        path.parent.mkdir(parents=True, exist_ok=True)
    home.mkdir()
    temporary.mkdir()
    alternates = Path(cell.writable[WORKSPACE], ".git", "objects", "info", "alternates")
    if BASE_OBJECTS in cell.read_only:
        objects.symlink_to(cell.read_only[BASE_OBJECTS])
        if alternates.is_file():
            # Relative, so that a snapshot taken here is also right in a real sandbox.
            write_bytes(alternates, f"../../..{BASE_OBJECTS}\n".encode())
