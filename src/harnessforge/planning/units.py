"""A unit: one step of the main line, such as a commit or a merged pull request."""

import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from harnessforge.disclosure import introduced_names, is_distinctive, names_in
from harnessforge.ecosystems.protocol import Ecosystem, Role
from harnessforge.planning.lines import Lines, changed_lines, code_lines, read_blob, read_part
from harnessforge.planning.writing.notes import is_release_notes
from harnessforge.records.store import Change, Store


@dataclass(eq=False)
class Unit:
    """What is costly to know of a unit is worked out on first use."""

    store: Store = field(repr=False)
    ecosystem: Ecosystem = field(repr=False)
    position: int
    """Rises along the main line."""
    before: str
    commits: tuple[str, ...]
    """Oldest first. More than one where upstream committed a change and its tests apart."""
    message: str = field(repr=False)
    time: int
    changes: list[Change] = field(repr=False)
    branch_merge: bool = False
    hanging: list[str] = field(default_factory=list, repr=False)
    """Tests that hang before it, once it is graded."""
    slow: list[str] = field(default_factory=list, repr=False)
    """Tests that grading did not wait for."""

    @property
    def after(self) -> str:
        return self.commits[-1]

    @property
    def date(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)

    @property
    def title(self) -> str:
        """The subject, or the pull request's own title where the subject only says that it was merged."""
        lines = [line.strip() for line in self.message.split("\n") if line.strip()] or [self.after[:10]]
        return (
            lines[1]
            if len(lines) > 1 and re.match("Merge (pull request |branch |commit from fork)", lines[0])
            else lines[0]
        )

    def paths(self, role: Role) -> list[str]:
        """The files in which something of this role changes."""
        return [change.path for change in self.changes if self._changes_part(change, role)]

    def _changes_part(self, change: Change, role: Role) -> bool:
        path, holds = change.path, self.ecosystem.holds
        if not (holds(path, "source") and holds(path, "test")):
            return holds(path, role)
        old, new = (read_part(self.store, self.ecosystem, path, entry, role) for entry in (change.old, change.new))
        return old != new

    @cached_property
    def source(self) -> Lines:
        return code_lines(self.store, self.ecosystem, self.changes, "source")

    @cached_property
    def tests(self) -> Lines:
        return code_lines(self.store, self.ecosystem, self.changes, "test")

    @cached_property
    def notes(self) -> Lines:
        notes = [change for change in self.changes if is_release_notes(change.path)]
        return changed_lines(notes, lambda _, entry: read_blob(self.store, entry))

    @cached_property
    def only_tidies(self) -> bool:
        """Whether upstream showed no new behaviour for it: in no test, release note or page of the docs."""
        return not (self.paths("test") or self.paths("docs") or self.notes.added)

    @property
    def rank(self) -> float:
        """Higher for work that is large, well tested and announced. It runs no test, so it can sort a long history."""
        return sum(math.log1p(size) for size in (self.source.size, len(self.tests.added), len(self.notes.added)))

    @cached_property
    def introduced(self) -> frozenset[str]:
        """The names that the unit brings into the source, leaving out plain words."""
        if not self.source.added:
            return frozenset()
        return frozenset(filter(is_distinctive, introduced_names(self.store, self.ecosystem, self.before, self.after)))

    @cached_property
    def mentioned(self) -> frozenset[str]:
        """The names in the source and test lines that the unit writes."""
        return frozenset(names_in(b"".join(self.source.added + self.tests.added).decode(errors="replace")))
