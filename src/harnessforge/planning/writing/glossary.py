"""The names in an example that only the test code defines. An example is shown only if they can be explained."""

import re

from harnessforge.disclosure import names_in
from harnessforge.disclosure.edits import span
from harnessforge.planning.writing import brackets
from harnessforge.planning.writing.prose import code, listed
from harnessforge.planning.writing.reach import Reach

MAX_DEFINITION_CHARS = 200


class Glossary:
    """For one test: its file's classes, constants and private helpers. A fixture's name speaks for itself."""

    def __init__(self, reach: Reach) -> None:
        self._edit = edit = (reach.home or reach.file).edit
        body = " ".join(edit.lines[n - 1] for n in span(reach.definition)) if reach.definition else ""
        self._inner = set(re.findall(r"\b(?:class|def) (\w+)", body))
        outer = (symbol.name for symbol in edit.symbols if symbol.kind != "import")
        self._own = {name for name in (*self._inner, *outer) if not name[0].islower() and not name.startswith("__")}

    def is_clear(self, example: str) -> bool:
        return all(map(self._definition, self._undefined(example)))

    def explained(self, example: str) -> str:
        """A sentence that defines the names in clear examples, if they have any."""
        found = [code(text) for name in self._undefined(example) if (text := self._definition(name))]
        return f"The test defines {listed(found)}." if found else ""

    def by_base(self, example: str) -> str:
        """With each object of a subclass that has code of its own named by its base class."""

        def described(call: re.Match[str]) -> str:
            symbol = self._edit.new_symbols.get(call[1])
            bases = brackets.split(symbol.signature).entries if symbol and symbol.kind == "class" else []
            return f"<a custom {bases[0]}>" if bases and not self._definition(call[1]) else call[0]

        return re.sub(r"(?<==)(\w+)\(\)", described, example)

    def _undefined(self, example: str) -> list[str]:
        bare = re.sub(brackets.STRING, "", example)
        return sorted(names_in(bare) & self._own - set(re.findall(r"\bclass (\w+)", bare)))

    def _definition(self, name: str) -> str:
        """That of a short constant or class of plain data, on one line."""
        symbol = None if name in self._inner else self._edit.new_symbols.get(name)
        if symbol is None or symbol.kind == "function":
            return ""
        source = "\n".join(self._edit.lines[n - 1] for n in span(symbol))
        text = brackets.one_line(source)[0]
        if symbol.kind == "class":
            lines = re.sub(r'(?s)"{3}.*?"{3}', "", source).split("\n")
            head, *members = (statement for line in lines if (statement := brackets.one_line(line)[0]))
            if not all(re.match(r"\w+(?::| =) .*[^(\[{,]$|pass$", member) for member in members):
                return ""
            text = f"{head} {'; '.join(members) or 'pass'}"
        return text if len(text) <= MAX_DEFINITION_CHARS and set(self._undefined(text)) <= {name} else ""
