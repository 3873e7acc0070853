"""What upstream's solution holds that only someone who had seen it could write."""

import re
from collections.abc import Collection
from functools import cached_property

from harnessforge.disclosure import file_edits, leaf, names_in
from harnessforge.distill.work import Chain

_SHORTEST_LINE = 16
_FEWEST_COMMENT_WORDS = 4
_COMMENT = re.compile(r"(?:^|\s)(?:#:?|//[/!]?) +(?!type:|noqa|pylint|pragma|fmt:|pyright|eslint|Copyright|SPDX)(.*)")
_DECLARATION = re.compile(r"(?:from|import|use|def|async def|class|func|fn|pub fn|export)\b|@")
_WORD = re.compile(r"[a-z]+|[A-Z][a-z]+|[A-Z]+(?![a-z])")


class Reference:
    def __init__(self, chain: Chain, start: str, solution: str) -> None:
        edits = file_edits(chain.store, chain.ecosystem, start, solution)
        self._edits = [edit for edit in edits if chain.ecosystem.is_code(edit.path)]
        self.files = {edit.path: edit.module for edit in self._edits}
        """Each source file that it changes, with its import path."""
        self.existing = {edit.path for edit in self._edits if edit.old.strip()}
        old = "\n".join(edit.old for edit in self._edits)
        added = {edit.lines[number - 1].strip() for edit in self._edits for number in edit.added}
        comments = {match[1] for line in added if (match := _COMMENT.search(line))}
        self.comments = {text for text in comments if len(text.split()) >= _FEWEST_COMMENT_WORDS and text not in old}
        self.lines = {
            line for line in added if len(line) >= _SHORTEST_LINE and not _DECLARATION.match(line) and line not in old
        }
        """New lines of code, without declarations, which a description gives away."""
        self._new_names = {name for name in names_in("\n".join(added)) if name not in old}

    def unguessable_names(self, prompt: str) -> list[str]:
        """`_lock` is anyone's choice, and so is `_max_size` for a task about a maximum size."""
        told = prompt.lower()
        parts = {name: _WORD.findall(name) for name in sorted(self._new_names)}
        return [name for name, words in parts.items() if len(words) > 1 and any(w.lower() not in told for w in words)]

    def private(self, names: Collection[str]) -> list[str]:
        """Those of `names` that are upstream's own private choice. Files are parsed only if there is one to check."""
        return [name for name in names if (name[0] == "_" and not name.endswith("__")) or name in self._unexported]

    @cached_property
    def _unexported(self) -> set[str]:
        symbols = (symbol for edit in self._edits for symbol in edit.symbols)
        return {leaf(symbol.name) for symbol in symbols if not symbol.public and symbol.kind != "import"}
