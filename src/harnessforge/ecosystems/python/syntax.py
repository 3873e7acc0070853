"""Definitions and uses in Python code, by tree-sitter, which reads any version of the language and broken files."""

import ast
import inspect
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache

import tree_sitter_python
from tree_sitter import Language, Node, Parser, Tree

from harnessforge.ecosystems.protocol import Symbol, Use
from harnessforge.ecosystems.python.roles import import_path
from harnessforge.ecosystems.syntax import header, lines_of, one_line, text_of, walk

_BLOCKS = {
    *("block", "if_statement", "elif_clause", "else_clause", "with_statement", "expression_statement"),
    *("try_statement", "except_clause", "finally_clause", "ERROR"),
}
_IMPORTS = {"import_statement", "import_from_statement"}


@lru_cache(maxsize=16)
def parse(text: str) -> Tree:
    source = text.removeprefix("\ufeff").encode(errors="replace")
    return Parser(Language(tree_sitter_python.language())).parse(source)


def symbols(text: str) -> list[Symbol]:
    """Classes, functions, variables and imports of a module and its classes, with attributes set in `__init__`."""
    return list(_symbols(text))


@lru_cache(maxsize=64)
def _symbols(text: str) -> tuple[Symbol, ...]:
    """Remembered, since one commit's end is the next one's start, and each stage of planning asks again."""
    return tuple(_definitions(parse(text).root_node, ""))


def _definitions(block: Node, scope: str) -> Iterator[Symbol]:
    for node in block.named_children:
        if node.type in _BLOCKS:
            yield from _definitions(node, scope)
        elif node.type in ("function_definition", "class_definition", "decorated_definition"):
            yield from _definition(node, scope)
        elif node.type == "assignment":
            yield from _variables(node, scope, r"\w+")
        elif node.type == "type_alias_statement":
            name = text_of(node.child_by_field_name("left")).partition("[")[0]
            yield Symbol(scope + name, "variable", f"type {name}", (), *lines_of(node), _is_public(scope + name))
        elif node.type in _IMPORTS and not scope:
            for _, name in _imported(node):
                yield Symbol(name, "import", one_line(text_of(node)), (), *lines_of(node), _is_public(name))


def _definition(whole: Node, scope: str) -> Iterator[Symbol]:
    node = whole.child_by_field_name("definition") or whole
    body = node.child_by_field_name("body")
    if body is None:
        return
    name = scope + text_of(node.child_by_field_name("name"))
    signature = header(node, body).rstrip(": ")
    if node.type == "class_definition":
        members = list(_definitions(body, f"{name}."))
        made_with = next((member.parameters for member in members if member.name == f"{name}.__init__"), ())
        yield Symbol(name, "class", signature, made_with, *lines_of(whole), _is_public(name), _docstring(body))
        yield from members
        return
    yield Symbol(
        name, "function", signature, _parameters(node, scope), *lines_of(whole), _is_public(name), _docstring(body)
    )
    if scope and name.endswith(".__init__"):
        for inner in walk(body):
            if inner.type == "assignment":
                yield from _variables(inner, scope, r"self\.\w+")


def _parameters(function: Node, scope: str) -> tuple[str, ...]:
    listed = function.child_by_field_name("parameters")
    matches = [re.match(r"\**(\w+)", text_of(node)) for node in (listed.named_children if listed else [])]
    names = [match[1] for match in matches if match]
    return tuple(names[1:] if scope and names[:1] in (["self"], ["cls"]) else names)


def _variables(assignment: Node, scope: str, pattern: str) -> Iterator[Symbol]:
    left, annotation = assignment.child_by_field_name("left"), text_of(assignment.child_by_field_name("type"))
    for target in left.named_children if left and left.type in ("pattern_list", "tuple_pattern") else [left]:
        if re.fullmatch(pattern, text_of(target)):
            name = text_of(target).rpartition(".")[2]
            signature = f"{name}: {one_line(annotation)}" if annotation else name
            yield Symbol(scope + name, "variable", signature, (), *lines_of(assignment), _is_public(scope + name))
    if (right := assignment.child_by_field_name("right")) and right.type == "assignment" and pattern == r"\w+":
        yield from _variables(right, scope, pattern)


