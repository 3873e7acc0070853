"""The Pythons on this machine, and which of them a commit supports."""

import logging
import os
import re
import sys
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from harnessforge.ecosystems.python.manifests import Declared
from harnessforge.ecosystems.python.tools import uv
from harnessforge.errors import BuildError, InputError
from harnessforge.settings.base import cache_dir

log = logging.getLogger(__name__)

OLDEST = 7
_SETTLING = timedelta(days=180)
"""How long after a Python's release a project and its dependencies' wheels can be trusted to support it."""


class Interpreter(NamedTuple):
    version: str
    prefix: Path

    @property
    def executable(self) -> Path:
        return self.prefix / "bin" / f"python{self.version}"

    @property
    def is_system(self) -> bool:
        """Whether a sandbox sees it where it is."""
        return self.prefix in (Path("/usr"), Path("/usr/local"))


def installed() -> dict[str, Interpreter]:
    """By minor version. They are found by their files, since a version manager's shims answer for only one."""
    home = Path.home()
    managers = (
        Path(os.environ.get("PYENV_ROOT") or home / ".pyenv") / "versions",
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or home / ".local/share/uv/python"),
        home / ".asdf/installs/python",
        home / ".local/share/mise/installs/python",
        _downloads(),
    )
    managed = [prefix for folder in managers if os.access(folder, os.R_OK) for prefix in sorted(folder.iterdir())]
    found: dict[str, Interpreter] = {}
    for prefix in [*reversed(managed), Path(sys.base_prefix), Path("/usr/local"), Path("/usr")]:
        for library in prefix.glob("lib*/python3.*/os.py"):
            interpreter = Interpreter(library.parent.name.removeprefix("python"), prefix.resolve())
            if re.fullmatch(r"3\.\d+", interpreter.version) and os.access(interpreter.executable, os.X_OK):
                found.setdefault(interpreter.version, interpreter)
    return found


def _downloads() -> Path:
    return cache_dir() / "python" / "interpreters"


@cache
def _download(version: str, folder: Path) -> str:
    """Has uv fetch that Python, and returns its log. A machine that cannot is not made to wait for every commit."""
    log.info("Downloading Python %s", version)
    return uv("python", "install", "--no-bin", "--install-dir", str(folder), version).log


def obtain(version: str) -> Interpreter:
    """That Python, which uv downloads if the machine lacks it."""
    if found := installed().get(version):
        return found
    said = _download(version, _downloads())
    if version not in installed():
        raise BuildError(
            f"Python {version} is not installed, and could not be downloaded:\n{said}\nInstall it with pyenv or uv, "
            f"or set environment.toolchain to one of: {', '.join(installed())}."
        )
    return installed()[version]


def usable(project: Declared, as_of: datetime) -> list[str]:
    """The versions to try, best first: those of the commit's time, downloaded if need be, or else later ones."""
    fitting, later = candidates(project, as_of)
    if not set(fitting) & set(installed()):
        _download(fitting[0], _downloads())
    here = installed()
    return [one for one in fitting if one in here] or [one for one in later if one in here] or fitting[:1]


def minor_version(toolchain: str) -> str:
    found = re.fullmatch(r"(?:c?python)?[ @-]?3\.(\d+)(\.\d+)?", toolchain.strip().lower())
    if not found or int(found[1]) < OLDEST:
        raise InputError(f'environment.toolchain cannot be {toolchain!r}. Give Python 3.{OLDEST} or newer, as "3.11".')
    return f"3.{found[1]}"


def candidates(project: Declared, as_of: datetime) -> tuple[list[str], list[str]]:
    """Versions that the project allows: those it was tested with at the time, newest first, and then later ones."""
    try:
        allowed = SpecifierSet(project.requires_python)
    except InvalidSpecifier:
        allowed = SpecifierSet()
    named = [int(minor) for minor in re.findall(r"Python :: 3\.(\d+)", "\n".join(project.classifiers))]
    possible = [minor for minor in range(OLDEST, 40) if f"3.{minor}.0" in allowed or f"3.{minor}.99" in allowed]
    settled = [minor for minor in possible if settled_on(f"3.{minor}") <= as_of and minor <= max(named or [minor])]
    newer = [minor for minor in possible if minor not in settled]
    ranked = [f"3.{minor}" for minor in [*reversed(settled), *newer]]
    if not ranked:
        raise BuildError(
            f"The project needs Python {project.requires_python}, and the oldest that can be run is 3.{OLDEST}. "
            "Choose a later range, or set environment.toolchain."
        )
    # The very next one usually works too.
    return ranked[: len(settled) + 1], ranked[len(settled) + 1 :]


def settled_on(version: str) -> datetime:
    """Since 3.8, a Python comes out each October."""
    return datetime(2011 + int(version.partition(".")[2]), 10, 15, tzinfo=UTC) + _SETTLING
