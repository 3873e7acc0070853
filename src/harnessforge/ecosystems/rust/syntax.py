"""Definitions and uses in Rust code, by tree-sitter."""

import re
from collections.abc import Iterator
from functools import lru_cache

import tree_sitter_rust
from tree_sitter import Language, Node, Parser, Range, Tree

from harnessforge.ecosystems.protocol import Symbol, SymbolKind, Use
from harnessforge.ecosystems.rust.inline import masked, only_tests
from harnessforge.ecosystems.rust.roles import import_path, role
from harnessforge.ecosystems.syntax import field, header, lines_of, one_line, text_of, unescaped, walk

_FUNCTIONS = {"function_item", "function_signature_item"}
_TYPES = {"struct_item", "enum_item", "union_item", "trait_item"}
_VALUES = {"const_item", "static_item", "type_item", "associated_type", "field_declaration", "enum_variant"}
_STRINGS = {"string_literal", "raw_string_literal"}
_COMMENTS = {"line_comment", "block_comment"}
_NAMES = {"identifier", "type_identifier", "field_identifier", "shorthand_field_identifier"}
_NOT_CRATES = ("std", "core", "alloc")


@lru_cache(maxsize=16)
def _parse(text: str, within: Range | None = None) -> Tree:
    source = text.removeprefix("\ufeff").encode(errors="replace")
    return Parser(Language(tree_sitter_rust.language()), included_ranges=[within] if within else []).parse(source)


def symbols(text: str) -> list[Symbol]:
    """A member is named after its type, as `Cache.get`, and an item of an inline module after that."""
    return list(_definitions(text, _parse(text).root_node, "", open_=False))


def _definitions(text: str, block: Node | None, scope: str, *, open_: bool) -> Iterator[Symbol]:
    """In a block that is `open_`, such as a trait's, items are public without saying so."""
    for node in block.named_children if block else ():
        name, body = scope + field(node, "name"), node.child_by_field_name("body")
        public = open_ or any(text_of(child) == "pub" for child in node.children[:1])
        if node.type in _FUNCTIONS:
            yield _symbol(node, name, "function", header(node, body), public)
        elif node.type == "macro_definition":
            yield _symbol(node, name, "function", f"macro_rules! {field(node, 'name')}", public=True)
        elif node.type in _TYPES:
            listed = body if body and body.type != "ordered_field_declaration_list" else None
            yield _symbol(node, name, "class", header(node, listed), public)
            yield from _definitions(text, listed, f"{name}.", open_=public and node.type in ("enum_item", "trait_item"))
        elif node.type in _VALUES:
            yield _symbol(node, name, "variable", header(node, node.child_by_field_name("value")), public)
        elif node.type == "impl_item":
            yield from _implementation(text, node, scope)
        elif node.type == "mod_item":
            yield from _definitions(text, body, f"{name}.", open_=False)
        elif node.type == "use_declaration":
            for path, alias in _imported(node.child_by_field_name("argument"), ""):
                yield Symbol(scope + alias, "import", f"use {path}", (), *lines_of(node), public)
        elif node.type in ("macro_invocation", "expression_statement", "ERROR"):
            yield from _definitions(text, _inside_macro(text, node), scope, open_=open_)


def _implementation(text: str, node: Node, scope: str) -> Iterator[Symbol]:
    """That a type implements a trait is a definition too, named `Type.Trait`."""
    owner, trait = (
        next((text_of(one) for one in walk(part) if one.type in ("type_identifier", "primitive_type")), "")
        if part
        else ""
        for part in map(node.child_by_field_name, ("type", "trait"))
    )
    body = node.child_by_field_name("body")
    if trait:
        first = lines_of(node)[0]
        yield Symbol(f"{scope}{owner}.{trait}", "variable", header(node, body), (), first, first, True)
    yield from _definitions(text, body, f"{scope}{owner}.", open_=bool(trait))


def _inside_macro(text: str, node: Node) -> Node | None:
    """Macros such as `quickcheck!` and `cfg_if!` wrap ordinary items."""
    if node.type != "macro_invocation":
        return node
    tokens = node.named_children[-1]
    if tokens.type != "token_tree" or tokens.child_count < 3:
        return None
    opening, closing = tokens.children[0], tokens.children[-1]
    return _parse(text, Range(opening.end_point, closing.start_point, opening.end_byte, closing.start_byte)).root_node


