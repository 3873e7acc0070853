"""Environments that shell scripts build. The same scripts run in the build sandbox and in the Dockerfile."""

import logging
import shlex
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harnessforge.ecosystems import docker
from harnessforge.ecosystems.tools import built_once, confined, require_confinement
from harnessforge.errors import BuildError, InputError
from harnessforge.records.files import digest, write_bytes
from harnessforge.sandbox.protocol import WORKSPACE, Mounts
from harnessforge.settings.base import cache_dir
from harnessforge.settings.environment import EnvironmentSpec

ENV = "/opt/env"
DOWNLOADS = "/opt/downloads"
"""A package manager's cache, shared by all builds of a language. Only a step that runs no package's code has it."""
log = logging.getLogger(__name__)


class Step(NamedTuple):
    """A script that starts in a folder with the layer's files, at the path that the workspace will have."""

    script: str
    network: bool = False
    downloads: bool = False


class Layer(NamedTuple):
    """A folder that is built once, and read-only from then on."""

    folder: str
    what: str
    steps: Sequence[Step]
    files: Mapping[str, str] = {}


class Toolchain(NamedTuple):
    version: str
    folders: Mapping[str, Path]
    """By their path in the sandbox."""


@dataclass(frozen=True)
class Recipe:
    """Implements `Runtime`."""

    language: str
    layers: Sequence[Layer]
    variables: Mapping[str, str]
    image: str
    toolchain: Callable[[], Toolchain] = lambda: Toolchain("", {})
    """Finds it on this machine, which only a sandbox without an image needs."""
    image_setup: str = "true"
    """Puts an image's toolchain where `toolchain` is mounted."""
    passed: Sequence[str] = ()
    """The user's variables that say where packages come from."""
    hidden: tuple[str, ...] = ()
    launch_check: str = "true"

    def mounts(self) -> Mounts:
        toolchain = self.toolchain()
        read_only, key = dict(toolchain.folders), toolchain.version
        for layer in self.layers:
            key = digest(key, layer, dict(self.variables))
            read_only[layer.folder] = self._built(layer, key, read_only)
        return Mounts(read_only, self.hidden)

    def _built(self, layer: Layer, key: str, below: Mapping[str, Path]) -> Path:
        def build(folder: Path) -> None:
            log.info("Building %s", layer.what)
            with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".files") as workspace:
                write_files(Path(workspace), layer.files)
                for step in layer.steps:
                    self.run(step, below, {WORKSPACE: Path(workspace), layer.folder: folder}, layer.what)

        return built_once(f"{self.language}/environments", key, build)

    def run(self, step: Step, read_only: Mapping[str, Path], writable: Mapping[str, Path], what: str) -> None:
        require_confinement(f"The build of {what}")
        downloads = {DOWNLOADS: cache_dir() / self.language / "downloads"} if step.downloads else {}
        for folder in downloads.values():
            folder.mkdir(parents=True, exist_ok=True)
        command, writable = ["bash", "-ec", step.script], {**writable, **downloads}
        done = confined(
            command, read_only, writable, network=step.network, variables=self.variables, passed=self.passed
        )
        if not done.ok:
            raise BuildError(f"The build of {what} failed:\n{done.log}\nCheck the network, and the plan's environment.")

    def dockerfile(self, base_image: str | None = None) -> str:
        """Exported tasks are graded with Python, so the image has it."""
        lines = [
            docker.from_image(base_image or self.image),
            docker.run(f"command -v git && command -v python3 || {{ {docker.APT} ca-certificates git python3; }}"),
            docker.run(self.image_setup),
            *docker.variables(self.variables),
        ]
        for layer in self.layers:
            lines += docker.write_files({f"{WORKSPACE}/{_relative(path)}": text for path, text in layer.files.items()})
            enter = f"mkdir -p {WORKSPACE} {DOWNLOADS} {layer.folder}; cd {WORKSPACE}; "
            lines += [docker.run(f'{enter}bash -ec "$1"', step.script) for step in layer.steps]
            lines.append(docker.run(f"rm -rf {WORKSPACE} {DOWNLOADS} /tmp/*; chmod -R a+rX {layer.folder}"))
        return "\n".join([*lines, f"WORKDIR {WORKSPACE}"]) + "\n"


def setup_steps(environment: EnvironmentSpec) -> list[Step]:
    return [Step(command, network=True) for command in environment.setup]


def variables_of(environment: EnvironmentSpec, usual: Mapping[str, str]) -> dict[str, str]:
    """The plan's variables win, and its `PATH` comes first."""
    path = ":".join(filter(None, [environment.variables.get("PATH"), usual["PATH"]]))
    return {**usual, **environment.variables, "PATH": path}


def refuse_copies(patterns: Iterable[str], is_copy: str = '[ -e "$copy" ]') -> str:
    """A launch check that fails if one of these shell patterns finds another copy of the project."""
    complaint = 'echo "Another copy of the project can be read at $copy."; exit 1'
    return f"for copy in {' '.join(patterns)}; do if {is_copy}; then {complaint}; fi; done"


def program(path: str, text: str) -> Step:
    """Writes a script."""
    return Step(f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(text)} > {path}; chmod +x {path}')


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        write_bytes(folder / _relative(path), text.encode())


def _relative(path: str) -> str:
    if path.startswith("/") or ".." in PurePosixPath(path).parts or not PurePosixPath(path).name:
        raise InputError(f"environment.manifests: {path!r} is not a file inside the project. Use a relative path.")
    return path
