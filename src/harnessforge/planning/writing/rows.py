"""The rows of a test's table: which are only variations of others, and which test ids each may stand for."""

import re
from collections.abc import Sequence

from harnessforge.planning.writing.condensing import Line

MAX_TABLE_CHARS = 3000
SHOWN_ALIKE = 2
"""So many of one shape are shown. The others stay hidden and graded, so that answering only the examples fails."""
_QUOTES = "\"'"
_VALUE = r"""\"[A-Za-z\d][\w.]+\"|'[A-Za-z\d][\w.]+'|(?<![\w.-])(?:[2-9]|[1-9]\d+)(?![\w.])"""


def _shape(text: str) -> str:
    """A row without the strings and numbers that it only hands back, which could as well be others."""
    values = re.findall(_VALUE, text)
    echoed = list(dict.fromkeys(value for value in values if values.count(value) > 1))
    return re.sub(
        _VALUE, lambda v: f"{v[0][0] * (v[0][0] in _QUOTES)}<{echoed.index(v[0])}>" if v[0] in echoed else v[0], text
    )


def sampled(rows: Sequence[Line]) -> tuple[set[Line], set[Line]]:
    """The rows that follow from those shown, and the rows for which there is no room. The most unusual are shown."""
    alike: dict[str, list[Line]] = {}
    for row in rows:
        alike.setdefault(_shape(row.text), []).append(row)
    waiting = {key: set(re.findall(r"\w+|\W", key)) for key in alike}
    seen: set[str] = set()
    room, implied, cut = MAX_TABLE_CHARS, set[Line](), set[Line]()
    while waiting and room > 0:
        key = max(waiting, key=lambda key: (1 + len(waiting[key] - seen)) / len(key) ** 0.5)
        seen |= waiting.pop(key)
        room -= sum(len(row.text) for row in alike[key][:SHOWN_ALIKE])
        implied.update(alike[key][SHOWN_ALIKE:])
    cut.update(row for key in waiting for row in alike[key])
    return implied, cut


def _label(test: str) -> str:
    """What a test id adds to the name of its definition."""
    return "".join(re.split(r"\[| :: ", test.partition("::")[2], maxsplit=1)[1:])


def rows_of(test: str, rows: Sequence[Line]) -> list[Line]:
    """Those that a test id may stand for: all of them, unless it spells out values, or counts as in `args3`."""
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


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"\\(?:x\w\w|u\w{4}|\w)", " ", text)))
