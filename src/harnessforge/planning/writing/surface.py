"""The source side of a change: what it defines, and under which names other code reaches that."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from harnessforge.disclosure import FileEdit, TreeCode, file_edits, leaf, names_in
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


class Assignment(NamedTuple):
    edit: FileEdit
    line: int
    receiver: str
    name: str
    value: str
    """Empty unless it is a constant."""


class Surface:
    def __init__(self, store: Store, ecosystem: Ecosystem, start: str, end: str, compiled: bool) -> None:
        """`compiled`: whether tests build only against exact declarations."""
        self.ecosystem, self.compiled = ecosystem, compiled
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
    def old_modules(self) -> set[str]:
        return set(map(self.ecosystem.import_path, self.start.files))

    @cached_property
    def fresh(self) -> set[str]:
        """The words in the changed source that the start's source holds nowhere."""
        return {name for edit in self.edits for name in names_in(edit.new)} - self.start.names

    @cached_property
    def private_names(self) -> set[str]:
        """The modules, classes and functions that are marked as internal, before or after the change."""
        texts = [self.start.text, *(edit.new for edit in self.edits)]
        declared = {name for text in texts for name in re.findall(r"(?:class|def|function) (_\w+)", text)}
        return {name for name in declared | set(map(leaf, self.modules)) if is_private(name) and name.strip("_")}

    @cached_property
    def near_change(self) -> set[str]:
        """The words on the changed lines and on those around them."""
        return names_in(" ".join(line.content for edit in self.edits for hunk in edit.hunks for line in hunk.lines))

    @cached_property
    def assignments(self) -> list[Assignment]:
        """Each new line that sets an attribute."""
        sets = re.compile(r"\s*(?:[\w.]+\.)?(\w+)\.(\w+)\s*(?::[^=]+)?=(?!=)\s*(?:(True|False|None|\d+)\b)?")
        lines = ((edit, line) for edit in self.edits if edit.path in self.files for line in sorted(edit.added))
        found = ((edit, line, sets.match(edit.lines[line - 1])) for edit, line in lines)
        return [Assignment(edit, line, *match.groups("")) for edit, line, match in found if match]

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

    def overrides(self, member: Definition) -> bool:
        """Whether a base class has a member of the same name, which then speaks for this one."""
        name = leaf(member.symbol.name)
        owner = member.edit.new_symbols.get(member.owner)
        bases = self.ancestors(Definition(member.edit, owner)) if owner else []
        return any(f"{base.symbol.name}.{name}" in base.edit.new_symbols for base in bases)

    def family(self, edit: FileEdit, name: str) -> list[Definition]:
        """A class, and those in its file that are built on it."""
        found: dict[str, Definition] = {}
        for symbol in edit.new_symbols.values():
            if symbol.kind == "class" and (symbol.name == name or found.keys() & names_in(symbol.signature)):
                found[symbol.name] = Definition(edit, symbol)
        return list(found.values())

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
            symbols = self.file(self.modules[package]).new_symbols
            exported = symbols.get(top) or (symbols.get("*") if definition.symbol.public else None)
            if exported and exported.kind == "import":
                module = package
                break
        return self.joined(module, definition.owner if leaf(name) in CONSTRUCTORS else name)

    def joined(self, outer: str, name: str) -> str:
        return self.ecosystem.spelled(f"{outer}.{name}".lstrip("."))
