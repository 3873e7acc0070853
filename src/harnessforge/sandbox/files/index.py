"""Keeps the index of the Dev's git repository as its difference from the start's.

Whole, it is some 300 kB on a large tree, and even `git status` writes a new one. What git only caches in it, such as
each file's inode and times, is left out: it would be stale in a restored workspace anyway.
"""

import hashlib
import struct
from functools import lru_cache
from typing import NamedTuple

import msgspec

INDEX = "workspace/.git/index"
_DIFFERENCE, _WHOLE = b"\0index difference\0", b"\0index whole\0"
_CACHES = (b"TREE", b"UNTR", b"FSMN", b"EOIE", b"IEOT")
_UNDO = b"REUC"
_HEADER = struct.Struct(">4sII")
_ENTRY = struct.Struct(">24x4s12x20s")
_EXTENDED, _STAGE = 0x40, 0x30
_CHECKSUM = 20

Row = tuple[bytes, bytes, bytes, bytes]
"""Path, flags, mode and object id."""


class _Index(NamedTuple):
    version: int
    rows: list[Row]
    extensions: bytes


class _Difference(NamedTuple):
    version: int
    removed: list[Row]
    added: list[Row]
    extensions: bytes


def as_stored(data: bytes, start: bytes) -> bytes:
    """What a snapshot holds for an index file. One of another kind, such as a split index, stays whole."""
    if data == start:
        return _DIFFERENCE
    if index := _read(data):
        old, new = _rows_of(start), set(index.rows)
        difference = _Difference(index.version, sorted(old - new), sorted(new - old), index.extensions)
        return _DIFFERENCE + (b"" if difference == (2, [], [], b"") else msgspec.msgpack.encode(difference))
    return _WHOLE + data if data.startswith((_DIFFERENCE, _WHOLE)) else data


def as_file(stored: bytes, start: bytes) -> bytes:
    """The reverse of `as_stored`."""
    if not stored.startswith(_DIFFERENCE):
        return stored.removeprefix(_WHOLE)
    if stored == _DIFFERENCE:
        return start
    difference = msgspec.msgpack.decode(stored.removeprefix(_DIFFERENCE), type=_Difference)
    rows = sorted(_rows_of(start).difference(difference.removed).union(difference.added), key=_place)
    parts = [_HEADER.pack(b"DIRC", difference.version, len(rows))]
    for path, flags, mode, target in rows:
        entry = _ENTRY.pack(mode, target) + flags + path
        parts.append(entry + bytes(8 - len(entry) % 8))
    body = b"".join([*parts, difference.extensions])
    return body + hashlib.sha1(body, usedforsecurity=False).digest()


@lru_cache(maxsize=4)
def _rows_of(start: bytes) -> frozenset[Row]:
    index = _read(start)
    return frozenset(index.rows if index else ())


def _place(row: Row) -> tuple[bytes, int]:
    return row[0], row[1][0] & _STAGE


def _read(data: bytes) -> _Index | None:
    """None unless it is a sound index of version 2 or 3. `man gitformat-index` has the layout."""
    body = data[:-_CHECKSUM]
    if hashlib.sha1(body, usedforsecurity=False).digest() != data[-_CHECKSUM:]:
        return None
    try:
        signature, version, count = _HEADER.unpack_from(body)
        if signature != b"DIRC" or version not in (2, 3):
            return None
        rows, end = _entries(body, count)
        places = list(map(_place, rows))
        extensions = _lasting_extensions(body, end)
    except (struct.error, IndexError, ValueError):
        return None
    return _Index(version, rows, extensions) if all(map(tuple.__lt__, places, places[1:])) else None


def _entries(body: bytes, count: int) -> tuple[list[Row], int]:
    rows, at = [], _HEADER.size
    for _ in range(count):
        mode, target = _ENTRY.unpack_from(body, at)
        flags = at + _ENTRY.size
        path = flags + (4 if body[flags] & _EXTENDED else 2)
        end = body.index(0, path)
        rows.append((body[path:end], body[flags:path], mode, target))
        at = end + 8 - (end - at) % 8
    return rows, at


def _lasting_extensions(body: bytes, at: int) -> bytes:
    kept = b""
    while at != len(body):
        name, size = struct.unpack_from(">4sI", body, at)
        if name == _UNDO:
            kept += body[at : at + 8 + size]
        elif name not in _CACHES:
            raise ValueError(name)
        at += 8 + size
    return kept
