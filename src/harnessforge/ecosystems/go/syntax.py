"""Definitions and uses in Go code, by tree-sitter."""

from collections.abc import Iterator
from functools import lru_cache

import tree_sitter_go
from tree_sitter import Language, Node, Parser, Tree

from harnessforge.ecosystems.go.roles import package_of
from harnessforge.ecosystems.protocol import Symbol, SymbolKind, Use
from harnessforge.ecosystems.syntax import field, header, lines_of, text_of, unescaped, walk

_GROUPS = {"type_declaration", "var_declaration", "var_spec_list", "const_declaration", "ERROR"}
_STRINGS = {"interpreted_string_literal", "raw_string_literal"}


@lru_cache(maxsize=16)
def _parse(text: str) -> Tree:
    return Parser(Language(tree_sitter_go.language())).parse(text.removeprefix("\ufeff").encode(errors="replace"))


def symbols(text: str) -> list[Symbol]:
    """A method or a field is named after its type, as `Cache.Get`."""
    return list(_definitions(_parse(text).root_node))


def _definitions(block: Node) -> Iterator[Symbol]:
    for node in block.named_children:
        name = field(node, "name")
        if node.type in _GROUPS:
            yield from _definitions(node)
        elif node.type in ("function_declaration", "method_declaration"):
            receiver = node.child_by_field_name("receiver")
            owner = [text_of(one) for one in walk(receiver) if one.type == "type_identifier"][:1] if receiver else []
            signature = header(node, node.child_by_field_name("body"))
            yield _symbol(node, ".".join([*owner, name]), "function", signature)
        elif node.type in ("type_spec", "type_alias"):
            yield from _type(node, name)
        elif node.type in ("var_spec", "const_spec"):
            yield from _values(node, "", f"{node.type.removesuffix('_spec')} ")


def _type(node: Node, name: str) -> Iterator[Symbol]:
    shape = node.child_by_field_name("type")
    if shape is None or shape.type not in ("struct_type", "interface_type"):
        yield _symbol(node, name, "class", f"type {header(node, None)}")
        return
    yield _symbol(node, name, "class", f"type {header(node, shape)} {shape.type.removesuffix('_type')}")
    for member in walk(shape, {"field_declaration", "method_elem"}):
        if member.type == "method_elem":
            yield _symbol(member, f"{name}.{field(member, 'name')}", "function", header(member, None))
        elif member.type == "field_declaration":
            yield from _values(member, f"{name}.", "")


def _values(node: Node, scope: str, keyword: str) -> Iterator[Symbol]:
    for name in map(text_of, node.children_by_field_name("name")):
        if name.isidentifier() and name != "_":
            signature = " ".join(f"{keyword}{name} {field(node, 'type')}".split())
            yield _symbol(node, scope + name, "variable", signature)


def _symbol(node: Node, name: str, kind: SymbolKind, signature: str) -> Symbol:
    """Its lines begin with its comment."""
    first = node.parent if node.parent and node.parent.type in _GROUPS and node.parent.named_child_count == 1 else node
    doc = []
    while (above := first.prev_named_sibling) and _is_comment_on(above, first):
        first = above
        doc.append(text_of(above).strip("/* \n"))
    listed = node.child_by_field_name("parameters")
    declared = listed.named_children if listed else []
    parameters = tuple(text_of(one) for group in declared for one in group.children_by_field_name("name"))
    public = all(part[:1].isupper() for part in name.split("."))
    lines = lines_of(first)[0], lines_of(node)[1]
    return Symbol(name, kind, signature, parameters, *lines, public, "\n".join(reversed(doc)))


def _is_comment_on(above: Node, node: Node) -> bool:
    ends_a_line = above.prev_named_sibling and lines_of(above.prev_named_sibling)[1] == lines_of(above)[0]
    return above.type == "comment" and lines_of(above)[1] == lines_of(node)[0] - 1 and not ends_a_line


def uses(path: str, text: str) -> list[Use]:
    """A test sees its package's names without importing them, so each that it takes counts as `package.name`."""
    package, nodes, found = package_of(path), list(walk(_parse(text).root_node, _STRINGS)), list[Use]()
    bound = {name for node in nodes for name in _bound(node)}
    for node in nodes:
        line = lines_of(node)[0]
        if node.type in _STRINGS:
            content, is_import = text_of(node)[1:-1], node.parent and node.parent.type == "import_spec"
            value = content if node.type == "raw_string_literal" else unescaped(content)
            found.append(Use(value, "import" if is_import else "string", line))
        elif node.type == "comment":
            found.append(Use(text_of(node).strip("/* \n"), "comment", line))
        elif node.type == "field_identifier" or (node.type.endswith("identifier") and _is_member(node)):
            found.append(Use(text_of(node), "attribute", line))
        elif node.type.endswith("identifier"):
            found.append(Use(text_of(node), "name", line))
            if path.endswith("_test.go") and text_of(node) not in bound:
                found.append(Use(f"{package}.{text_of(node)}", "import", line))
    return [use for use in found if use.text]


def _bound(node: Node) -> list[str]:
    if node.type in ("short_var_declaration", "range_clause"):
        return [name.strip() for name in field(node, "left").split(",")]
    declares = node.type.endswith(("_spec", "parameter_declaration", "function_declaration"))
    return [text_of(name) for name in node.children_by_field_name("name")] if declares else []


def _is_member(node: Node) -> bool:
    """Whether it is the type in `package.Type`, or the key in `Type{Key: value}`."""
    parent = node.parent
    if parent is None or parent.type == "qualified_type":
        return node.type == "type_identifier"
    return bool(parent.parent and parent.parent.type == "keyed_element" and parent.prev_sibling is None)
