"""Shares a description's room among the cases. A test whose case is not stated is not graded."""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from harnessforge.planning.writing.cases import Case, Given

ROOM = 24_000
"""In characters, for all cases and what they rest on."""
TABLE_CHARS = (4000, 2000, 1000)
"""For the rows of one table: the first with which every case fits, or else the one with which most do."""
SPARE_CHARS = 1500
TITLE_CHARS = 40
NO_ROOM = "has no room in the description"
_COUNT = re.compile(r"NumQueries|call_count|CalledTimes|[a-z] \d+(?: [a-z]+){5}")
_INCIDENTAL = re.compile(
    r"NumQueries|captured_queries|\.query\b|as_sql|\b(?:SELECT|INSERT|ALTER) |call_(?:count|args)|assert_called"
    r"|HaveBeenCalled|mock_calls|\bpatch[.(]|setattr\(|spyOn|expect repr\(|\._(?!meta\b)[a-z]|\.lineno\b|Snapshot"
)
"""Signs of a test that pins how upstream did the work. It is fair once it is stated, but the first to go."""


@dataclass
class Choice:
    stated: list[Case] = field(default_factory=list)
    ungraded: dict[str, str] = field(default_factory=dict)
    guards: list[Case] = field(default_factory=list)
    """Those of `stated` that pass at the start."""


def choose(
    cases: Sequence[Case],
    change_of: Callable[[Case], Hashable],
    gives_away: Callable[[str], bool],
    spare: Sequence[Case],
) -> Choice:
    """Each change gets its turn, and within it each file, with the case that shows the most for its length.

    The `spare` cases are those of guards. Each is stated if it is short, and room is left.
    """
    choice, room = Choice(), _Room()
    waiting: dict[Hashable, dict[str, list[Case]]] = {}
    recounts = set(filter(_only_recounts, cases))
    for case in cases:
        if gives_away(case.shown):
            case.unstated = dict.fromkeys(case.tests, "cannot be stated without lines of the solution")
        elif case in recounts and any(other.text and other not in recounts for other in cases):
            case.unstated = dict.fromkeys(case.tests, "changes only in a count that depends on how the work is done")
        choice.ungraded |= case.unstated
        if len(case.unstated) < len(case.tests):
            waiting.setdefault(change_of(case), {}).setdefault(case.reach.file.edit.path, []).append(case)
    sizes = Counter(case.reach.file.edit.path for case in cases if case.text)
    spent: Counter[Hashable] = Counter()
    while waiting:
        change = min(waiting, key=lambda change: spent[change])
        path = min(waiting[change], key=lambda path: spent[change, path] / (1 + sizes[path]))
        case = max(waiting[change][path], key=room.worth)
        cost = room.cost(case)
        if cost <= room.left:
            room.take(case)
            choice.stated.append(case)
            spent.update({change: cost, (change, path): cost})
        else:
            choice.ungraded |= dict.fromkeys(case.tests, NO_ROOM)
        waiting[change][path].remove(case)
        waiting[change] = {path: left for path, left in waiting[change].items() if left}
        waiting = {change: files for change, files in waiting.items() if files}
    choice.stated.sort(key={case: index for index, case in enumerate(cases)}.__getitem__)
    for case in spare:
        if room.cost(case) <= min(room.left, SPARE_CHARS) and not gives_away(case.shown):
            room.take(case)
            choice.stated.append(case)
            choice.guards.append(case)
    return choice


def _weight(case: Case) -> float:
    """A table that grades many rows counts for more than one test, and for less than so many."""
    return math.sqrt(len(case.tests) - len(case.unstated))


def _only_recounts(case: Case) -> bool:
    """Whether an older test differs only in how many queries or calls it counts, or in a number amid a sentence."""
    if not case.text or case.reach.is_new:
        return False
    old, new = ([line.text for line in lines] for lines in case.reach.own.versions)
    return len(old) == len(new) and all(
        was == now or (re.sub(r"\d+", "", was) == re.sub(r"\d+", "", now) and _COUNT.search(now))
        for was, now in zip(old, new, strict=True)
    )


class _Room:
    def __init__(self) -> None:
        self.left = ROOM
        self._givens: set[Given] = set()
        self._words: set[str] = set()
        self._read: dict[Case, tuple[set[str], float]] = {}

    def cost(self, case: Case) -> int:
        own = len(case.text) + TITLE_CHARS if case.text else 0
        return own + sum(len(given.text) for given in case.givens if given not in self._givens)

    def worth(self, case: Case) -> float:
        if case not in self._read:
            weight = _weight(case) * (0.2 if _INCIDENTAL.search(case.text) else 1)
            self._read[case] = set(re.findall(r"[A-Za-z_]+", case.text)), weight
        words, weight = self._read[case]
        return weight * math.sqrt(1 + len(words - self._words)) / (1 + self.cost(case))

    def take(self, case: Case) -> None:
        self.left -= self.cost(case)
        self._givens.update(case.givens)
        self._words |= self._read[case][0] if case in self._read else set()
