"""Saves compiling the workspace's modules, and rewriting pytest's assertions, in every fresh sandbox.

An entry is named and encrypted by the source that it was made from. So it is never stale, and code under test can read
only the entries of files that it already has, never those of upstream's solution.
"""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
import sys
import warnings
import zlib
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any


class Bytecode:
    """At work only while the tests are loaded, so that no test meets it."""

    def __init__(self, folder: str) -> None:
        self._folder, self._writable = Path(folder), os.access(folder, os.W_OK)
        self._workspace = f"{Path.cwd()}/"
        self._active = bool(folder)
        usual = SourceFileLoader.source_to_code

        def source_to_code(loader: Any, data: Any, path: Any, *more: Any, **options: Any) -> Any:
            def make() -> Any:
                return usual(loader, data, path, *more, **options)

            ours = self._active and isinstance(data, bytes) and str(path).startswith(self._workspace)
            return self._code(make, data, path, more, options) if ours else make()

        if self._active:
            SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign, assignment]
        self._hook = source_to_code

    def serve_pytest(self, rewrite: Any) -> None:
        usual = getattr(rewrite, "_rewrite_test", None)
        if not self._active or usual is None or usual.__code__.co_varnames[:2] != ("fn", "config"):
            return
        version, parts = hashlib.sha256(Path(rewrite.__file__).read_bytes()).digest(), _parts_of(rewrite)

        def rewrite_test(fn: Any, config: Any) -> Any:
            if not self._active or _parts_of(rewrite) != parts:  # A plugin may rewrite in a way of its own.
                return usual(fn, config)
            status, source = Path(fn).stat(), Path(fn).read_bytes()
            option = config.getini("enable_assertion_pass_hook")
            return status, self._code(lambda: usual(fn, config)[1], source, fn, version, option)

        rewrite._rewrite_test = rewrite_test

    def stop(self) -> None:
        self._active = False
        if vars(SourceFileLoader).get("source_to_code") is self._hook:
            del SourceFileLoader.source_to_code

    def _code(self, make: Callable[[], Any], source: bytes, path: Any, *settings: Any) -> Any:
        key = hashlib.sha256(repr((sys.version, sys.flags.optimize, str(path), settings)).encode() + source).digest()
        entry = self._folder / hashlib.sha256(key).hexdigest()
        with contextlib.suppress(OSError, zlib.error):
            return marshal.loads(zlib.decompress(_masked(entry.read_bytes(), key)))
        if not self._writable:
            return make()
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            code = make()
        if warned:
            return make()  # The project's filters may make an error of it, and must do so on every run.
        with contextlib.suppress(OSError):
            partial = entry.with_suffix(f".{os.urandom(8).hex()}")
            partial.write_bytes(_masked(zlib.compress(marshal.dumps(code), 1), key))
            partial.replace(entry)
        return code


def _parts_of(rewrite: Any) -> list[Any]:
    return [rewrite.rewrite_asserts, rewrite.AssertionRewriter, dict(vars(rewrite.AssertionRewriter))]


def _masked(data: bytes, key: bytes) -> bytes:
    """Encrypts, and decrypts."""
    mask = hashlib.shake_256(key).digest(len(data))
    return (int.from_bytes(data, "little") ^ int.from_bytes(mask, "little")).to_bytes(len(data), "little")
