"""Which source lines one tree has over another."""

from collections import Counter

from harnessforge.grading import Grader

Lines = Counter[tuple[str, bytes]]
"""Lines by path and text."""


def added_lines(grader: Grader, old: str, new: str) -> Lines:
    """Source lines that `new` has more of than `old`. Moving or indenting a line adds none; blank ones never count."""
    store, added = grader.store, Lines()
    for path, before, after in store.changes(old, new):
        if after and grader.ecosystem.role(path) == "source":
            now, then = (
                Counter((path, line.strip()) for line in store.content(entry).splitlines() if line.strip())
                if entry
                else Lines()
                for entry in (after, before)
            )
            added += now - then
    return added
