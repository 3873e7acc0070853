"""Reads a file that holds one record a line."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from harnessforge.errors import InputError

T = TypeVar("T")


def read_lines(path: Path, kind: type[T]) -> Iterator[T]:
    """One record at a time, so a file of any size fits in memory. A missing file has none."""
    if not path.exists():
        return
    decoder = msgspec.json.Decoder(kind)
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if not line.isspace():
                    yield decoder.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputError(f"{path}, line {number}, cannot be read: {error}. Run `distill` again.") from None
