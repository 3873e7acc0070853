"""What all sections of the settings share."""

import os
from pathlib import Path
from typing import Annotated

import platformdirs
from msgspec import Meta, Struct

Positive = Annotated[int, Meta(ge=1)]
Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(gt=0)]
Finite = Annotated[float, Meta(gt=0, le=1e12)]
"""Seconds that are passed on as JSON, which has no infinity."""
Timeout = Annotated[float, Meta(gt=0, le=2_000_000)]
"""Seconds that a socket can wait."""
Share = Annotated[float, Meta(ge=0, le=1)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """One table of `harnessforge.toml`. A misspelt key is an error."""


def cache_dir() -> Path:
    """Where environments, workspaces and test results are kept. All of it can be rebuilt."""
    return Path(os.environ.get("HARNESSFORGE_CACHE") or platformdirs.user_cache_path("harnessforge")).absolute()
