"""Writes docs/schemas/: a JSON Schema for each kind of record, and for the settings."""

import importlib
import pkgutil
import re
from pathlib import Path

import msgspec

from harnessforge import records
from harnessforge.records.files import Record
from harnessforge.settings import Settings

FOLDER = Path(__file__).parent.parent / "docs" / "schemas"


def schemas():
    """By file name."""
    kinds = {Settings}
    for module in pkgutil.iter_modules(records.__path__, f"{records.__name__}."):
        members = vars(importlib.import_module(module.name)).values()
        kinds |= {kind for kind in members if isinstance(kind, type) and issubclass(kind, Record)}
    bases = {base for kind in kinds for base in kind.__bases__}
    return {
        re.sub(r"(?<!^)(?=[A-Z])", "-", kind.__name__).lower() + ".json": msgspec.json.schema(kind)
        for kind in kinds - bases
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.iterdir():
        old.unlink()
    for name, schema in schemas().items():
        (FOLDER / name).write_bytes(msgspec.json.format(msgspec.json.encode(schema), indent=1) + b"\n")
