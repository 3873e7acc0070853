"""Checks that this machine can plan and run chains."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from harnessforge.ecosystems.python import interpreters, tools
from harnessforge.errors import BuildError, ForgeError, GitError, SandboxError
from harnessforge.models import model_of
from harnessforge.records.forge import Forge
from harnessforge.records.store import EMPTY_TREE, Store
from harnessforge.sandbox import Sandboxes
from harnessforge.sandbox.protocol import Mounts, Snapshot
from harnessforge.settings.base import cache_dir

_OLDEST_GIT = (2, 31)
_LOW_GB, _TOO_LOW_GB = 10, 0.5

Level = Literal["ok", "warning", "failed"]
_Finding = tuple[Level, str]


class Check(NamedTuple):
    name: str
    level: Level
    """`failed` means that runs cannot work."""
    detail: str


def doctor(forge: Forge) -> list[Check]:
    """Runs every check, whatever the others find. Starts a real sandbox, and asks the endpoint if a model is set."""
    checks: dict[str, Callable[[Forge], _Finding]] = {
        "settings": _settings,
        "git": _git,
        "uv": _uv,
        "Pythons": _pythons,
        "cache": lambda _: _folder(cache_dir()),
        "forge": lambda forge: _folder(forge.root),
        "sandbox": _sandbox,
        "model": _model,
    }
    found = []
    for name, check in checks.items():
        try:
            found.append(Check(name, *check(forge)))
        except (ForgeError, OSError) as error:
            found.append(Check(name, "failed", str(error)))
    return found


def _settings(forge: Forge) -> _Finding:
    """Settings that are not valid never make a `Forge`."""
    path = forge.root / "harnessforge.toml"
    return "ok", f"{path} is valid" if path.exists() else f"the defaults, since there is no {path}"


def _git(_: Forge) -> _Finding:
    if not shutil.which("git"):
        raise GitError("git is not installed. Install it (on Debian or Ubuntu: `sudo apt install git`).")
    version = subprocess.run(["git", "--version"], capture_output=True, text=True, check=False).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        raise GitError(f"{version or 'This git'} is too old. Install {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or newer.")
    return "ok", version


def _uv(_: Forge) -> _Finding:
    done = tools.uv("--version")
    if not done.ok:
        raise BuildError(f"uv does not start: {done.log}. Install HarnessForge again.")
    return "ok", done.output.strip()


def _pythons(_: Forge) -> _Finding:
    versions = sorted(interpreters.installed(), key=lambda version: int(version.partition(".")[2]))
    return "ok" if versions else "warning", f"{', '.join(versions) or 'none found'}; uv downloads others when needed"


def _folder(path: Path) -> _Finding:
    nearest = next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return "failed", f"{path} cannot be written ({error.strerror}). Correct that, or choose another folder."
    free = shutil.disk_usage(nearest).free / 1e9
    if free < _LOW_GB:
        return "failed" if free < _TOO_LOW_GB else "warning", f"{path} has only {free:.1f} GB free. Make room."
    return "ok", f"{path}, {free:,.0f} GB free"


class _System:
    """A runtime with no project and no toolchain."""

    variables: Mapping[str, str] = {}
    launch_check = "true"

    def mounts(self) -> Mounts:
        return Mounts({})

    def dockerfile(self, base_image: str | None = None) -> str:
        return f"FROM {base_image or 'debian:stable-slim'}\n"


def _sandbox(forge: Forge) -> _Finding:
    forge.trust.require("sandbox.kind")
    sandboxes = Sandboxes(forge.settings.sandbox)
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "doctor.git"), create=True)
        with sandboxes.open(store, _System(), Snapshot(EMPTY_TREE), artifacts=frozenset()) as sandbox:
            result = sandbox.run("printf saved >file", 60)
            if store.text(sandbox.snapshot().tree, "file") != "saved":
                raise SandboxError(
                    f"A file written in the {sandboxes.kind} sandbox did not reach {cache_dir()}. {result.output}"
                    "Set HARNESSFORGE_CACHE to a folder that the sandbox can share."
                )
    if sandboxes.kind == "none":
        return "warning", "none: a Dev's commands can use this machine's network and read its files, the answers too"
    return "ok", f"{sandboxes.kind} starts, is offline, and saves its files"


def _model(forge: Forge) -> _Finding:
    settings = forge.settings.model
    if not settings.name:
        return "ok", "none is set; give --model to check an endpoint"
    if not settings.check:
        return "warning", f"{settings.name} was not asked, since model.check is off"
    model_of(forge).check()
    return "ok", f"{settings.name} answers"
