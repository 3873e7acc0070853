"""Picks a launcher, and opens sandboxes with it."""

import os
import pty
import shutil
import subprocess
import threading
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path

from harnessforge.errors import SandboxError
from harnessforge.jobs import allow_open_files
from harnessforge.records.files import digest
from harnessforge.records.store import Store
from harnessforge.sandbox.files.capture import Capture
from harnessforge.sandbox.files.listing import Listing
from harnessforge.sandbox.files.repository import BASE_OBJECTS, Repository
from harnessforge.sandbox.files.restore import restore
from harnessforge.sandbox.files.slots import Slot
from harnessforge.sandbox.files.watch import Watch, Watcher
from harnessforge.sandbox.launchers.base import Cell, Launcher
from harnessforge.sandbox.launchers.bubblewrap import Bubblewrap
from harnessforge.sandbox.launchers.docker import Docker
from harnessforge.sandbox.launchers.unconfined import Unconfined
from harnessforge.sandbox.live import LiveSandbox, host_errors
from harnessforge.sandbox.protocol import COMPILED, Runtime, Snapshot
from harnessforge.settings.base import cache_dir
from harnessforge.settings.sandbox import SandboxSettings

_LAUNCHERS: tuple[type[Launcher], ...] = (Bubblewrap, Docker, Unconfined)
_CHECK_SECONDS = 300

# Sends nothing: with no address and no route but loopback's, nothing could leave. (A kernel with tunnel modules
# gives every namespace idle interfaces, so their names alone prove nothing.)
_INTERFACES_IN_USE = r"""
test -r /proc/net/route || exit
{ read -r _; while read -r name _; do echo "$name"; done; } </proc/net/route
if test -r /proc/net/if_inet6; then while read -r _ _ _ _ _ name; do echo "$name"; done </proc/net/if_inet6; fi
"""


class Sandboxes:
    """Opens sandboxes, from any thread. Raises `SandboxError` if this machine can start none."""

    def __init__(self, settings: SandboxSettings) -> None:
        self.settings = settings
        self._launcher = _choose(settings)
        self.kind = self._launcher.kind
        allow_open_files()
        self._watcher = Watcher()
        self._furnishing = threading.Lock()
        self._checked: set[str] = set()

    def open(
        self,
        store: Store,
        runtime: Runtime,
        snapshot: Snapshot,
        *,
        artifacts: frozenset[str],
        git_base: str | None = None,
        upstream: bool = False,
    ) -> LiveSandbox:
        """A sandbox that holds `snapshot`. Its snapshots leave out new folders named in `artifacts`.

        With `git_base` it is a Dev's: a git repository whose one commit is that tree, or the git state in
        `snapshot.scratch`. Without, it is for grading, in folders that no Dev ever had. It then has `COMPILED`,
        which it can write to if the snapshot is `upstream`'s own.
        """
        with host_errors(), ExitStack() as on_error:
            cleanup = on_error.enter_context(ExitStack())
            # Many threads that write trees at once mostly hand the interpreter to each other.
            with self._furnishing if git_base else nullcontext():
                cell, listing, restored, index = _furnish(
                    cleanup, store, runtime, snapshot, artifacts, git_base, upstream
                )
            watch = Watch(self._watcher if git_base else None)
            cleanup.callback(watch.stop)
            watch.begin(cell.slot.path, listing.folders)
            capture = partial(Capture, cell.slot, store, listing, restored, index, artifacts, watch, self.settings)
            sandbox = LiveSandbox(self._launcher, cell, capture, cleanup)
            sandbox.start()
            self._check(sandbox, runtime)
            on_error.pop_all()
            return sandbox

    def shell(
        self,
        store: Store,
        runtime: Runtime,
        snapshot: Snapshot,
        *,
        artifacts: frozenset[str],
        git_base: str | None = None,
    ) -> int:
        """Gives this terminal, or piped input, to a shell in such a sandbox. Returns its exit code. Saves nothing."""
        with host_errors(), ExitStack() as cleanup:
            cell, *_ = _furnish(cleanup, store, runtime, snapshot, artifacts, git_base)
            setup = self._launcher.setup(cell)
            # In a session or on a terminal of its own, code in the sandbox cannot type into the user's terminal.
            if not os.isatty(0):
                command = self._launcher.command_line(cell, f"{setup}; exec bash", terminal=False)
                return subprocess.run(command, start_new_session=True, check=False).returncode
            columns, rows = shutil.get_terminal_size()
            script = (
                f"{setup}; stty rows {rows} cols {columns}; unset GIT_EDITOR GIT_PAGER; "
                r"TERM=xterm PS1='sandbox:\w\$ ' exec bash --norc -i"
            )
            return os.waitstatus_to_exitcode(pty.spawn(self._launcher.command_line(cell, script, terminal=True)))

    def _check(self, sandbox: LiveSandbox, runtime: Runtime) -> None:
        key = digest(runtime.dockerfile(), runtime.launch_check, dict(runtime.variables))
        if key in self._checked:
            return
        if self._launcher.isolated:
            found = sandbox.run(_INTERFACES_IN_USE, _CHECK_SECONDS)
            if found.exit_code or set(found.output.split()) - {"lo"}:
                raise SandboxError(
                    f"The {self.kind} sandbox is not offline ({' '.join(found.output.split())}), so a Dev could fetch "
                    "the answer. Choose another with --sandbox."
                )
        result = sandbox.run(runtime.launch_check, _CHECK_SECONDS)
        if result.exit_code:
            raise SandboxError(
                f"The {self.kind} sandbox failed its launch check: {result.output.strip() or 'it gave no reason'}\n"
                "Correct the plan's environment, or choose another sandbox with --sandbox."
            )
        self._checked.add(key)


def _furnish(
    cleanup: ExitStack,
    store: Store,
    runtime: Runtime,
    snapshot: Snapshot,
    artifacts: frozenset[str],
    git_base: str | None,
    upstream: bool = False,
) -> tuple[Cell, Listing, Snapshot, bytes]:
    """A slot that holds the snapshot, its listing, the snapshot with any new git state, and the start's git index."""
    read_only: dict[str, Path] = {}
    shared: dict[str, Path] = {}
    index = b""
    if git_base:
        repository = Repository(store, git_base)
        read_only[BASE_OBJECTS], index = repository.objects, repository.index
        snapshot = Snapshot(snapshot.tree, snapshot.scratch or repository.fresh_scratch(artifacts))
    else:
        # One for each store, since one repository's code must have no say in another's verdicts.
        compiled = cache_dir() / "compiled" / digest(str(store.path.resolve()))
        compiled.mkdir(parents=True, exist_ok=True)
        (shared if upstream else read_only)[COMPILED] = compiled
    slot = Slot(store.path.stem, "dev" if git_base else "grading")
    cleanup.callback(slot.release)
    return Cell(slot, runtime, read_only, shared), restore(slot, store, snapshot, index), snapshot, index


def _choose(settings: SandboxSettings) -> Launcher:
    problems = []
    for kind in _LAUNCHERS:
        if settings.kind == kind.kind or (settings.kind == "auto" and kind.isolated):
            launcher = kind(settings)
            if (problem := launcher.problem()) is None:
                return launcher
            problems.append(problem)
    raise SandboxError(f"No sandbox can be started: {'; and '.join(problems)}. See docs/sandbox.md.")
