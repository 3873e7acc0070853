"""The source side of a change: what it defines, and under which names other code reaches that."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from harnessforge.disclosure import FileEdit, TreeCode, file_edits, leaf, names_in
from harnessforge.disclosure.edits import span
from harnessforge.ecosystems.protocol import Ecosystem, Symbol
from harnessforge.records.store import Store

CONSTRUCTORS = ("__init__", "__new__", "constructor")
_DECLARES = r"(?:class|def|fn|func|function|struct|enum|trait|type|interface|const|let|var)"


def is_private(path: str) -> bool:
    """Whether any part of a dotted name or an import path is marked as internal."""
    return any(part.startswith("_") and not part.endswith("__") for part in re.split(r"[./]|::", path))


class Definition(NamedTuple):
    """A symbol at the end of the change."""

    edit: FileEdit
    symbol: Symbol

    @property
    def before(self) -> Symbol | None:
        return self.edit.old_symbols.get(self.symbol.name)

    @property
    def owner(self) -> str:
        return self.symbol.name.rpartition(".")[0]

    @property
    def called(self) -> str:
        """The name that a caller writes. For a constructor, that of its class."""
        return leaf(self.owner if leaf(self.symbol.name) in CONSTRUCTORS else self.symbol.name)

    @property
    def constructor(self) -> Symbol | None:
        found = (self.edit.new_symbols.get(f"{self.symbol.name}.{name}") for name in CONSTRUCTORS)
        return next(filter(None, found), None)


class Surface:
    def __init__(self, store: Store, ecosystem: Ecosystem, start: str, end: str) -> None:
        self.ecosystem = ecosystem
        self.edits = file_edits(store, ecosystem, start, end)
        self.start = TreeCode(store, ecosystem, start)
        self._parsed = {edit.path: edit for edit in self.edits}
        self._found: dict[str, list[Definition]] = {}

    @cached_property
    def touched(self) -> list[Definition]:
        """The definitions and imports that are new or changed."""
        return [
            Definition(edit, symbol)
            for edit in self.edits
            for symbol in edit.new_symbols.values()
            if edit.touches(symbol)
        ]

    @cached_property
    def files(self) -> dict[str, str]:
        """The code at the end."""
        changed = {edit.path: edit.new for edit in self.edits if self.ecosystem.is_code(edit.path)}
        return {path: text for path, text in (self.start.files | changed).items() if text or path not in changed}

    @cached_property
    def modules(self) -> dict[str, str]:
        """The file of each import path."""
        return {self.ecosystem.import_path(path): path for path in self.files}

    @cached_property
    def fresh(self) -> set[str]:
        """The words in the changed source that the start's source holds nowhere."""
        return {name for edit in self.edits for name in names_in(edit.new)} - self.start.names

    def file(self, path: str) -> FileEdit:
        if path not in self._parsed:
            self._parsed[path] = FileEdit(self.ecosystem, path, self.files[path], self.files[path])
        return self._parsed[path]

    def definitions(self, name: str) -> list[Definition]:
        """The top-level definitions of a name anywhere in the end's source."""
        if name not in self._found:
            declared = re.compile(rf"{_DECLARES}\s+{re.escape(name)}\b|^{re.escape(name)}\s*[:=]", re.MULTILINE)
            holders = [self.file(path) for path, text in self.files.items() if name in text and declared.search(text)]
            found = [Definition(edit, edit.new_symbols[name]) for edit in holders if name in edit.new_symbols]
            self._found[name] = [definition for definition in found if definition.symbol.kind != "import"]
        return self._found[name]

    def ancestors(self, definition: Definition) -> list[Definition]:
        """The project's classes that a class is built on, nearest first."""
        found = [definition]
        for current in found:
            for name in sorted(names_in(current.symbol.signature) - {current.symbol.name, "class"}):
                bases = [base for base in self.definitions(name) if base.symbol.kind == "class"]
                found += [base for base in [b for b in bases if b.edit is current.edit] or bases if base not in found]
        return found[1:]

    def is_inherited(self, member: Definition) -> bool:
        """Whether a base class had a member of this name at the start."""
        owner = member.edit.new_symbols.get(member.owner)
        bases = self.ancestors(Definition(member.edit, owner)) if owner else []
        return any(f"{base.symbol.name}.{leaf(member.symbol.name)}" in base.edit.old_symbols for base in bases)

    def heirs(self, member: Definition) -> list[Definition]:
        """The classes in a member's file that inherit it."""
        classes = [Definition(member.edit, s) for s in member.edit.new_symbols.values() if s.kind == "class"]
        family = {member.owner}
        for candidate in classes:
            if family & names_in(candidate.symbol.signature):
                family.add(candidate.symbol.name)
        return [found for found in classes if found.symbol.name in family - {member.owner}]

    @cached_property
    def _exporters(self) -> dict[str, list[str]]:
        """The packages above each module, outermost first."""
        packages = defaultdict(list)
        for module in self.modules:
            ends = (separator.start() for separator in re.finditer(r"[./]|::", module))
            packages[module] = [module[:end] for end in ends if module[:end] in self.modules]
        return packages

    def path(self, definition: Definition) -> str:
        """The shortest dotted path of a definition: through a package that exports it, else through its module."""
        module, name = definition.edit.module, definition.symbol.name
        top = name.partition(".")[0]
        for package in self._exporters[module]:
            exported = self.file(self.modules[package]).new_symbols.get(top)
            if exported and exported.kind == "import":
                module = package
                break
        return f"{module}.{definition.owner if leaf(name) in CONSTRUCTORS else name}".lstrip(".")

    def visible(self, edit: FileEdit, line: int) -> str:
        """The path of the innermost definition around a line that is no secret: public, and known by its name."""
        around = [s for s in edit.new_symbols.values() if s.kind in ("class", "function") and line in span(s)]
        for symbol in sorted(around, key=lambda symbol: -symbol.first_line):
            found = Definition(edit, symbol)
            helper = found.owner and found.called in self.fresh and found.called != leaf(found.owner)
            if not is_private(path := self.path(found)) and not helper and not leaf(path).endswith("__"):
                return path
        return ""
