"""Finds the Node.js versions on this machine, and picks one that a commit supports."""

import os
import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from semantic_version import NpmSpec, Version

from harnessforge.ecosystems.tools import run
from harnessforge.errors import BuildError

NODE = "/opt/node"
OLDEST, DEFAULT = 14, "22"
_MANAGED = (
    ".nvm/versions/node/*",
    ".local/share/fnm/node-versions/*/installation",
    ".volta/tools/image/node/*",
    ".asdf/installs/nodejs/*",
    ".local/share/mise/installs/node/*",
)


class Toolchain(NamedTuple):
    version: Version
    program: Path

    def mounts(self) -> dict[str, Path]:
        """Only what Node.js needs, since a prefix may hold anything else. The headers are for native modules."""
        prefix = self.program.parent.parent
        parts = ["include/node", *["lib"] * (prefix != Path("/usr") and any(prefix.glob("lib/libnode.so*")))]
        return {f"{NODE}/bin/node": self.program} | {f"{NODE}/{p}": prefix / p for p in parts if (prefix / p).is_dir()}


def installed() -> list[Toolchain]:
    """Those on the path, in version managers' folders and in conda's environments, newest first."""
    home = Path.home()
    environments = home / ".conda" / "environments.txt"
    prefixes = [*(path for pattern in _MANAGED for path in home.glob(pattern))]
    prefixes += map(Path, environments.read_text().splitlines() if environments.is_file() else ())
    programs = [*(Path(folder, "node") for folder in os.get_exec_path()), *(one / "bin" / "node" for one in prefixes)]
    found = (_toolchain(program) for program in {path.resolve() for path in programs if path.is_file()})
    return sorted(filter(None, found), reverse=True)


@lru_cache(maxsize=64)
def _toolchain(program: Path) -> Toolchain | None:
    # A version manager's shim is asked for the program behind it.
    done = run([str(program), "-p", "process.versions.node + ' ' + process.execPath"])
    version, _, path = done.output.strip().partition(" ")
    usable = done.ok and re.fullmatch(r"\d+\.\d+\.\d+", version) and Version(version).major >= OLDEST
    return Toolchain(Version(version), Path(path)) if usable else None


def choose(ranges: Iterable[str], preferred: str, as_of: datetime) -> str:
    """The major version to use: an installed one within all `ranges`, nearest to the one that upstream used."""
    specs = list(filter(None, map(_spec, ranges)))
    named = re.match(r"\s*v?(\d+)", preferred)
    # An even version gets long-term support each October: 14 in 2020.
    used = max(OLDEST, int(named[1]) if named else 2 * (as_of.year - 2013 - (as_of.month < 11)))
    fitting = [one.version.major for one in installed() if all(one.version in spec for spec in specs)]
    possible = [n for n in range(OLDEST, 200, 2) if all(Version(f"{n}.99.0") in spec for spec in specs)]
    # With neither, Docker or the user must supply it, and `obtain` says how.
    return str(min(fitting or possible or [used], key=lambda major: (abs(major - used), -major)))


def obtain(version: str) -> Toolchain:
    found = installed()
    if fitting := [one for one in found if f"{one.version}.".startswith(f"{version}.")]:
        return fitting[0]
    have = f"only {', '.join(str(one.version) for one in found)}" if found else "none"
    raise BuildError(
        f"This commit needs Node.js {version}, and this machine has {have}. Install it with `nvm install {version}` or "
        f"`micromamba create -n node{version} -c conda-forge nodejs={version}`, or set environment.toolchain."
    )


def _spec(text: str) -> NpmSpec | None:
    try:
        return NpmSpec(re.sub(r"(?<=[<>=^~])\s+", "", " ".join(text.split())))
    except ValueError:
        return None
