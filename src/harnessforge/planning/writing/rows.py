"""The rows of a test's table: which are shown if not all fit, and which test ids each may stand for."""

import re
from collections.abc import Sequence
from functools import lru_cache

from harnessforge.planning.writing.condensing import Line


def beyond(rows: Sequence[Line], room: int) -> set[Line]:
    """The rows for which there is no room. Those least like each other stay."""
    waiting = {row: set(re.findall(r"\w+|\W", row.text)) for row in rows}
    seen: set[str] = set()
    while waiting and room > 0:
        row = max(waiting, key=lambda row: (1 + len(waiting[row] - seen)) / len(row.text) ** 0.5)
        seen |= waiting.pop(row)
        room -= len(row.text)
    return set(waiting)


def _label(test: str) -> str:
    """What a test id adds to the name of its definition."""
    return "".join(re.split(r"\[| :: ", test.partition("::")[2], maxsplit=1)[1:])


def rows_of(test: str, lines: Sequence[Line]) -> list[Line]:
    """The rows that a test id may stand for: all, unless it spells out values, or counts as in `args3`."""
    rows = [line for line in lines if line.row is not None]
    label, spelled = _label(test), [_words(f"{row.text} {row.label}") for row in rows]
    known = set[str]().union(*spelled)
    places = {
        int(n)
        for word, n in re.findall(r"(?:^|-)([a-z_]\w*?[a-z_]|[a-z])(\d+)(?=[-\]])", label)
        if word + n not in known
    }
    is_one_table = sum(row.row == 0 for row in rows) == 1
    if len(places) == 1 and is_one_table and (counted := [row for row in rows if row.row in places]):
        return counted
    words = _words(label) & known
    return [row for row, held in zip(rows, spelled, strict=True) if words <= held] or list(rows)


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", re.sub(r"\\(?:x\w\w|u\w{4}|\w)", " ", text)))
