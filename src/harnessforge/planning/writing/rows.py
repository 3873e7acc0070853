"""The rows of a test's table: which are shown if not all fit, and which test ids each may stand for."""

import re
from collections.abc import Sequence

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


class Table:
    """The rows among some lines."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._rows = {line for line in lines if line.row is not None}
        self._is_single = sum(row.row == 0 for row in self._rows) == 1
        self._by_place = {row.row: row for row in self._rows}
        self._by_word: dict[str, set[Line]] = {}
        for row in self._rows:
            for word in _words(f"{row.text} {row.label}"):
                self._by_word.setdefault(word, set()).add(row)

    def rows_of(self, test: str) -> set[Line]:
        """Those that a test id may stand for: all, unless it spells out values, or counts as in `args3`."""
        label = _label(test)
        counted = re.findall(r"(?:^|-)([a-z_]\w*?[a-z_]|[a-z])(\d+)(?=[-\]])", label)
        places = {int(number) for word, number in counted if word + number not in self._by_word}
        if len(places) == 1 and self._is_single and (row := self._by_place.get(places.pop())):
            return {row}
        holders = sorted((self._by_word[word] for word in _words(label) if word in self._by_word), key=len)
        return (holders[0].intersection(*holders[1:]) if holders else set()) or self._rows


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"\\(?:x\w\w|u\w{4}|\w)", " ", text)))
