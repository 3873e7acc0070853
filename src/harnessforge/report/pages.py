"""The report's folder, and its memory of what each page was made from."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from harnessforge.errors import InputError
from harnessforge.records.files import digest, read_json, write_bytes
from harnessforge.report.rendering import Renderer

T = TypeVar("T")
_HERE = Path(__file__).parent
_FOLDERS = ("episodes", "plans", "pairs")


class _Memory(Struct):
    version: str
    stamps: dict[str, str] = {}
    values: dict[str, tuple[str, Raw]] = {}


def file_stamp(*paths: Path) -> str:
    """Changes when any of the files is written, added or removed."""
    found = []
    for path in paths:
        with suppress(FileNotFoundError):
            status = path.stat()
            found.append(f"{path.name!a} {status.st_size} {status.st_mtime_ns}")
    return digest(found)


class Pages:
    """Pages are named by their path within the folder."""

    def __init__(self, folder: Path) -> None:
        self.written = 0
        self._folder, self._renderer = folder, Renderer()
        self._memory = _Memory(_version())
        with suppress(InputError):
            if (saved := read_json(folder / ".memory.json", _Memory)).version == self._memory.version:
                self._memory = saved
        self._present = {
            os.path.join(parent, name).removeprefix(f"{folder}/")  # noqa: PTH118 (a Path for each page is slow)
            for inner in _FOLDERS
            for parent, _, names in os.walk(folder / inner)
            for name in names
            if name.endswith((".html", ".part"))
        }
        self._wanted: set[str] = set()
        self._used: set[str] = set()
        for asset in (_HERE / "static").iterdir():
            write_bytes(folder / "static" / asset.name, asset.read_bytes())

    def has(self, page: str) -> bool:
        return page in self._wanted

    def keep(self, page: str) -> bool:
        """Keeps the page as it is. False if it is not there."""
        if page in self._present and page in self._memory.stamps:
            self._wanted.add(page)
        return self.has(page)

    def due(self, page: str, stamp: str) -> bool:
        """Whether the page must be rendered. If not, it is kept."""
        return not (self._memory.stamps.get(page) == stamp and self.keep(page))

    def write(self, page: str, template: str, stamp: str = "", /, **values: object) -> None:
        text = self._renderer.render(template, root="../" * page.count("/"), **values)
        write_bytes(self._folder / page, text.encode(errors="replace"))
        self._memory.stamps[page] = stamp
        self._wanted.add(page)
        self.written += 1

    def recall(self, name: str, stamp: str, kind: type[T]) -> T | None:
        """What was remembered under this name, if its stamp is the same."""
        self._used.add(name)
        known = self._memory.values.get(name)
        return msgspec.json.decode(known[1], type=kind) if known and known[0] == stamp else None

    def remember(self, name: str, stamp: str, value: T) -> T:
        self._memory.values[name] = stamp, Raw(msgspec.json.encode(value))
        return value

    def remove_others(self) -> None:
        """Removes the pages, and forgets the values, that this build had no use for."""
        for page in self._present - self._wanted:
            (self._folder / page).unlink(missing_ok=True)
        self._memory.stamps = {page: stamp for page, stamp in self._memory.stamps.items() if page in self._wanted}
        self._memory.values = {name: value for name, value in self._memory.values.items() if name in self._used}

    def save(self) -> None:
        write_bytes(self._folder / ".memory.json", msgspec.json.encode(self._memory))


def _version() -> str:
    """Changes with anything but a forge's files that decides what a page says."""
    # A better rule for secrets, in `signals`, must reach the pages that are already there.
    sources = sorted([*_HERE.glob("*.py"), *_HERE.glob("templates/*"), *_HERE.parent.glob("signals/*.py")])
    return digest([path.read_bytes() for path in sources])
