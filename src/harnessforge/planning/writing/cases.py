"""One test as a worked case: its steps and claims, and the new test code and data that it rests on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from harnessforge.disclosure import leaf, names_in
from harnessforge.planning.writing import rows
from harnessforge.planning.writing.condensing import Line
from harnessforge.planning.writing.fairness import Demand
from harnessforge.planning.writing.reach import Reach
from harnessforge.planning.writing.surface import Surface
from harnessforge.planning.writing.testcode import Part, TestFile

SHORT_CHARS = 400
"""An older test up to this size is shown whole. Of a longer one, only what changes."""
GONE_ROWS_CHARS = 1000
MAX_CASE_CHARS = 6000
MAX_SOURCE_CHARS = 200_000
TOO_LONG = "is too long for the description to state"
NO_ROW = "is a row that the description has no room for"
_NAMES_FILE = re.compile(r"(?i)fixture|load|open|read|path|file|dir|root|template|render|/|\.\w+[\"'`]")
_COMMON = ("test", "tests", "fixtures", "testdata", "data", "src")


class Given(NamedTuple):
    """A helper, fixture, model or data file that the change wrote."""

    text: str
    place: tuple[str, int]
    is_module: bool = False
    """Whether it shows all that the change wrote in its file."""


@dataclass(eq=False)
class Case:
    demands: list[Demand]
    """More than one if several classes inherit the test."""
    text: str = ""
    """Empty if the Dev has the test as it is."""
    is_revision: bool = False
    """Whether `text` holds only what changes in a test that the Dev has."""
    givens: list[Given] = field(default_factory=list)
    unstated: dict[str, str] = field(default_factory=dict)
    """The test ids that it leaves out, each with the reason."""
    parts: list[Part] = field(default_factory=list)
    left_out: set[Line] = field(default_factory=set)
    """The new rows of its table that it has no room for."""

    def states(self, test: str) -> bool:
        return not self.left_out or self.left_out.isdisjoint(self.reach.own.table.rows_of(test))

    @property
    def reach(self) -> Reach:
        return self.demands[0].reach

    @property
    def shown(self) -> str:
        return "\n".join([self.text, *(given.text for given in self.givens)])

    @cached_property
    def tests(self) -> list[str]:
        return [test for demand in self.demands for test in demand.tests]


class Cases:
    """Makes the cases of one milestone."""

    def __init__(self, surface: Surface) -> None:
        self._fresh = surface.fresh
        defined = Counter(d.symbol.name for d in surface.touched if d.symbol.kind in ("class", "function"))
        self._ambiguous = {name for name, count in defined.items() if count > 1}
        self._givens: dict[Part, Given | None] = {}

    def of(self, demands: Sequence[Demand], table_chars: int) -> list[Case]:
        """In the order of their files."""
        groups: dict[object, list[Demand]] = {}
        for demand in sorted(demands, key=lambda demand: (demand.reach.file.edit.path, demand.reach.line)):
            groups.setdefault(demand.reach.own, []).append(demand)
        return [self._case(group, table_chars) for group in groups.values()]

    def _case(self, demands: list[Demand], table_chars: int) -> Case:
        case, own = Case(demands), demands[0].reach.own
        if own.is_written and not all(demand.is_older for demand in demands):
            if len(own.text) > MAX_SOURCE_CHARS:
                return Case(demands, unstated=dict.fromkeys(case.tests, TOO_LONG))
            _state(case, table_chars)
        parts = dict.fromkeys(part for demand in demands for part in [*demand.reach.parts, *self._loaded(demand.reach)])
        case.parts = list(parts)
        outer = (p for p in parts if not any(p.lies_in(o) for o in [*[own] * own.is_test, *parts]))
        case.givens = list(dict.fromkeys(filter(None, map(self._given, outer))))
        case.givens += _data(case.reach, "\n".join([own.text, *(part.text for part in parts)]))
        case.givens += self._imports(case)
        if max(len(text) for text in [case.text, *(given.text for given in case.givens)]) > MAX_CASE_CHARS:
            case.unstated = dict.fromkeys(case.tests, TOO_LONG)
        return case

    def _imports(self, case: Case) -> Iterator[Given]:
        """Those of the names that the case could mean in two ways, or that it has under another name."""
        file, words = case.reach.own.file, names_in(case.text)
        unclear = words & (self._ambiguous | {alias for _, alias in file.aliases})
        for symbol in (file.edit.new_symbols.get(name) for name in sorted(unclear)):
            if symbol and symbol.kind == "import" and symbol.name in names_in(symbol.signature):
                yield Given(symbol.signature, (file.edit.path, 0))

    def _loaded(self, reach: Reach) -> Iterator[Part]:
        """The classes of helper modules that are built from new names. If one fails to load, every test does."""
        folder = PurePosixPath(reach.file.edit.path).parent
        for file in (file for file in reach.related[1:] if folder in PurePosixPath(file.edit.path).parents):
            for part in file.loaded_classes:
                if self._fresh & {site.use.text for site in file.sites(part.lines) if site.use.kind != "string"}:
                    yield part

    def _given(self, part: Part) -> Given | None:
        if part not in self._givens:
            self._givens[part] = _given(part) if part.is_written else None
        return self._givens[part]


def _given(part: Part) -> Given | None:
    place = part.file.edit.path, min(part.lines)
    if len(part.text) > MAX_SOURCE_CHARS:
        return Given(part.text, place)
    old, new = part.versions
    is_hollow = part.is_frame and all(re.match(r"class |describe\(.*\{\}?\)?$|\}\)$", line.text) for line in new)
    if old == new or is_hollow:
        return None
    remark, is_module = _remark(part.file), part is part.file.whole
    if is_module and not _is_revision(old, new):
        return Given(f"{remark} {part.name}, a module loaded by name:\n{_whole(new, set())}", place, is_module)
    if _is_revision(old, new):
        name = part.name.rpartition("/")[2].strip()
        return Given(f"{remark} The existing {name} changes:\n{_changes(old, new, set())}", place, is_module)
    owner = part.name.rpartition(".")[0]
    if owner and part.file.edit.path.endswith(".py"):
        new = [Line(0, f"class {owner}:"), *(line._replace(depth=line.depth + 1) for line in new)]
    return Given(_whole(new, set()), place)


def _state(case: Case, table_chars: int) -> None:
    """Writes the case's text. A table is cut only if the test ids tell its rows apart, so that some stay graded."""
    old, new = case.reach.own.versions
    if old == new:
        return
    written = case.reach.own.new_rows
    if sum(len(row.text) for row in written) > table_chars:
        # Rows that hold before the change too must not take the room of those that do not.
        targets = {row for test in case.tests for row in case.reach.own.table.rows_of(test)}
        case.left_out = (set(written) - targets) | rows.beyond([row for row in written if row in targets], table_chars)
        case.left_out = case.left_out if any(map(case.states, case.tests)) else set()
    case.unstated = {test: NO_ROW for test in case.tests if not case.states(test)}
    case.is_revision = _is_revision(old, new)
    case.text = _changes(old, new, case.left_out) if case.is_revision else _whole(new, case.left_out)


