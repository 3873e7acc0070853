"""The names that a text or a tree reveals, and those that a change introduces."""

import re
from functools import cached_property

from harnessforge.disclosure.edits import file_edits
from harnessforge.ecosystems.protocol import Ecosystem, Role
from harnessforge.records.store import Store


def names_in(text: str) -> set[str]:
    """Every word of a text that could be an identifier."""
    return {word for word in set(re.findall(r"\w+", text)) if not word[0].isdigit()}


def is_distinctive(name: str) -> bool:
    """Whether a name is more than a plain word, so that meeting it in a text is no coincidence."""
    return len(name) > 3 and re.search(r"_[^\W_]|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}", name) is not None


def leaf(name: str) -> str:
    """The last part of a qualified name or an import path."""
    return re.split(r"[./]|::", name)[-1]


class TreeCode:
    """The code files that have one role in a tree, read on first use."""

    def __init__(self, store: Store, ecosystem: Ecosystem, tree: str, role: Role = "source") -> None:
        self._store, self._ecosystem, self._tree, self._role = store, ecosystem, tree, role

    @cached_property
    def files(self) -> dict[str, str]:
        return {
            path: self._ecosystem.part(path, self._store.content(entry).decode(errors="replace"), self._role)
            for path, entry in self._store.files(self._tree).items()
            if self._ecosystem.is_code(path) and self._ecosystem.holds(path, self._role)
        }

    @cached_property
    def text(self) -> str:
        return "\n".join(self.files.values())

    @cached_property
    def names(self) -> set[str]:
        return names_in(self.text)


def introduced_names(store: Store, ecosystem: Ecosystem, old: str, new: str) -> set[str]:
    """The unqualified names of the definitions and parameters in `new` that the source of `old` holds nowhere."""
    defined: set[str] = set()
    for edit in file_edits(store, ecosystem, old, new):
        own = [symbol for symbol in edit.symbols if symbol.kind != "import"]
        names = names_in(" ".join(name for symbol in own for name in (leaf(symbol.name), *symbol.parameters)))
        defined |= names - names_in(edit.old)
    return defined - TreeCode(store, ecosystem, old).names if defined else defined
