"""Reading tree-sitter's trees, in any language."""

import re
from collections.abc import Iterator

from tree_sitter import Node


def walk(root: Node, closed: frozenset[str] | set[str] = frozenset()) -> Iterator[Node]:
    """Named nodes in source order, at any depth, without entering the types in `closed`."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if node.type not in closed:
            waiting += reversed(node.named_children)


def text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def lines_of(node: Node) -> tuple[int, int]:
    return node.start_point.row + 1, node.end_point.row + 1


def one_line(text: str) -> str:
    return re.sub(r"(?<=[(\[]) |,? (?=[)\]])", "", " ".join(text.split()))


def field(node: Node, name: str) -> str:
    return text_of(node.child_by_field_name(name))


def header(node: Node, end: Node | None) -> str:
    """A declaration on one line, up to `end` and without comments."""
    source, position, pieces = node.text or b"", 0, []
    length = (end.start_byte if end else node.end_byte) - node.start_byte
    for inner in walk(node):
        if inner.start_byte - node.start_byte >= length:
            break
        if inner.type in ("comment", "line_comment", "block_comment"):
            pieces.append(source[position : inner.start_byte - node.start_byte])
            position = inner.end_byte - node.start_byte
    return one_line(b"".join([*pieces, source[position:length]]).decode(errors="replace"))


def unescaped(content: str) -> str:
    """The value of a string with the escapes that most languages take from C."""
    plain = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\"}
    return re.sub(r"\\(?:\n\s*|(.))", lambda found: plain.get(found[1], found[0]) if found[1] else "", content)
