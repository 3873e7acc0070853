"""The test code that one test relies on: its body, parameters, fixtures, helpers and what its module loads."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from harnessforge.disclosure import FileEdit, leaf, names_in
from harnessforge.disclosure.edits import span
from harnessforge.ecosystems.protocol import Ecosystem, Role, Symbol, Use
from harnessforge.records.store import Store

MAX_DATA_LINES = 2000


class Site(NamedTuple):
    """One use in test code."""

    use: Use
    file: "TestFile"

    @property
    def line(self) -> str:
        return self.file.edit.lines[self.use.line - 1]

    @property
    def is_written(self) -> bool:
        """Whether the change wrote it."""
        return self.use.line in self.file.edit.added or (self.use.text, self.use.kind) not in self.file.old_uses


class TestFile:
    __test__ = False

    def __init__(self, edit: FileEdit) -> None:
        self.edit = edit
        self.stem = PurePosixPath(edit.path).name.partition(".")[0]
        self.old_uses = {(use.text, use.kind) for use in (edit.uses if edit.old == edit.new else edit.old_uses)}
        self.by_line: defaultdict[int, list[Use]] = defaultdict(list)
        for use in edit.uses if edit.ecosystem.is_code(edit.path) else self._data():
            if use.kind != "comment" and 0 < use.line <= len(edit.lines):
                self.by_line[use.line].append(use)
        self.by_leaf: defaultdict[str, list[Symbol]] = defaultdict(list)
        for symbol in edit.symbols:
            if symbol.kind != "import":
                self.by_leaf[leaf(symbol.name)].append(symbol)

    def _data(self) -> list[Use]:
        return [Use(self.edit.lines[n - 1].strip(), "string", n) for n in sorted(self.edit.added)[:MAX_DATA_LINES]]

    def sites(self, lines: Iterable[int]) -> list[Site]:
        return [Site(use, self) for line in sorted(lines) for use in self.by_line.get(line, ())]

    def body(self, symbol: Symbol) -> set[int]:
        """The lines of a definition. Of a class, those that run without one of its methods being called."""
        lines = set(span(symbol))
        if symbol.kind == "class":
            for method in self.edit.symbols:
                inside = method.kind == "function" and method.name.startswith(f"{symbol.name}.")
                if inside and not re.match(r"(?i:set_?up|tear_?down)|__", leaf(method.name)):
                    lines -= set(span(method))
        return lines

    @cached_property
    def replaced(self) -> set[int]:
        """The new lines that stand where the change took others out."""
        hunks = (hunk.lines for hunk in self.edit.hunks if any(line.origin == "-" for line in hunk.lines))
        return {line.new_lineno for lines in hunks for line in lines if line.origin == "+"}

    @cached_property
    def aliases(self) -> list[tuple[str, str]]:
        """Each name that the file imports under another, with that one."""
        lines = dict.fromkeys(site.line for site in self.code if site.use.kind == "import")
        imports = [*lines, *(symbol.signature for symbol in self.edit.symbols if symbol.kind == "import")]
        return re.findall(r"(\w+) as (\w+)", " ".join(imports))

    @cached_property
    def code(self) -> list[Site]:
        """All that a compiler must resolve before any test can run."""
        return [site for site in self.sites(self.by_line) if site.use.kind != "string"]

    @cached_property
    def on_load(self) -> list[Site]:
        """What runs when the file is imported. A failure here fails every test in it."""
        lines = set(self.by_line)
        for symbol in self.edit.symbols:
            if symbol.kind == "function":
                declared = (n for n in span(symbol) if leaf(symbol.name) in self.edit.lines[n - 1])
                lines -= set(range(next(declared, symbol.first_line), symbol.last_line + 1))
        return [site for site in self.sites(lines) if site.use.kind != "string"]


@dataclass
class Reach:
    """All cases of one parametrised test share one."""

    file: TestFile
    name: str
    home: TestFile | None = None
    """The file that defines it, which for an inherited test may be another."""
    definition: Symbol | None = None
    body: list[Site] = field(default_factory=list)
    """The uses in the test itself, decorators included."""
    support: list[Site] = field(default_factory=list)
    on_load: list[Site] = field(default_factory=list)
    changed: bool = False
    """Whether the change wrote any of the test itself."""

    @property
    def is_new(self) -> bool:
        return not (self.home and self.definition and self.definition.name in self.home.edit.old_symbols)

    @property
    def line(self) -> int:
        """Where it stands in its own file, or where its class does."""
        symbols = self.file.edit.new_symbols
        found = symbols.get(self.name) or symbols.get(self.name.rpartition(".")[0])
        return found.first_line if found else 0

    @property
    def newly_inherited_from(self) -> str:
        """The existing base class that holds it, if its own class is new."""
        owner = self.name.rpartition(".")[0]
        if self.definition is None or self.changed or not owner or owner in self.file.edit.old_symbols:
            return ""
        return self.definition.name.rpartition(".")[0]

    @property
    def new_doc(self) -> str:
        """Its docstring, if the change wrote it. An older one describes older behaviour."""
        if self.home is None or self.definition is None:
            return ""
        before = self.home.edit.old_symbols.get(self.definition.name)
        return "" if before and before.doc == self.definition.doc else self.definition.doc

    @property
    def helpers(self) -> list[Site]:
        """The uses in the functions of its own file that the test calls. Its assertions may stand there."""
        called = [symbol for site in self.body for symbol in site.file.by_leaf.get(site.use.text, ())]
        lines = {line for symbol in called if symbol.kind == "function" for line in span(symbol)}
        return [site for site in self.support if site.file is self.home and site.use.line in lines]


class Suite:
    """The tests of an end tree, beside those of the start."""

    def __init__(self, store: Store, ecosystem: Ecosystem, start: str, end: str) -> None:
        self._store, self._ecosystem, self._start, self._end = store, ecosystem, start, end
        self._files: dict[str, TestFile] = {}
        self._related: dict[str, list[TestFile]] = {}
        self._reaches: dict[tuple[str, str], Reach] = {}
        changed = [c.path for c in store.changes(start, end) if c.new and ecosystem.holds(c.path, "test")]
        self._changed = [PurePosixPath(path) for path in changed]
        self._runnable = set(ecosystem.test_files(store, end))

    def reach(self, test: str) -> Reach:
        place = self._ecosystem.locate_test(test)
        if place not in self._reaches:
            self._reaches[place] = self._follow(*place)
        return self._reaches[place]

    def is_rewritten(self, test: str) -> bool:
        """Whether the start has the test too, and the change replaced lines of it or of what it relies on."""
        if PurePosixPath(self._ecosystem.locate_test(test)[0]) not in self._changed:
            return False
        reach = self.reach(test)
        if reach.is_new or reach.home is None or reach.definition is None:
            return False
        cut = not reach.home.edit.removed.isdisjoint(span(reach.home.edit.old_symbols[reach.definition.name]))
        return cut or any(site.use.line in site.file.replaced for site in reach.support)

    def _file(self, path: str) -> TestFile:
        if path not in self._files:
            role: Role | None = "test" if self._ecosystem.holds(path, "test") else None
            edit = FileEdit.between(self._store, self._ecosystem, self._start, self._end, path, role)
            self._files[path] = TestFile(edit)
        return self._files[path]

    def _helpers(self, file: TestFile) -> list[TestFile]:
        """The changed files that a test file names or that stand above it, and the helpers of its own package."""
        folder = PurePosixPath(file.edit.path).parent
        named = names_in(" ".join(use.text for use in file.edit.uses if use.kind in ("import", "string")))
        paths = []
        for path in self._changed:
            above = path.parent in (folder, *folder.parents) and str(path) not in self._runnable
            near = path.parent.name in named or path.parent == folder or path.parent.parent == folder
            if (above and self._ecosystem.is_code(str(path))) or (near and {path.stem, path.parent.name} & named):
                paths.append(str(path))
        paths += [str(path) for path in self._changed if self._ecosystem.compiled_with(file.edit.path, str(path))]
        siblings = (str(folder / name) for name in ("__init__.py", "conftest.py"))
        paths += [path for path in siblings if self._store.entry(self._end, path)]
        return [self._file(path) for path in dict.fromkeys(paths) if path != file.edit.path]

    def _follow(self, path: str, name: str) -> Reach:
        file = self._file(path)
        if path not in self._related:
            self._related[path] = [file, *self._helpers(file)]
        files = self._related[path]
        reach = Reach(file, name)
        for other in (other for other in files if other.edit.added):
            reach.on_load += other.code if self._ecosystem.compiled_with(path, other.edit.path) else other.on_load
        home, reach.definition = _definition(files, name)
        reach.home = home
        lines = set(span(reach.definition) if reach.definition else file.edit.added)
        reach.body = home.sites(lines)
        reach.changed = home.edit.touches(reach.definition) if reach.definition else bool(lines)
        owner = file.edit.new_symbols.get(name.rpartition(".")[0])
        implicit = [(f, s) for f in files for s in f.edit.symbols if "autouse" in f.edit.lines[s.first_line - 1]]
        reach.support = _closure(files, reach.body, [(file, owner), *implicit] if owner else implicit)
        for helper in files[1:]:
            if not self._ecosystem.is_code(helper.edit.path):
                reach.support += helper.sites(helper.edit.added)
        return reach


def _definition(files: list[TestFile], name: str) -> tuple[TestFile, Symbol | None]:
    """Where a test is written. An inherited one is in a base class, which may be in a helper."""
    own = files[0]
    if name in own.edit.new_symbols:
        return own, own.edit.new_symbols[name]
    owner = own.edit.new_symbols.get(name.rpartition(".")[0])
    bases = names_in(owner.signature) if owner else set()
    found = [(file, symbol) for file in files for symbol in file.by_leaf.get(leaf(name), ())]
    return max(found, key=lambda pair: pair[1].name.partition(".")[0] in bases, default=(own, None))


def _closure(files: list[TestFile], body: list[Site], roots: list[tuple[TestFile, Symbol]]) -> list[Site]:
    """The uses in every definition that `body` or a root names, directly or through another."""
    seen = {(file, symbol) for file, symbol in roots}
    found = [site for file, symbol in roots for site in file.sites(file.body(symbol))]
    waiting = [*body, *found]
    while waiting:
        site = waiting.pop()
        for file, symbol in _named(files, site):
            if (file, symbol) not in seen:
                seen.add((file, symbol))
                is_suite = symbol.kind == "class" and re.search(r"Test|Mixin", symbol.name)
                sites = file.sites(file.body(symbol) if is_suite else span(symbol))
                found += sites
                waiting += sites
    return found


def _named(files: list[TestFile], site: Site) -> list[tuple[TestFile, Symbol]]:
    """The definitions that a use may mean. The file that it stands in comes first, and hides the others."""
    name = leaf(site.use.text)
    if site.use.kind == "keyword" or name.lower().startswith("test_") or not any(name in f.by_leaf for f in files):
        return []
    on_self = re.search(rf"\b(?:self|cls|this)\.{re.escape(name)}\b", site.line) is not None
    for file in (site.file, *files):
        if found := [symbol for symbol in file.by_leaf.get(name, ()) if on_self == ("." in symbol.name)]:
            return [(file, symbol) for symbol in found]
    return []
