"""A chain's files in the forge directory, and which of them the user has written or edited."""

import hashlib
import logging
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from harnessforge.records.files import read_json, write_bytes, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Ledger, Proof
from harnessforge.records.trajectory import trajectories

log = logging.getLogger(__name__)


class ChainFiles:
    def __init__(self, forge: Forge, name: str) -> None:
        self.forge, self.name = forge, name
        self.folder = forge.plan_path(name).with_suffix("")
        self._path = self.folder / "ledger.json"
        self.ledger = read_json(self._path, Ledger) if self._path.exists() else Ledger()
        self._writing = threading.Lock()

    def is_users(self, path: Path) -> bool:
        return path.is_file() and _digest(path.read_bytes()) not in self.ledger.files.get(self._key(path), ())

    def hint_files(self, milestone: str) -> list[Path]:
        return sorted(self.forge.hints_dir(self.name, milestone).glob("[!.]*"))

    def proofs(self) -> dict[str, Proof]:
        """The proofs on disk by milestone id, whether or not the plan still has the milestone."""
        paths = sorted(self.folder.glob("[!.]*.proof.json"))
        return {path.name.removesuffix(".proof.json"): read_json(path, Proof) for path in paths}

    def recorded(self) -> dict[str, str]:
        """The ids that have episodes, each with the key of the work that those were run on."""
        return {found.folder.parent.name: found.info.milestone_key for found in trajectories(self.forge, self.name)}

    def write(self, contents: Mapping[Path, bytes], stale: Iterable[Path] = ()) -> None:
        """Writes files in order and removes stale ones. A file that is the user's is left as it is."""
        with self._writing:
            self._write(contents, stale)

    def _write(self, contents: Mapping[Path, bytes], stale: Iterable[Path]) -> None:
        kept = [path for path in contents if self.is_users(path) and path.read_bytes() != contents[path]]
        for path in kept:
            log.warning("Keeping your own %s. Delete it to have it written anew.", path)
        written = {path: data for path, data in contents.items() if path not in kept}
        removed = [path for path in stale if path not in contents and path.is_file() and not self.is_users(path)]
        # Both versions count as ours until the end, so that a kill leaves nothing that looks like an edit.
        for path, data in written.items():
            self.ledger.files.setdefault(self._key(path), []).append(_digest(data))
        self.save()
        for path in removed:
            path.unlink()
            del self.ledger.files[self._key(path)]
            with suppress(OSError):
                path.parent.rmdir()
        for path, data in written.items():
            write_bytes(path, data)
            self.ledger.files[self._key(path)] = [_digest(data)]
        self.save()

    def set_aside(self, path: Path) -> None:
        """Keeps a copy of the user's version of a file, and lets `write` replace it."""
        data = path.read_bytes()
        copy = self.folder / f"replaced-{_digest(data)[:8]}{path.suffix}"
        write_bytes(copy, data)
        self.ledger.files[self._key(path)] = [_digest(data)]
        log.warning("Your version of %s is kept as %s.", path.name, copy)

    def save(self) -> None:
        write_json(self._path, self.ledger)

    def _key(self, path: Path) -> str:
        return path.relative_to(self.forge.root).as_posix()


def _digest(data: bytes) -> str:
    """The same for a file whose line ends a copy or a checkout has changed."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]
