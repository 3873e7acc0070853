"""How close two pieces of work are in theme, from what they touch and how upstream speaks of them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from itertools import combinations

from harnessforge.disclosure import file_edits
from harnessforge.planning.history import YEAR
from harnessforge.planning.units import Unit

ONE_TOPIC = 0.25
"""Two units this close are on one topic."""
WEIGHTS = {"test file": 0.15, "source file": 0.05, "definition": 0.25, "word": 0.55}
"""Sharing files alone is never enough for one topic."""
HALF_AS_CLOSE_AFTER = 4 * YEAR
FILLER = re.compile(
    "a|add|allow|an|and|are|as|at|be|been|but|by|can|chang|correct|do|doe|don|fix|for|from|handl|has|hav|if|improv|in|"
    "instead|into|is|issu|it|its|mak|merg|mor|new|no|not|now|of|on|only|or|pull|refactor|set|should|so|support|test|"
    "than|that|the|thi|to|updat|use|valu|via|was|when|which|with|without|."
)

Clues = dict[str, Counter[str]]


class Bond(float, Enum):
    """What may hold a bundle together, as the least closeness of its two halves."""

    TOPIC = 0.1
    """Some unit of each half must also be on one topic with one of the other."""
    THEME = 0.07
    NONE = 0


class Themes:
    """A clue counts for more the fewer of the graded units share it."""

    def __init__(self, targets: Mapping[Unit, Sequence[str]], suggested: Iterable[Iterable[Unit]] = ()) -> None:
        clues = {unit: _clues(unit, tests) for unit, tests in targets.items()}
        spread = Counter((kind, clue) for found in clues.values() for kind in found for clue in found[kind])
        self._vectors: dict[Unit, dict[tuple[str, str], float]] = {}
        for unit, found in clues.items():
            self._vectors[unit] = {}
            for kind, counts in found.items():
                weights = {
                    (kind, clue): math.sqrt(count) * math.log(1 + len(clues) / spread[kind, clue])
                    for clue, count in sorted(counts.items())
                }
                scale = math.sqrt(WEIGHTS[kind]) / (math.hypot(*weights.values()) or 1)
                self._vectors[unit] |= {clue: weight * scale for clue, weight in weights.items()}
        self._issues = {unit: _issues(unit) for unit in targets}
        self._suggested = {frozenset(pair) for group in suggested for pair in combinations(group, 2)}
        self._pairs: dict[frozenset[Unit], float] = {}

    def closeness(self, one: Sequence[Unit], other: Sequence[Unit], bond: Bond) -> float | None:
        """The mean over the pairs of graded units, from 0 for nothing shared to about 1. None if `bond` needs more."""
        pairs = [self._pair(a, b) for a in one for b in other if a in self._vectors and b in self._vectors]
        mean = math.fsum(pairs) / len(pairs)
        return mean if mean >= bond and (bond is not Bond.TOPIC or max(pairs) >= ONE_TOPIC) else None

    def on_one_topic(self, units: Sequence[Unit]) -> bool:
        """Whether close links lead from each graded unit to every other."""
        waiting = [unit for unit in units if unit in self._vectors]
        reached = [waiting.pop()]
        for unit in reached:
            near = [other for other in waiting if self._pair(unit, other) >= ONE_TOPIC]
            waiting = [other for other in waiting if other not in near]
            reached += near
        return not waiting

    def _pair(self, one: Unit, other: Unit) -> float:
        pair = frozenset((one, other))
        if pair not in self._pairs:
            older, newer = sorted(pair, key=lambda unit: unit.position)
            theirs = self._vectors[newer]
            shared = math.fsum(weight * theirs.get(clue, 0) for clue, weight in self._vectors[older].items())
            linked = bool(self._issues[older] & self._issues[newer]) or pair in self._suggested
            builds_on = not older.introduced.isdisjoint(newer.mentioned)
            recency = 0.5 ** (abs(newer.time - older.time) / HALF_AS_CLOSE_AFTER)
            self._pairs[pair] = (shared + ONE_TOPIC / 2 * builds_on) * recency + ONE_TOPIC * linked
        return self._pairs[pair]


def _clues(unit: Unit, targets: Sequence[str]) -> Clues:
    tests = {unit.ecosystem.locate_test(test) for test in targets}
    definitions: Counter[str] = Counter()
    files: Counter[str] = Counter()
    for edit in file_edits(unit.store, unit.ecosystem, unit.before, unit.after):
        files[edit.path] = len(edit.added) + len(edit.removed)
        definitions.update(symbol.name for line in edit.added if (symbol := edit.enclosing(line)))
    notes = b"".join(unit.notes.added).decode(errors="replace")
    words = Counter(_words(unit.title) * 3 + list(set(_words(notes))))
    for names in ({name for _, name in tests}, definitions):
        words.update({word for name in sorted(names)[:20] for word in _words(name)})
    return {
        "test file": Counter(path for path, _ in tests),
        "definition": definitions,
        "word": words,
        "source file": files,
    }


def _words(text: str) -> list[str]:
    """Word stems, with identifiers taken apart."""
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text))
    stems = (re.sub(r"(?<=\w\w\w)(ing|ions?|ed|es|e|s)$", "", word) for word in words)
    return [stem for stem in stems if not FILLER.fullmatch(stem)]


def _issues(unit: Unit) -> set[str]:
    """The numbers of the issues and pull requests that the unit's message and release notes cite."""
    text = unit.message + b"".join(unit.notes.added).decode(errors="replace")
    cited = set(re.findall(r"(?:#|issues?/|pull/|(?:issue|pr|ticket)[:}]`)(\d{2,})", text))
    # A unit that cites many is a summary, and links nothing.
    return cited if len(cited) <= 8 else set()
