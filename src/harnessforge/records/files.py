"""Reads and writes typed records. A write is atomic: a reader sees the old file or the new one."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, TypeVar

import msgspec

from harnessforge.errors import InputError

FORMAT = 1
T = TypeVar("T")


class Record(msgspec.Struct, kw_only=True):
    """A file, or a line of one, in the forge directory."""

    format: Annotated[int, msgspec.Meta(ge=1)] = FORMAT

    def __post_init__(self) -> None:
        if self.format > FORMAT:
            raise ValueError(f"format {self.format} is from a newer HarnessForge; upgrade to read it")


def digest(*values: object) -> str:
    """A short stable name for any JSON-like values."""
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()[:16]


def user_path(text: str | os.PathLike[str]) -> Path:
    """A path as a shell reads it: `~` is expanded, and stays as it is before a name that is no user's."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 - pathlib raises an error for such a name


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.part")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def write_json(path: Path, record: object) -> None:
    write_bytes(path, msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n")


def read_json(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Restore it, or run the command that writes it again.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