def _symbol(node: Node, name: str, kind: SymbolKind, signature: str, public: bool) -> Symbol:
    """Its lines begin with its attributes and documentation."""
    first, doc = node, list[str]()
    while (above := first.prev_named_sibling) and (above.type == "attribute_item" or text_of(above).startswith("///")):
        first = above
        doc += [text_of(above)[3:].removeprefix(" ").rstrip()] if above.type in _COMMENTS else []
    listed = node.child_by_field_name("parameters")
    patterns = [field(one, "pattern").removeprefix("mut ") for one in (listed.named_children if listed else ())]
    parameters = tuple(pattern for pattern in patterns if pattern.isidentifier() and pattern != "self")
    lines = lines_of(first)[0], lines_of(node)[1]
    return Symbol(name, kind, signature.rstrip(";=, "), parameters, *lines, public, "\n".join(reversed(doc)))


def _imported(node: Node | None, prefix: str) -> Iterator[tuple[str, str]]:
    """Each path of a `use`, with the name that it binds."""
    if node is None or node.type in _COMMENTS:
        return
    if node.type == "scoped_use_list":
        yield from _imported(node.child_by_field_name("list"), f"{prefix}{field(node, 'path')}::")
    elif node.type == "use_list":
        for child in node.named_children:
            yield from _imported(child, prefix)
    else:
        own = field(node, "path") if node.type == "use_as_clause" else text_of(node)
        path = (prefix + one_line(own)).removesuffix("::self")
        yield path, field(node, "alias") or path.rpartition("::")[2]


def uses(path: str, text: str) -> list[Use]:
    """An imported item counts as `module.name`, and so does a name that an inline test takes from around it."""
    module, found = import_path(path), list[Use]()
    is_inline = role(path) == "source" and only_tests(text) == text
    bound = set(re.findall(r"\b(?:let(?:\s+mut)?|for|fn)\s+(\w+)", text))
    for node in walk(_parse(text).root_node, {"use_declaration", *_STRINGS, *_COMMENTS}):
        line, word = lines_of(node)[0], text_of(node) if node.type in _NAMES else ""
        if node.type == "use_declaration":
            for imported, _ in _imported(node.child_by_field_name("argument"), ""):
                found += _import_uses(imported, module, line, inline=is_inline)
        elif node.type in _STRINGS:
            content = text_of(node).partition('"')[2].rpartition('"')[0]
            found.append(Use(unescaped(content) if node.type == "string_literal" else content, "string", line))
        elif node.type in _COMMENTS:
            found.append(Use(text_of(node).strip("/*! \n"), "comment", line))
        elif word:
            after = text_of(node.prev_sibling) if node.prev_sibling and not node.prev_sibling.is_named else ""
            is_member = node.type.endswith("field_identifier") or after in (".", "::")
            found.append(Use(word, "attribute" if is_member else "name", line))
            # What stands before it may be a type or a module.
            found += [Use(word, "name", line)] if after == "::" else []
            if is_inline and not is_member and word not in bound:
                found.append(Use(f"{module}.{word}", "import", line))
    if is_inline or role(path) == "test":
        found += _qualified(text, module, inline=is_inline)
    return [use for use in found if use.text]


def _qualified(text: str, module: str, *, inline: bool) -> Iterator[Use]:
    """`calc::math::double` needs no import, and is as good as one. Inside a macro call it is only tokens."""
    code = masked(text)
    for found in re.finditer(r"\buse\s[^;]*;|(?<![\w:.])((?:[a-z_]\w*::)+\w+)", code):
        if found[1]:
            line = text.count("\n", 0, found.start()) + 1
            yield from (use for use in _import_uses(found[1], module, line, inline=inline) if "." in use.text)


def _import_uses(imported: str, module: str, line: int, *, inline: bool) -> list[Use]:
    """A path does not tell which crate is the project's, so any but the standard ones may also be `crate`."""
    *parents, name = imported.removeprefix("::").split("::")
    own, top = module.split("::"), parents[0] if parents else ""
    if top in ("self", "super"):
        # An inline test stands in a module of its own.
        up = max(0, parents.count("super") - inline)
        homes = [own[: len(own) - up] + [part for part in parents if part not in ("self", "super")]]
    else:
        homes = [parents] if top in _NOT_CRATES else [parents, [own[0] if top == "crate" else "crate", *parents[1:]]]
    paths = dict.fromkeys("::".join(home) for home in homes)
    found = [Use(text, "import", line) for path in paths for text in (path, f"{path}.{name}")]
    return [*found, Use(name.strip("*"), "name", line)]
