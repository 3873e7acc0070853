"""What a sandbox needs, and what it offers."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

WORKSPACE = "/workspace"
OUTBOX = "/outbox"
"""A writable folder outside the workspace, for a test runner's report."""
COMPILED = "/var/cache/compiled"
"""Only where tests are graded: a folder that outlasts the sandbox. Just runs of upstream's own code can write to it.

Any code under test can read it, so nothing may be kept there in the clear.
"""


class Mounts(NamedTuple):
    """An environment as built on this machine."""

    read_only: Mapping[str, Path]
    """Host folders by their path inside the sandbox, which never reveals a host path."""
    hidden: tuple[str, ...] = ()
    """Folders inside the sandbox to cover with an empty one, such as the system's own packages."""


class Runtime(Protocol):
    """A project's toolchain and dependencies, without the project. Each launcher takes the form it needs."""

    @property
    def variables(self) -> Mapping[str, str]:
        """Environment variables inside the sandbox. `PATH` is put in front of the system's."""

    @property
    def launch_check(self) -> str:
        """A command run once at launch. It fails, saying why, if another copy of the project can be read."""

    def mounts(self) -> Mounts:
        """Builds the environment in the user cache, once."""

    def dockerfile(self, base_image: str | None = None) -> str:
        """The same environment as a Dockerfile that needs no build context and never clones."""


class CommandResult(NamedTuple):
    output: str
    """Standard output and error together. Past the limit, the head and the tail, and the count left out."""
    exit_code: int
    timed_out: bool = False


class Snapshot(NamedTuple):
    """All that is needed to go on from a moment, as trees in the git store."""

    tree: str
    """The workspace, without `.git` and build artifacts."""
    scratch: str | None = None
    """`/tmp` and the workspace's own git state."""


class Sandbox(Protocol):
    """A live, offline sandbox with a tree at `/workspace`. It may be used from any thread, by one at a time."""

    def run(self, command: str, timeout: float) -> CommandResult:
        """Runs a command in a new shell at `/workspace`, with no input. A timeout stops every process."""

    def collect(self, name: str) -> bytes | None:
        """Takes a regular file out of the outbox, if it is there."""

    def snapshot(self, *, full: bool = False) -> Snapshot:
        """Saves the files. `full` trusts no shortcut, and comes before grading. Raises `LimitError`."""

    def close(self) -> None:
        """Stops every process, and frees the workspace for reuse."""
