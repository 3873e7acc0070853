"""A milestone's hints: the files in its `hint_sources/` folder and the texts in its plan."""

import re

from msgspec import Struct

from harnessforge.errors import InputError
from harnessforge.records.documents import read_text
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Milestone

_LEVEL_FILE = re.compile(r"[Ll][0-4](?:[-_][\w.-]*|(?: [\w .-]*)?\.\w+)")


class HintText(Struct, frozen=True):
    level: int
    content: str
    source: str


def read_hints(forge: Forge, name: str, milestone: Milestone) -> list[HintText]:
    """All material for L0 to L4, by level. A file is named `L<level>-<source>`, with any ending.

    A field of the plan may name a file. If that has been deleted, the hint is gone with it.
    """
    folder = forge.hints_dir(name, milestone.id)
    files = {path.name: path for path in sorted(folder.glob("[!.]*")) if path.is_file() and path.name[-1] != "~"}
    given = milestone.hint_sources
    fields = [given.issue_titles, [given.issue_body], [given.pr_title], given.pr_files, [given.pr_diff_key_hunks]]
    hints = []
    for level, entries in enumerate(fields):
        texts = [text.strip() for text in entries if not _LEVEL_FILE.fullmatch(text.strip())]
        hints.append(HintText(level, "\n".join(text for text in texts if text not in files), "plan"))
        hints += [HintText(level, read_text(files.pop(text)).strip(), text) for text in texts if text in files]
    for path in files.values():
        if not (named := re.fullmatch(r"[Ll]([0-4])(?:[-_ ](.*))?", path.stem)):
            raise InputError(f"{path} names no hint level. Rename it like L1-{path.name}, with a level from L0 to L4.")
        hints.append(HintText(int(named[1]), read_text(path).strip(), named[2] or "file"))
    return sorted((hint for hint in hints if hint.content), key=lambda hint: hint.level)
