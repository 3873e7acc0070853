"""Linux namespaces through bubblewrap: the host's system programs, read-only, and nothing else of the host."""

import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from harnessforge.sandbox.launchers.base import (
    HOME,
    HOSTNAME,
    SYSTEM_PATH,
    TMPDIR,
    Cell,
    Launcher,
    Process,
    identity_files,
    spawn,
)
from harnessforge.sandbox.launchers.bundles import bundling_folders
from harnessforge.settings.sandbox import SandboxSettings

# The same user whoever runs us, since many tests behave differently as root.
_USER = 1000
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL"),
    *("--uid", str(_USER), "--gid", str(_USER), "--hostname", HOSTNAME),
    # As process 1, bash cannot be killed from inside, and `ps` shows no bubblewrap with the host's paths.
    *("--as-pid-1", "--proc", "/proc", "--dev", "/dev", "--chdir", "/"),
)
_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
_ETC = (
    *("alternatives", "ld.so.cache", "os-release", "ssl/certs", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs"),
    *("mime.types", "protocols", "services", "fonts", "terminfo", "magic"),
)
_HIDDEN = ("/usr/local", "/usr/src")
_RESTRICTED = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class Bubblewrap(Launcher):
    kind = "bubblewrap"

    def __init__(self, settings: SandboxSettings) -> None:
        super().__init__(settings)
        self._program = shutil.which("bwrap") or ""
        # --die-with-parent acts when the thread that started bubblewrap ends. This one lasts as long as the launcher.
        self._keeper = ThreadPoolExecutor(1, "sandbox-keeper")

    def problem(self) -> str | None:
        if not self._program:
            return "bubblewrap is not installed (on Debian or Ubuntu: `sudo apt install bubblewrap`)"
        done = subprocess.run(
            [*self._base, "bash", "-c", ":"], env={"PATH": SYSTEM_PATH}, capture_output=True, check=False
        )
        if not done.returncode:
            return None
        cause = f"bubblewrap cannot start ({done.stderr.decode(errors='replace').strip()})"
        if _RESTRICTED.exists() and _RESTRICTED.read_text().strip() == "1":
            return f"{cause}: AppArmor restricts user namespaces, so give bwrap the profile in docs/sandbox.md"
        return f"{cause}: it needs user namespaces, which this system or container must allow"

    def limits(self) -> dict[str, int]:
        return {**super().limits(), "u": self.settings.processes}

    def start(self, cell: Cell) -> Process:
        arguments = self._arguments(cell)
        reader, writer = os.pipe()
        with os.fdopen(reader, "rb") as info:
            try:
                command = [*arguments, "--new-session", "--info-fd", str(writer), "bash"]
                popen = self._keeper.submit(spawn, command, {"PATH": SYSTEM_PATH}, [writer]).result()
            finally:
                os.close(writer)
            report = info.read()
        first: int = json.loads(report)["child-pid"] if report else popen.pid
        self._confine(first, cell.slot.number)

        def kill() -> None:
            # bubblewrap exits after process 1, and that after every other: to wait for it is to wait for them all.
            if popen.poll() is None:
                with suppress(ProcessLookupError):
                    os.kill(first, signal.SIGKILL)

        return Process(popen, kill)

    def command_line(self, cell: Cell, script: str, *, terminal: bool) -> list[str]:
        return ["env", "-i", f"PATH={SYSTEM_PATH}", *self._arguments(cell), "bash", "-c", script]

    def _confine(self, process: int, turn: int) -> None:
        """Neighbouring slots get different CPUs."""
        cpus, share = sorted(os.sched_getaffinity(0)), self.settings.cpus
        if share < len(cpus):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(process, {cpus[(turn * share + n) % len(cpus)] for n in range(share)})

    @cached_property
    def _base(self) -> list[str]:
        arguments = [self._program, *_ISOLATION]
        for path in (Path("/", name) for name in _SYSTEM):
            if path.is_symlink():
                arguments += ["--symlink", str(path.readlink()), str(path)]
            elif path.exists():
                arguments += ["--ro-bind", str(path), str(path)]
        for name in _ETC:
            arguments += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        return arguments

    @cached_property
    def _tmpfs(self) -> list[str]:
        # Ubuntu 22.04's bubblewrap has no --size.
        sized = b"--size" in subprocess.run([self._program, "--help"], capture_output=True, check=False).stdout
        return [*(["--size", str(self.settings.max_workspace_mb * 1_000_000)] if sized else []), "--tmpfs"]

    @cached_property
    def _hidden(self) -> list[str]:
        return [*_HIDDEN, *bundling_folders()]

    def _arguments(self, cell: Cell) -> list[str]:
        mounts = cell.mounts
        read_only = {**identity_files(_USER, _USER), **mounts.read_only, **cell.read_only}
        unwanted = sorted({*self._hidden, *mounts.hidden})
        hidden = [path for path in unwanted if path not in read_only and _is_folder(path, read_only)]
        layers = {path: ["--tmpfs", path] for path in hidden}
        layers |= {path: [*self._tmpfs, path] for path in (HOME, TMPDIR, "/dev/shm")}
        layers |= {path: ["--ro-bind", str(source), path] for path, source in read_only.items()}
        layers |= {path: ["--bind", str(source), path] for path, source in cell.writable.items()}
        # A folder is mounted before what lies inside it.
        arguments = [*self._base, *(word for path in sorted(layers) for word in layers[path])]
        for path in (*hidden, "/dev", "/"):
            arguments += ["--remount-ro", path]
        return arguments


def _is_folder(inside: str, read_only: dict[str, Path]) -> bool:
    """Whether a sandbox would have this folder. One that is missing needs no cover, and could not get one."""
    path = PurePosixPath(inside)
    for parent in path.parents:
        if str(parent) in read_only:
            return (read_only[str(parent)] / path.relative_to(parent)).is_dir()
    return path.parts[1] in _SYSTEM and Path(inside).is_dir()