def _is_revision(old: list[Line], new: list[Line]) -> bool:
    known = {line.text for line in old}
    size, kept = sum(len(line.text) for line in new), sum(len(line.text) for line in new if line.text in known)
    return size > SHORT_CHARS and 2 * kept > size


def _whole(lines: list[Line], hidden: set[Line]) -> str:
    return "\n".join("  " * line.depth + line.text for line in lines if line not in hidden)


def _changes(old: list[Line], new: list[Line], hidden: set[Line]) -> str:
    """As a diff, with the statement above each change. A row needs none. What is only indented anew is context."""
    found: list[str] = []
    shown_to, room = 0, GONE_ROWS_CHARS
    kept = {line.text for line in new}
    matcher = SequenceMatcher(None, [line.text for line in old], [line.text for line in new], autojunk=False)
    for kind, old_first, old_end, first, end in matcher.get_opcodes():
        if kind == "equal":
            moved = [n for n in range(first, end) if new[n].depth != old[old_first + n - first].depth]
            if moved:
                start = max(shown_to, moved[0] - 1)
                found += ["…"] * (bool(found) and start > shown_to)
                shown_to = moved[-1] + 1
                found += [f"  {'  ' * line.depth}{line.text}" for line in new[start:shown_to] if line not in hidden]
            continue
        gone, room = _gone([line for line in old[old_first:old_end] if line.row is None or line.text not in kept], room)
        if not (gone or end > first):
            continue
        above = [line for line in new[shown_to:first] if line.row is None][-2:]
        found += ["…"] * (bool(found) and first - shown_to > len(above))
        marked = [(" ", above), ("-", gone), ("+", [line for line in new[first:end] if line not in hidden])]
        found += [f"{mark} {'  ' * line.depth}{line.text}" for mark, lines in marked for line in lines]
        shown_to = end
    return "\n".join(found)


def _gone(lines: list[Line], room: int) -> tuple[list[Line], int]:
    """Enough of each line to know it by, and the room that is left. Rows beyond that are only counted."""
    shown: list[Line] = []
    beyond: list[Line] = []
    for line in lines:
        text = line.text if len(line.text) < SHORT_CHARS else f"{line.text[:100]}…"
        room -= 0 if line.row is None else len(text)
        (beyond if line.row is not None and room < 0 else shown).append(line._replace(text=text))
    return [*shown, *(line._replace(text=f"… ({len(beyond)} rows)") for line in beyond[:1])], room


def _data(reach: Reach, code: str) -> Iterator[Given]:
    """The changed files of data that the code names, and the test's own entries in a file of snapshots."""
    naming = "\n".join(line for line in code.split("\n") if _NAMES_FILE.search(line))
    quoted = {word for text in re.findall(r"[\"'`]([\w./-]+)[\"'`]", naming) for word in text.split("/")}
    for file in reach.data:
        path = PurePosixPath(file.edit.path)
        if path.suffix in (".snap", ".ambr"):
            text = _snapshots(file, reach) if re.search(r"(?i)snapshot", code) and file.stem == reach.file.stem else ""
        else:
            is_named = quoted & {path.name, path.stem} or (
                path.parent.name in quoted and path.parent.name not in _COMMON
            )
            text = _content(file) if is_named else ""
        if text:
            yield Given(f"{_remark(reach.file)} In the test data {path.name}:\n{text}", (str(path), 0))


def _remark(file: TestFile) -> str:
    return "#" if file.edit.path.endswith((".py", ".rb")) else "//"


def _snapshots(file: TestFile, reach: Reach) -> str:
    entries = re.split(r"(?m)^(?=exports\[|# name: )", file.edit.new)
    title = names_in(leaf(reach.name) if leaf(reach.name).isidentifier() else re.sub(r"[%$]\w+", "", reach.name))
    own = (entry.strip() for entry in entries if title <= names_in(entry.partition("\n")[0]))
    return "\n".join(entry for entry in own if entry not in file.edit.old)


def _content(file: TestFile) -> str:
    edit = file.edit
    if edit.old and len(edit.new) > SHORT_CHARS:
        return "".join(line.origin + line.content for hunk in edit.hunks for line in hunk.lines).rstrip()
    return re.sub(r"\n\s*", " ", edit.new).strip() if edit.path.endswith(".json") else edit.new.rstrip()
