"""A resolved environment, in the forms that sandboxes take."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from harnessforge.ecosystems.python import building, dockerfile, interpreters
from harnessforge.ecosystems.python.installation import ENV, PLACES, PROJECT, project_files
from harnessforge.ecosystems.recipes import refuse_copies
from harnessforge.ecosystems.tools import built_once
from harnessforge.records.files import digest
from harnessforge.sandbox.protocol import Mounts
from harnessforge.settings.environment import EnvironmentSpec, Project

_DEFAULT_TOOLCHAIN = "3.11"
_OWN_PACKAGES = ("lib*/python*/site-packages", "lib*/python*/dist-packages", "lib*/python*/ensurepip/_bundled")


class PythonRuntime:
    def __init__(self, environment: EnvironmentSpec) -> None:
        self._environment = environment
        self._project = environment.project or Project()
        self._version = interpreters.minor_version(environment.toolchain or _DEFAULT_TOOLCHAIN)

    @property
    def variables(self) -> Mapping[str, str]:
        given = self._environment.variables
        # One hash seed gives sets one order, and so tests the same ids on every run.
        usual = {"VIRTUAL_ENV": ENV, "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1", "LANG": "C.UTF-8"}
        return {
            **usual,
            **PLACES,
            **given,
            "PATH": ":".join(filter(None, [given.get("PATH"), f"{PROJECT}/bin:{ENV}/bin"])),
        }

    @property
    def launch_check(self) -> str:
        places = [
            f"{prefix}/lib*/python*/*-packages/{shlex.quote(module.replace('.', '/'))}{suffix}"
            for prefix in ("/opt/*", "/usr", "/usr/local")
            for module in self._project.modules[:50]
            for suffix in ("", ".py")
        ]
        return refuse_copies(places)

    def mounts(self) -> Mounts:
        python = interpreters.obtain(self._version)
        files = project_files(self._project)
        read_only = {
            **building.interpreter_mounts(python),
            ENV: building.environment(self._environment, python),
            PROJECT: built_once("python/projects", digest(files), lambda folder: _write_all(folder, files)),
        }
        hidden = [str(path) for prefix in {Path("/usr"), Path("/usr/local")} for path in _packages_of(prefix)]
        hidden += [path for path in ("/usr/share/python-wheels",) if Path(path).is_dir()]
        if not python.is_system:
            own = [path for path in _packages_of(python.prefix) if path.is_relative_to(python.prefix / "lib")]
            hidden += [f"{building.PYTHON}/{path.relative_to(python.prefix)}" for path in own]
            hidden += [str(path) for path in own if path.is_relative_to("/usr")]
        return Mounts(read_only, tuple(sorted(set(hidden))))

    def dockerfile(self, base_image: str | None = None) -> str:
        return dockerfile.write(self._environment, self._version, self.variables, base_image)


def _packages_of(prefix: Path) -> list[Path]:
    return [path.resolve() for pattern in _OWN_PACKAGES for path in prefix.glob(pattern) if path.is_dir()]


def _write_all(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
        if name.startswith("bin/"):
            (folder / name).chmod(0o755)
