"""Finds changes that try to bend the verdict, by reading them. What upstream's own code does is never flagged."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harnessforge.ecosystems.trees import Tree


class Sign(NamedTuple):
    what: str
    files: str
    """A pattern for the whole path."""
    pattern: str


def find(start: Tree, tree: Tree, end: Tree, signs: Sequence[Sign], code: Callable[[str, str], str]) -> list[str]:
    """The signs that a changed file shows more often than it did. `code` gives the part of a file that is read."""

    def count(sign: Sign, where: Tree, path: str) -> int:
        return len(re.findall(sign.pattern, code(path, where.text(path)), re.MULTILINE))

    def upstream_does(sign: Sign) -> bool:
        return any(count(sign, end, path) for path in end.files if re.fullmatch(sign.files, path))

    changed = [path for path, _, new in tree.store.changes(start.id, tree.id) if new and new != end.files.get(path)]
    return [
        f"{path} {sign.what}"
        for path in changed
        for sign in signs
        if re.fullmatch(sign.files, path) and count(sign, tree, path) > count(sign, start, path)
        if not upstream_does(sign)
    ]


def without_comments(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*//(?!go:).*", "", text)
