"""Some uses in test code, indexed for the questions that the search for needs asks."""

import re

from harnessforge.disclosure import leaf, names_in
from harnessforge.planning.writing import brackets
from harnessforge.planning.writing.surface import Surface
from harnessforge.planning.writing.testcode import Site


class Usage:
    """`keywords` and the sets named `new_` hold only what the change wrote. `foreign` lacks the tests' own names."""

    def __init__(self, sites: list[Site], surface: Surface) -> None:
        self.sites = sites
        own = {name for file in {site.file for site in sites} for name in file.by_leaf if name in file.edit.new_symbols}
        self.words = {word for site in sites for word in names_in(site.use.text)}
        self.foreign = self.words - own
        self.folded = {word.lower() for word in self.words}
        self.bare = {s.use.text for s in sites if s.use.kind == "name"} - own
        self.members = {s.use.text for s in sites if s.use.kind in ("attribute", "keyword", "string")}
        self.keywords = {s.use.text for s in sites if s.is_written and s.use.kind in ("keyword", "string")}
        self.new_attributes = {s.use.text for s in sites if s.is_written and s.use.kind == "attribute"}
        self.unseen_attributes = {
            s.use.text for s in sites if s.use.kind == "attribute" and (s.use.text, "attribute") not in s.file.old_uses
        }
        self.new_words = {word for s in sites if s.is_written for word in names_in(s.use.text)}
        self.gates = {s.use.text for s in sites if re.match(r"\s*@[\w.]*(?i:skip_?unless|skipif\(not)", s.line)}
        self.text = "\n".join(dict.fromkeys(site.line for site in sites))
        self.paths = {s.use.text for s in sites if s.use.kind in ("import", "string") and " " not in s.use.text}
        self._aliases: dict[str, list[str]] = {}
        for file in dict.fromkeys(site.file for site in sites):
            for name, alias in file.aliases:
                self._aliases.setdefault(name, []).append(alias)
        self.modules = {path for path in self.paths if path in surface.modules}

    def most_arguments(self, name: str) -> int:
        """How many arguments a call or an override that the change wrote gives `name` by position; -1 for none."""
        calls = (s for s in self.sites if s.use.text == name and s.is_written and f"{name}(" in s.line)
        texts = ("\n".join(s.file.edit.lines[s.use.line - 1 :][:20]).partition(f"{name}(")[2] for s in calls)
        arguments = (brackets.split(f"({text}").entries for text in texts)
        return max((sum(not re.match(r"\w+=|self\b", entry) for entry in found) for found in arguments), default=-1)

    def reaches(self, module: str, name: str) -> bool:
        """Whether it imports, patches or reads `name` from this very module."""
        path = f"{module}.{name}"
        spellings = "|".join(map(re.escape, [leaf(module), *self._aliases.get(leaf(module), ())]))
        parent = re.escape(leaf(module.rpartition(".")[0]))
        through = rf"(?:(?<![\w.])|\b{parent}\.)(?:{spellings})(?:\.|::|,\s*[\"']){re.escape(name)}\b"
        return name in self.words and (
            any(used == path or used.startswith(f"{path}.") for used in self.paths)
            or re.search(through, self.text) is not None
        )
