"""Keeps what was worked out for each episode and pair, so that a second `distill` reads only what is new.

An entry is one file in the user cache: the bodies of its rows, then its findings, then their length. Rows go from
there into the datasets as bytes.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
from msgspec import Struct

from harnessforge.records.files import digest, replacing, write_bytes
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Json
from harnessforge.settings.base import cache_dir
from harnessforge.signals.secrets import redact_all, secret_spans

T = TypeVar("T")
_LENGTH_BYTES = 8
_BYTES_A_TOKEN = 4
_OWNER = "forge"


class Body(Struct, frozen=True, array_like=True):
    """The large fields of a row, as the rest of its JSON line."""

    entry: str
    offset: int
    size: int
    secrets: int

    @property
    def tokens(self) -> int:
        return self.size // _BYTES_A_TOKEN


class Bodies:
    """The only way for a message to reach a dataset, so no row can miss its redaction."""

    def __init__(self, entry: str, file: BinaryIO) -> None:
        self._entry, self._file = entry, file

    def add(self, fields: Json) -> Body:
        data = msgspec.json.encode(fields)
        if secrets := len(secret_spans(data)):
            data = msgspec.json.encode(redact_all(fields))
        body = Body(self._entry, self._file.tell(), len(data), secrets)
        self._file.write(memoryview(data)[1:])
        self._file.write(b"\n")
        return body


class Cache:
    def __init__(self, forge: Forge) -> None:
        self._owner = os.fsencode(forge.root.resolve())
        self.folder = cache_dir() / "distill" / digest(self._owner)
        self._used = {_OWNER}
        # Any change to the package may change what is found, and a user who edits it must not get old findings.
        self._code = digest(sorted(file_stamp(path) for path in Path(__file__).parents[1].rglob("*.py")))
        self._decoders: dict[type, msgspec.msgpack.Decoder[Any]] = {}

    def get(self, inputs: object, kind: type[T], work_out: Callable[[Bodies], T]) -> T:
        """What `work_out` gave for these inputs, now or in an earlier run."""
        entry = digest(self._code, inputs)
        self._used.add(entry)
        try:
            return self._read(entry, kind)
        except (OSError, ValueError, msgspec.DecodeError):
            with replacing(self.folder / entry) as file:
                found = work_out(Bodies(entry, file))
                size = file.write(msgspec.msgpack.encode(found))
                file.write(size.to_bytes(_LENGTH_BYTES))
            return found

    def _read(self, entry: str, kind: type[T]) -> T:
        if kind not in self._decoders:
            self._decoders[kind] = msgspec.msgpack.Decoder(kind)
        with open(f"{self.folder}/{entry}", "rb", buffering=0) as file:  # noqa: PTH123
            end = file.seek(-_LENGTH_BYTES, os.SEEK_END)
            size = int.from_bytes(file.read(_LENGTH_BYTES))
            file.seek(end - size)
            found: T = self._decoders[kind].decode(file.read(size))
        return found

    def write_rows(self, path: Path, rows: Sequence[tuple[bytes, Body]]) -> None:
        """Writes each head, then its body. A file that an earlier run left just so is not written again."""
        content = digest(path.name, rows)
        if not (self.folder / digest(self._code, [content, file_stamp(path)])).exists():
            # Renaming over a file makes ext4 write the new one out at once, at twice the cost of the copy.
            path.unlink(missing_ok=True)
            with replacing(path) as file:
                for head, body in rows:
                    with open(f"{self.folder}/{body.entry}", "rb", buffering=0) as entry:  # noqa: PTH123
                        file.writelines([head, os.pread(entry.fileno(), body.size, body.offset)])
        self.get([content, file_stamp(path)], bool, lambda _: True)

    def prune(self) -> None:
        """Removes every entry that this run had no use for, and the caches of forges that are gone."""
        write_bytes(self.folder / _OWNER, self._owner)
        for folder in self.folder.parent.iterdir():
            # Another forge's command may be removing the same folder.
            with suppress(OSError):
                if not Path(os.fsdecode((folder / _OWNER).read_bytes())).exists():
                    shutil.rmtree(folder)
        for path in self.folder.glob("*"):
            if path.name not in self._used:
                path.unlink(missing_ok=True)


def file_stamp(path: str | Path) -> tuple[int, ...]:
    """Changes whenever the file does. Empty if there is none."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except FileNotFoundError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
