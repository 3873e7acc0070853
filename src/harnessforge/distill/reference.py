"""What upstream's solution holds that only someone who had seen it could write."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from harnessforge.disclosure import FileEdit, file_edits, leaf, names_in
from harnessforge.distill.work import Chain

_SHORTEST_LINE = 16
_FEWEST_COMMENT_WORDS = 4
_PRAGMA = re.compile(r"(?:type|noqa|pylint|pragma|fmt|pyright|eslint|ruff)\b|Copyright|SPDX")
_DECLARATION = re.compile(r"(?:from|import|use|def|async def|class|func|fn|pub fn|export|@)\b|@")


@dataclass(frozen=True)
class Reference:
    files: dict[str, str]
    """Each source file that it changes, with its import path."""
    existing: frozenset[str]
    """Those of them that the start has too."""
    names: frozenset[str]
    """Private names that it defines."""
    comments: frozenset[str]
    lines: frozenset[str]
    """New lines of code, without declarations, which a description gives away."""

    def unguessable_names(self, prompt: str) -> list[str]:
        """`_lock` is anyone's choice, and so is `_max_size` for a task about a maximum size."""
        told = prompt.lower()
        parts = {name: re.findall(r"[a-z]+|[A-Z][a-z]+|[A-Z]+(?![a-z])", name) for name in sorted(self.names)}
        return [name for name, words in parts.items() if len(words) > 1 and any(w.lower() not in told for w in words)]


def reference_of(chain: Chain, start: str, solution: str) -> Reference:
    ecosystem = chain.ecosystem
    edits = [edit for edit in file_edits(chain.store, ecosystem, start, solution) if ecosystem.is_code(edit.path)]
    old = "\n".join(edit.old for edit in edits)
    written = [use.text for edit in edits for use in edit.uses if use.kind == "comment" and use.line in edit.added]
    comments = {text for text in written if len(text.split()) >= _FEWEST_COMMENT_WORDS and not _PRAGMA.match(text)}
    lines = {edit.lines[number - 1].strip() for edit in edits for number in edit.added}
    return Reference(
        files={edit.path: edit.module for edit in edits},
        existing=frozenset(edit.path for edit in edits if edit.old.strip()),
        names=frozenset(_private_names(edits)) - names_in(old),
        comments=frozenset(comment for comment in comments if comment not in old),
        lines=frozenset(
            line for line in lines if len(line) >= _SHORTEST_LINE and not _DECLARATION.match(line) and line not in old
        ),
    )


def _private_names(edits: Iterable[FileEdit]) -> Iterable[str]:
    for edit in edits:
        yield from (leaf(symbol.name) for symbol in edit.symbols if not symbol.public and symbol.kind != "import")
        yield from (use.text for use in edit.uses if use.kind == "attribute" and re.fullmatch(r"_+\w*[^\W_]", use.text))
