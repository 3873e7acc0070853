"""Refuses what a forge directory from someone else could use to run a program here, or to read the user's files."""

import re
from pathlib import Path

from harnessforge.errors import RefusedError

# What we write, and what git adds for a file system or a clone. None of these keys is harmful in any of these sections.
_PLAIN_CONFIG = re.compile(
    rb"""\s*(?: [#;].* | \[(?:core|gc|harnessforge|remote\ "origin")\]
      | (?:repositoryformatversion|bare|filemode|ignorecase|precomposeunicode|symlinks|logallrefupdates
          |auto|pruneexpire|repo|url|fetch|mirror|tagopt)\s*=.* )?\s*""",
    re.IGNORECASE | re.VERBOSE,
)


def check_store(path: Path) -> None:
    """git runs a repository's hooks, and the programs that its configuration names."""
    config = path / "config"
    for number, line in enumerate(config.read_bytes().split(b"\n") if config.is_file() else (), 1):
        if not _PLAIN_CONFIG.fullmatch(line):
            raise RefusedError(
                f"{config}, line {number}: HarnessForge did not write this, and git's settings can run programs. "
                "Take it out. Settings of your own belong in ~/.gitconfig."
            )
    for file in (path / "commondir", *path.glob("hooks/[!.]*")):
        if file.exists() and file.suffix != ".sample":
            raise RefusedError(f"HarnessForge did not write {file}, and it could make git run a program. Remove it.")


def check_links(folder: Path, root: Path) -> None:
    """Hints go to a model and into datasets, so a link among them could give any file away."""
    for path in (folder, *folder.glob("*"), *folder.glob("*/*")):
        if path.exists() and not path.resolve().is_relative_to(root.resolve()):
            raise RefusedError(f"{path} is reached by a link that leads out of {root}. Put a copy in the link's place.")
