"""Which source lines one tree has over another."""

from collections import Counter

from harnessforge.grading import Grader

Lines = Counter[tuple[str, str]]
"""Lines by path and text."""


def added_lines(grader: Grader, old: str, new: str) -> Lines:
    """Source lines that `new` has more of than `old`. Moving or indenting a line adds none; blank ones never count."""

    def lines_of(tree: str, path: str) -> Lines:
        source = grader.ecosystem.part(path, grader.store.text(tree, path), "source")
        return Counter((path, line.strip()) for line in source.splitlines() if line.strip())

    added = Lines()
    for change in grader.store.changes(old, new):
        if change.new and grader.ecosystem.role(change.path) == "source":
            added += lines_of(new, change.path) - lines_of(old, change.path)
    return added
