"""What all launchers share: the view from inside is the same under each."""

import shlex
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from filelock import FileLock

from harnessforge.records.files import write_bytes
from harnessforge.sandbox.files.slots import Slot
from harnessforge.sandbox.protocol import OUTBOX, WORKSPACE, Mounts, Runtime
from harnessforge.settings.base import cache_dir
from harnessforge.settings.sandbox import SandboxSettings

HOSTNAME = "sandbox"
HOME = "/home/dev"
TMPDIR = "/var/tmp"
"""In memory, and in no snapshot: for what tools and tests leave behind."""
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

_VARIABLES = {
    "HOME": HOME,
    "USER": "dev",
    "LOGNAME": "dev",
    "SHELL": "/bin/bash",
    "TMPDIR": TMPDIR,
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "TERM": "dumb",
    # With no terminal and no input, an editor would hang until the timeout.
    "GIT_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
}


@dataclass(frozen=True)
class Cell:
    """What one sandbox is made of."""

    slot: Slot
    runtime: Runtime
    read_only: Mapping[str, Path]
    """Host folders besides the runtime's, by their path inside."""
    shared: Mapping[str, Path]
    """Writable host folders besides the slot's."""

    @cached_property
    def mounts(self) -> Mounts:
        return self.runtime.mounts()

    @property
    def writable(self) -> dict[str, Path]:
        own = {inside: self.slot.path / inside.lstrip("/") for inside in (WORKSPACE, "/tmp", OUTBOX)}
        return {**own, **self.shared}


class Process:
    """A running bash, with its errors in its output. `kill` ends it and all that it started."""

    def __init__(self, popen: "subprocess.Popen[bytes]", kill: Callable[[], object]) -> None:
        assert popen.stdin and popen.stdout
        self._popen, self._kill = popen, kill
        self.input, self.output = popen.stdin.fileno(), popen.stdout.fileno()

    def alive(self) -> bool:
        return self._popen.poll() is None

    def stop(self) -> None:
        with self._popen:
            self._kill()


class Launcher(ABC):
    kind: ClassVar[str]
    isolated: ClassVar[bool] = True

    def __init__(self, settings: SandboxSettings) -> None:
        self.settings = settings

    @abstractmethod
    def problem(self) -> str | None:
        """Why this launcher cannot work here, and what to do about it."""

    @abstractmethod
    def start(self, cell: Cell) -> Process:
        """Starts a bash that reads its standard input, and that ends when this process does."""

    @abstractmethod
    def command_line(self, cell: Cell, script: str, *, terminal: bool) -> list[str]:
        """A command line that runs a bash script inside, with the input and output that it is started with."""

    def to_host(self, cell: Cell, text: str) -> str:
        """A command as it must be run. Only a launcher that cannot mount has to change it."""
        return text

    def from_host(self, cell: Cell, text: str) -> str:
        """The reverse of `to_host`, for output."""
        return text

    def setup(self, cell: Cell) -> str:
        """One line of bash that sets the variables and the limits."""
        variables = {**_VARIABLES, **cell.runtime.variables}
        path = variables.pop("PATH", None)
        exports = [f"export {_quote(f'{name}={self.to_host(cell, value)}')}" for name, value in variables.items()]
        if path:
            exports.append(f'export PATH={_quote(self.to_host(cell, path))}:"$PATH"')
        # A limit that is already lower cannot be raised, and stays.
        limits = [f"ulimit -{flag} {value} 2>/dev/null" for flag, value in self.limits().items()]
        enter = f"cd {_quote(self.to_host(cell, WORKSPACE))} || exit"
        return "; ".join([*exports, *limits, "umask 022", enter, "unset OLDPWD"])

    def limits(self) -> dict[str, int]:
        """Limits for each process, by their `ulimit` flag."""
        return {"c": 0, "d": self.settings.memory_gb << 20, "f": self.settings.max_workspace_mb * 1_000_000 // 1024}


def _quote(text: str) -> str:
    return shlex.quote(text).replace("\n", "'$'\\n''")


def spawn(
    command: Sequence[str], env: Mapping[str, str] | None = None, keep: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    """In a session of its own, so that Ctrl-C reaches only us and is never recorded as a command's result."""
    # Under `nohup` or `&`, an ignored signal would be inherited by the project's tests and change their results.
    if any(signal.getsignal(number) == signal.SIG_IGN for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)):
        command = [*_default_signals(), *command]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, 0, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=env, pass_fds=keep, start_new_session=True
    )


def reaper(command: Sequence[str], slot: Slot) -> Callable[[], object]:
    """A function that runs `command` and waits for it. If this process dies first, `command` runs all the same.

    The slot stays locked until then, so that no new sandbox gets folders that an old one still writes to.
    """
    waiting = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; exec "$@"', "sh", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[slot.lock],
        start_new_session=True,
    )
    return waiting.communicate


def _default_signals() -> list[str]:
    prefix = ["/usr/bin/env", "--default-signal"]
    return [] if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode else prefix


def identity_files(user: int, group: int) -> dict[str, Path]:
    """Files for `/etc` that name the user and the machine, and say nothing of the host."""
    texts = {
        "passwd": f"dev:x:{user}:{group}:dev:{HOME}:/bin/bash\nnobody:x:65534:65534:nobody:/:/bin/false\n"
        "root:x:0:0:root:/root:/bin/bash\n",
        "group": f"dev:x:{group}:\nnogroup:x:65534:\nroot:x:0:\n",
        "hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        "resolv.conf": "",
        # Docker Desktop can show a shared folder as another user's, which git would refuse.
        "gitconfig": "[safe]\n\tdirectory = *\n",
    }
    folder = cache_dir() / "etc" / f"{user}-{group}"
    for name, text in texts.items():
        if not (folder / name).exists():
            folder.mkdir(parents=True, exist_ok=True)
            # Written once only: to replace a file while another thread mounts it would fail that launch.
            with FileLock(folder / ".lock"):
                if not (folder / name).exists():
                    write_bytes(folder / name, text.encode())
    return {f"/etc/{name}": folder / name for name in texts}
