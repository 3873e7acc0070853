"""A container from the environment's Dockerfile, held open with one `docker run -i`."""

import logging
import os
import secrets
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

import msgspec
from filelock import FileLock

from harnessforge.errors import BuildError
from harnessforge.records.files import digest
from harnessforge.sandbox.launchers.base import (
    HOME,
    HOSTNAME,
    TMPDIR,
    Cell,
    Launcher,
    Process,
    identity_files,
    reaper,
    spawn,
)
from harnessforge.sandbox.protocol import Runtime
from harnessforge.settings.base import cache_dir
from harnessforge.settings.sandbox import SandboxSettings

_ANSWER_SECONDS = 60
# The client copies these from the user's Docker configuration into every container, passwords included.
_PROXIES = [case(f"{kind}_proxy") for kind in ("http", "https", "ftp", "no", "all") for case in (str.lower, str.upper)]


class _Engine(msgspec.Struct):
    """From `docker info`."""

    ServerErrors: list[str] | None = None
    SecurityOptions: list[str] | None = None
    NCPU: int = 1
    CpuCfsQuota: bool = False
    MemoryLimit: bool = False
    SwapLimit: bool = False
    PidsLimit: bool = False


class Docker(Launcher):
    kind = "docker"

    def __init__(self, settings: SandboxSettings) -> None:
        super().__init__(settings)
        self._program = shutil.which("docker") or ""
        self._images: set[str] = set()

    def _docker(
        self, *arguments: str, stdin: str = "", timeout: float | None = None
    ) -> "subprocess.CompletedProcess[str]":
        command = [self._program, *arguments]
        return subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", errors="replace", timeout=timeout, check=False
        )

    @cached_property
    def _engine(self) -> _Engine:
        try:
            done = self._docker("info", "--format", "{{json .}}", timeout=_ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            return _Engine(["it does not answer"])
        if done.returncode:
            return _Engine([done.stderr.strip().partition("\n")[0]])
        return msgspec.json.decode(done.stdout, type=_Engine)

    def problem(self) -> str | None:
        if not self._program:
            return "Docker is not installed (on macOS, install Docker Desktop)"
        if errors := self._engine.ServerErrors:
            return f"Docker's engine cannot be reached ({errors[0]}): start it, and check that you may use it"
        return None

    def setup(self, cell: Cell) -> str:
        return f"unset HOSTNAME {' '.join(_PROXIES)}; {super().setup(cell)}"

    def start(self, cell: Cell) -> Process:
        name = f"harnessforge-{secrets.token_hex(8)}"
        command = self._run(cell, "--name", name)
        # A container outlives its client, and a busy bash does not notice that its input has closed.
        remove = reaper([self._program, "rm", "--force", "--volumes", name], cell.slot)
        return Process(spawn(command), remove)

    def command_line(self, cell: Cell, script: str, *, terminal: bool) -> list[str]:
        return [*self._run(cell, f"--tty={terminal}"), "-c", script]

    def _run(self, cell: Cell, *options: str) -> list[str]:
        # Files must belong to the host's user, whom a rootless engine calls root.
        rootless = "name=rootless" in (self._engine.SecurityOptions or ())
        user, group = (0, 0) if rootless else (os.getuid(), os.getgid())
        size = self.settings.max_workspace_mb * 1_000_000
        read_only = {**identity_files(user, group), **cell.read_only}
        return [
            *(self._program, "run", "--rm", "--interactive", "--pull=never", "--log-driver=none", "--no-healthcheck"),
            *("--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
            *(f"--user={user}:{group}", f"--hostname={HOSTNAME}", "--label=harnessforge", f"--shm-size={size}"),
            *self._limits(),
            *(f"--env={name}=" for name in _PROXIES),
            *(f"--tmpfs={path}:exec,mode=1777,size={size}" for path in (HOME, TMPDIR)),
            *(_mount(source, path) for path, source in cell.writable.items()),
            *(_mount(source, path) + ",readonly" for path, source in read_only.items()),
            *(*options, "--entrypoint=bash", self._image(cell.runtime)),
        ]

    def _limits(self) -> list[str]:
        """Those that this engine can enforce."""
        engine, settings = self._engine, self.settings
        offered = {
            f"--cpus={min(settings.cpus, engine.NCPU)}": engine.CpuCfsQuota,
            f"--memory={settings.memory_gb}g": engine.MemoryLimit,
            f"--memory-swap={settings.memory_gb}g": engine.MemoryLimit and engine.SwapLimit,
            f"--pids-limit={settings.processes}": engine.PidsLimit,
        }
        return [option for option, works in offered.items() if works]

    def _image(self, runtime: Runtime) -> str:
        dockerfile = runtime.dockerfile(self.settings.base_image)
        key = digest(dockerfile)
        image = f"harnessforge-environment:{key}"
        if image not in self._images:
            locks = cache_dir() / "images"
            locks.mkdir(parents=True, exist_ok=True)
            with FileLock(locks / f"{key}.lock"):
                if self._docker("image", "inspect", image).returncode:
                    self._build(image, dockerfile)
            self._images.add(image)
        return image

    def _build(self, image: str, dockerfile: str) -> None:
        logging.getLogger(__name__).info("Building the Docker image %s", image)
        done = self._docker("build", "--force-rm", "--tag", image, "-", stdin=dockerfile)
        if done.returncode:
            ending = "\n".join([*done.stdout.strip().splitlines()[-15:], *done.stderr.strip().splitlines()[-15:]])
            raise BuildError(
                f"Docker could not build the environment:\n{ending}\n"
                "Check the plan's environment, and that sandbox.base_image can be pulled."
            )


def _mount(source: Path, inside: str) -> str:
    # The option is a row of CSV, and the cache's path may hold a comma.
    quoted = str(source).replace('"', '""')
    return f'--mount=type=bind,"source={quoted}",target={inside}'