def _imported(statement: Node) -> Iterator[tuple[str, str]]:
    """Each imported path as written, with the name that it binds."""
    module = text_of(statement.child_by_field_name("module_name"))
    for node in statement.children_by_field_name("name"):
        name, alias = text_of(node.child_by_field_name("name") or node), text_of(node.child_by_field_name("alias"))
        yield (f"{module}.{name}" if module.strip(".") else module + name), alias or name.partition(".")[0]


def uses(path: str, text: str) -> list[Use]:
    """Every name, attribute, keyword, import, string and comment, in order.

    `from a import b` uses the imports `a` and `a.b`, and the name `b`. Relative imports are made absolute. A
    docstring is a comment.
    """
    return list(_uses(path, text))


@lru_cache(maxsize=32)
def _uses(path: str, text: str) -> tuple[Use, ...]:
    package = import_path(path).split(".")[: None if path.endswith("__init__.py") else -1]
    found: list[Use] = []
    for node in walk(parse(text).root_node, _IMPORTS):
        line = node.start_point.row + 1
        if node.type in _IMPORTS:
            found += _import_uses(node, package, line)
        elif node.type == "identifier":
            found.append(_identifier_use(node, line))
        elif node.type == "concatenated_string" or (node.type == "string" and not _is_part(node)):
            alone = node.parent and node.parent.type in ("expression_statement", "block", "module")
            found.append(Use(_string_value(node), "comment" if alone else "string", line))
        elif node.type == "comment":
            found.append(Use(text_of(node).lstrip("#:").strip(), "comment", line))
    return tuple(use for use in found if use.text)


def _import_uses(statement: Node, package: list[str], line: int) -> Iterator[Use]:
    module = text_of(statement.child_by_field_name("module_name"))
    if module:
        yield Use(absolute(module, package), "import", line)
    for imported, _ in _imported(statement):
        yield Use(absolute(imported, package), "import", line)
        if module:
            yield Use(imported.rpartition(".")[2], "name", line)


def absolute(module: str, package: list[str]) -> str:
    """A module as imported from within `package`, without leading dots."""
    name = module.lstrip(".")
    dots = len(module) - len(name)
    return ".".join(filter(None, [*package[: max(0, len(package) - dots + 1)], name])) if dots else name


def _identifier_use(node: Node, line: int) -> Use:
    parent = node.parent
    if parent and parent.type == "attribute" and parent.child_by_field_name("attribute") == node:
        return Use(text_of(node), "attribute", line)
    if parent and parent.type == "keyword_argument" and parent.child_by_field_name("name") == node:
        return Use(text_of(node), "keyword", line)
    return Use(text_of(node), "name", line)


def _is_part(string: Node) -> bool:
    return bool(string.parent and string.parent.type == "concatenated_string")


def _string_value(string: Node) -> str:
    """The value of adjacent literals. The fields of an f-string stay as written."""
    if string.type == "concatenated_string":
        return "".join(_string_value(part) for part in string.named_children if part.type == "string")
    opening = text_of(string.children[0])
    prefix, quote = "r" * ("r" in opening.lower()), opening.lstrip("rRbBfFuUtT")
    return "".join(
        _unescaped(text_of(piece), prefix, quote) if piece.type == "string_content" else text_of(piece)
        for piece in string.named_children
        if piece.type in ("string_content", "interpolation")
    )


def _unescaped(content: str, prefix: str, quote: str) -> str:
    if "\\" not in content:
        return content
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(prefix + quote + content + quote)).encode(errors="replace").decode()
    except (SyntaxError, ValueError):
        return content


def _docstring(body: Node) -> str:
    first = next((node for node in body.named_children if node.type != "comment"), None)
    if first and first.type == "expression_statement":
        first = first.named_children[0]
    return inspect.cleandoc(_string_value(first)) if first and first.type == "string" else ""


def _is_public(name: str) -> bool:
    return not any(part.startswith("_") and not part.endswith("__") for part in name.split("."))
