"""Finds the system's applications that carry their own copies of libraries, any of which may be the project.

Google's cloud SDK, for one, installs recent releases of dozens of Python packages under `/usr/lib`.
"""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harnessforge.records.files import digest, read_json, write_json
from harnessforge.settings.base import cache_dir

_PLACES = tuple(Path("/usr", name) for name in ("lib", "lib64", "libexec", "share"))
_PACKAGE_LOGS = (Path("/var/lib/dpkg/status"), Path("/var/lib/rpm"), Path("/var/lib/pacman/local"))
_SIGNS = ("__init__.py", "*.whl", "package.json", "go.mod", "Cargo.toml")
# Builds and tests need these. Each language's runtime hides the packages in its own.
_TOOLCHAINS = re.compile(
    r"(python|node|nodejs|node_modules|go|golang|rustlib|gcc|llvm|clang|cmake|perl|jvm|postgresql)[-\d.]*|.*-linux-.*"
)


def bundling_folders(places: Sequence[Path] = _PLACES) -> list[str]:
    """The search takes seconds, so its result is kept until software is installed or removed."""
    changed = [(str(path), path.stat().st_mtime_ns) for path in (*places, *_PACKAGE_LOGS) if path.exists()]
    saved = cache_dir() / "system" / f"{digest(changed, _SIGNS, _TOOLCHAINS.pattern)}.json"
    if not saved.exists():
        folders = [
            folder
            for place in places
            if place.is_dir() and not place.is_symlink()
            for folder in sorted(place.iterdir())
            if not folder.is_symlink() and folder.is_dir() and not _TOOLCHAINS.fullmatch(folder.name)
        ]
        write_json(saved, [str(folder) for folder in folders if _holds_packages(folder)])
    return read_json(saved, list[str])


def _holds_packages(folder: Path) -> bool:
    names = [word for sign in _SIGNS for word in ("-o", "-name", sign)][1:]
    command = ["/usr/bin/find", str(folder), "(", *names, ")", "-print", "-quit"]
    return bool(subprocess.run(command, capture_output=True, check=False).stdout)
