"""Given a site-packages folder and the project's modules, leaves no readable copy of the project in it.

A copy that would be imported is deleted. One that a package vendors must go on working, so its bytecode is kept.
"""

from __future__ import annotations

import os
import py_compile
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

_VENDOR_FOLDERS = {"_vendor", "vendor", "vendored", "_vendored", "extern", "external", "externals", "packages"}
_VENDOR_FOLDERS |= {"third_party", "thirdparty", "_third_party", "bundled", "_bundled", "deps"}
# Careless wheels ship these at their top, where they would hide the workspace's own.
_STRAYS = ("tests", "test", "docs", "examples")


def installed(site: Path, modules: list[str]) -> Iterator[Path]:
    for module in modules:
        path = site.joinpath(*module.split("."))
        yield from (found for found in (path, path.with_suffix(".py")) if found.exists())


def vendored(site: Path, modules: list[str]) -> Iterator[Path]:
    for folder, _, _ in os.walk(site):
        if Path(folder).name in _VENDOR_FOLDERS:
            yield from installed(Path(folder), modules)
        elif Path(folder).name.startswith("_") and Path(folder).name[1:] in modules and Path(folder).parent != site:
            yield Path(folder)


def remove(site: Path, modules: list[str]) -> None:
    starts = tuple(module.replace(".", "/") + end for module in modules for end in ("/__init__.py,", ".py,"))
    # A release's metadata holds its description, and often its changelog.
    for record in list(site.glob("*.dist-info/RECORD")):
        if any(line.startswith(starts) for line in record.read_text(encoding="utf-8").splitlines()):
            shutil.rmtree(record.parent)
    for copy in list(installed(site, [*modules, *_STRAYS])):
        if copy.is_dir():
            shutil.rmtree(copy)
        else:
            copy.unlink()
            for cached in copy.parent.glob(f"__pycache__/{copy.stem}.*"):
                cached.unlink()
    for copy in list(vendored(site, modules)):
        for source in list(copy.rglob("*.py*")) if copy.is_dir() else [copy]:
            if source.suffix == ".py":
                py_compile.compile(str(source), f"{source}c", source.name, optimize=2)
            source.unlink()


if __name__ == "__main__":
    remove(Path(sys.argv[1]), sys.argv[2:])
