"""What a text must not give away: source files, references, people, private names and lines of the solution."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from harnessforge.disclosure import is_distinctive, leaf, names_in
from harnessforge.planning.writing.needs import Need
from harnessforge.planning.writing.notes import Account, announced
from harnessforge.planning.writing.prose import CODE_SPAN, REFERENCE, code, sentences
from harnessforge.planning.writing.surface import Surface, is_private

MIN_SOLUTION_CHARS = 30
_FILE = re.compile(r"(?<![\w/.-])[\w./-]*\w\.[A-Za-z]{1,4}\b(?![(/]|\.\w)")
_TRACKER = re.compile(r"/(?:issues?|pulls?|commits?|tickets?|discussions|merge_requests)/\w")


class Secrets:
    def __init__(self, surface: Surface, needs: Iterable[Need], accounts: Sequence[Account]) -> None:
        self._surface = surface
        needs = list(needs)
        self._contract = "\n".join(need.statement for need in needs)
        self._exact = [
            term for need in needs if need.kind in ("message", "key") for term in (need.subject, *need.terms)
        ]
        self._told = names_in(self._contract) | announced(accounts)
        self._people = sorted({name for account in accounts for name in account.people if len(name.split()) > 1})
        self._numbers = {number for account in accounts for number in account.numbers}

    @cached_property
    def names(self) -> set[str]:
        """Upstream's own private names, which no test needs."""
        surface = self._surface
        private = (
            d
            for d in surface.touched
            if d.symbol.kind != "import" and (is_private(surface.path(d)) or not d.symbol.public)
        )
        defined = {leaf(definition.symbol.name) for definition in private}
        marked = {name for name in surface.fresh if is_private(name)}
        return {name for name in (defined & surface.fresh) | marked if is_distinctive(name)} - self._told

    @cached_property
    def _hidden(self) -> set[str]:
        """Those, and the private names that exist already: they tell where the work is done, also unmarked."""
        surface = self._surface
        private = surface.private_names - names_in(self._contract)
        unmarked = {name.lstrip("_") for name in private if name[1].isupper()}
        return self.names | private | (set(filter(is_distinctive, unmarked)) - surface.start.names - surface.fresh)

    @cached_property
    def _solution(self) -> list[str]:
        """The new lines that do something. A declaration, an import or a message is contract, not solution."""
        found = []
        for edit in self._surface.edits:
            logic = {use.line for use in edit.uses if use.kind in ("name", "attribute")}
            logic -= {use.line for use in edit.uses if use.kind == "import"}
            declared = _dense(" ".join(symbol.signature for symbol in edit.symbols) + self._contract)
            old = _dense(edit.old)
            for line in (_dense(edit.lines[number - 1]).rstrip(":,{") for number in sorted(logic & edit.added)):
                if len(line) >= MIN_SOLUTION_CHARS and line not in declared and line not in old:
                    found.append(line)
        return found

    def given_away(self, text: str) -> Iterator[str]:
        """Each thing in `text` that a task must not hold, in words that follow "The description"."""
        for exact in sorted(self._exact, key=len, reverse=True):
            text = re.sub(rf"(?<![\w./]){re.escape(exact)}(?![\w/]|\.\w)", " ", text) if exact in text else text
        prose = CODE_SPAN.sub(" ", re.sub(r"(?ms)^(`{3,}).*?^\1", " ", text))
        yield from (f"names the file {name}" for name in _FILE.findall(text) if self._files(name))
        yield from (f"refers to {reference}" for reference in REFERENCE.findall(prose) + _TRACKER.findall(text))
        yield from (f"refers to {number}" for number in sorted(self._numbers & set(re.findall(r"\b\d+\b", prose))))
        yield from (f"names the author {name}" for name in self._people if name in text)
        yield from (f"names {name}, a private part of the solution" for name in sorted(self._hidden & names_in(text)))
        dense = _dense(text)
        yield from (f"holds a line of the solution: {line}" for line in self._solution if line in dense)

    def solves(self, text: str, lines: int = 1) -> bool:
        """Whether `text` holds so many lines of the solution."""
        dense = _dense(text)
        return len({line for line in self._solution if line in dense}) >= lines

    def kept(self, text: str) -> str:
        """A passage with each source file named by its import path, and without the sentences that leak."""
        text = re.sub(rf"`?({_FILE.pattern})`?", self._as_module, text)
        text = re.sub(r"`?\btest_(\w+_\w+)\b(?!\.\w)`?", self._as_case, text)
        return " ".join(sentence for sentence in sentences(text) if self.allows(sentence))

    def behaviour(self, text: str) -> str:
        """What is kept of a test's own words. A special method that the change touches is how the work was done."""
        touched = {leaf(found.symbol.name) for found in self._surface.touched}
        means = {name for name in touched if name.endswith("__")} - self._told
        kept = " ".join(sentence for sentence in sentences(self.kept(text)) if means.isdisjoint(names_in(sentence)))
        return re.sub(r"^This means (?:that )?", "", kept)

    def allows(self, text: str) -> bool:
        return next(self.given_away(text), None) is None

    def _files(self, name: str) -> list[str]:
        surface = self._surface
        if surface.ecosystem.is_code(name) and surface.ecosystem.role(name) == "test":
            return [name]
        paths = [edit.path for edit in surface.edits] + (list(surface.files) if "/" in name or len(name) > 4 else [])
        return [path for path in dict.fromkeys(paths) if f"/{path}".endswith(f"/{name.removeprefix('./')}")]

    def _as_case(self, match: re.Match[str]) -> str:
        """A hidden test's name, as the criteria spell it."""
        is_source = f"test_{match[1]}" in self._surface.start.names | self._surface.fresh
        return match[0] if is_source or match[0].count("`") == 1 else f'"{match[1].replace("_", " ")}"'

    def _as_module(self, match: re.Match[str]) -> str:
        paths = [path for path in self._files(match[1]) if path in self._surface.files]
        module = self._surface.ecosystem.import_path(paths[0]) if len(paths) == 1 else ""
        balanced = match[0].startswith("`") == match[0].endswith("`")
        return code(module) if module and balanced and not is_private(module) else match[0]


def _dense(text: str) -> str:
    return re.sub(r"\s+", "", text).replace("'", '"')
