"""The lines of `harnessforge.toml` that could send a key away or run a program here, and the user's consent to them.

A forge directory may come from someone else, so consent is kept outside it. It holds for one directory, and for
those lines exactly as they were.
"""

import hashlib
import json
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harnessforge.errors import RefusedError
from harnessforge.settings.base import cache_dir

Tables = Mapping[str, Mapping[str, Any]]

_EFFECTS = {
    "model.base_url": "sends your key there",
    "model.key_env": "sends that variable to the model's endpoint",
    "mentor.base_url": "sends your key there",
    "github.api_url": "sends GITHUB_TOKEN there",
    "run.claude_command": "runs that program as you",
    "sandbox.kind": "runs the project's code and the Dev's commands as you",
}
_HARMLESS = {"run.claude_command": ("claude",), "sandbox.kind": ("auto", "bubblewrap", "docker")}


class Trust:
    """`filed` is the file as it stands, `in_force` the settings as a whole, and `given` the user's own options."""

    def __init__(self, path: Path, filed: Tables, in_force: Tables, given: Tables) -> None:
        self._path, self._lines = path, _lines(filed)
        self._used = _lines(in_force).keys() - _lines(given).keys()

    def require(self, key: str) -> None:
        """Call this before acting on a setting such as `model.base_url`. Refuses one that only the file vouches for."""
        if key in self._used and not self._is_given():
            listed = "".join(f"\n  {line}" for line in self._lines.values())
            raise RefusedError(
                f"{self._path} could come from someone else, so {key} is not used until you trust it:{listed}\n"
                f"If that is what you want, run `harnessforge trust --dir {shlex.quote(str(self._path.parent))}`. "
                "Otherwise take those lines out."
            )

    def give(self) -> list[str]:
        """Takes the place of any earlier consent. Gives the lines, each with what it does."""
        note = self._note()
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(self._consent())
        return list(self._lines.values())

    def _is_given(self) -> bool:
        return self._note().exists() and self._note().read_bytes() == self._consent()

    def _consent(self) -> bytes:
        return hashlib.sha256("\n".join(self._lines.values()).encode()).hexdigest().encode()

    def _note(self) -> Path:
        return cache_dir() / "trusted" / hashlib.sha256(os.fsencode(self._path.parent.resolve())).hexdigest()


def _lines(tables: Tables) -> dict[str, str]:
    """Values are escaped, so that none can hide or pose as another on a terminal."""
    lines = {}
    for key, effect in _EFFECTS.items():
        table, _, name = key.partition(".")
        if (value := tables.get(table, {}).get(name)) not in (None, *_HARMLESS.get(key, ())):
            lines[key] = f"{key} = {json.dumps(value)} {effect}"
    return lines
