"""Takes the tests out of a source file, and puts another version's tests in.

A test is an item of a module that only a test build has: `#[cfg(test)]`, `#[test]` and their kind. Items are found by
their brackets and not by a grammar, so that no syntax that is too new or too broken lets a test slip through.
Exported tasks run this module, so it keeps to the standard library.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

_OPAQUE = re.compile(
    r"""//[^\n]*|/\*|(?<!\w)[bc]?r(\#*)"(?s:.*?)"\1|"(?:[^"\\]|\\(?s:.))*"|'(?:[^'\\\n]|\\(?:u\{\w*\}|x\w\w|.))'"""
)
TEST = re.compile(r"#\s*\[\s*(?:\w+\s*::\s*)*(?:test|bench|rstest|test_case|quickcheck|proptest|wasm_bindgen_test)\b")
_CONDITION = r"\[\s*cfg\s*\(\s*(?:test\s*\)|all\s*\((?:[^()]|\([^()]*\))*?(?<![\w-])test\s*[,)])"
_ONLY_IN_TESTS, _WHOLE_MODULE = re.compile(rf"#\s*{_CONDITION}"), re.compile(rf"#!\s*{_CONDITION}")
_VISIBILITY = r"(?:pub\s*(?:\([^)]*\))?\s*)?"
_ENDS_AT_SEMICOLON = re.compile(rf"{_VISIBILITY}(?:use|static|type|const(?!\s+(?:fn|unsafe|async|extern)\b))\b")
_MODULE = re.compile(rf"{_VISIBILITY}mod\s+\S+\s*\{{")
_MACRO_CALL = re.compile(r"(?!macro_rules)[\w:]+\s*!")
_MARK, _ATTRIBUTE, _SPACE = re.compile(r"[()\[\]{};]"), re.compile(r"#\s*(!?)\s*\["), re.compile(r"\s*")
_REST_OF_LINE = re.compile(r"(?:[ \t\r]*(?:\n|\Z))?")


class _Item(NamedTuple):
    text: str
    """With the comments and blank lines before it."""
    head: str = ""
    """How it begins, by which it is known in another version."""
    is_test: bool = False
    body: tuple[int, int] | None = None
    """Where in `text` the items of an inline module are."""

    def around(self, body: str) -> str:
        return self.text[: self.body[0]] + body + self.text[self.body[1] :] if self.body else self.text

    @property
    def inside(self) -> str:
        return self.text[self.body[0] : self.body[1]] if self.body else ""


def may_have_tests(text: str) -> bool:
    return any(pattern.search(text) for pattern in (TEST, _ONLY_IN_TESTS, _WHOLE_MODULE))


@lru_cache(maxsize=512)
def without_tests(text: str) -> str:
    if not may_have_tests(text):
        return text
    return "".join(item.around(without_tests(item.inside)) for item in _items(text) if not item.is_test)


@lru_cache(maxsize=512)
def only_tests(text: str) -> str:
    """The tests, inside the modules that hold them."""
    found = []
    for item in _items(text) if may_have_tests(text) else ():
        if item.is_test:
            found.append(item.text)
        elif tests := only_tests(item.inside):
            found.append(f"{item.head} {{\n{tests}}}\n")
    return "".join(found)


def with_tests_of(text: str, other: str) -> str:
    """The source of `text` with the tests of `other`, each before the item that it precedes there."""
    if only_tests(text) == only_tests(other):
        return text
    if without_tests(text) == without_tests(other):
        return other
    own = [item for item in _items(text) if not item.is_test]
    heads = [item.head for item in own]
    before: dict[int, str] = {}
    modules, waiting = {}, ""
    for item in _items(other):
        if item.is_test:
            waiting += item.text if item.text.endswith("\n") else f"{item.text}\n"
        elif item.head in heads:
            place = heads.index(item.head)
            before[place], waiting = before.get(place, "") + waiting, ""
            modules[place] = item.inside
    combined = ""
    for place, item in enumerate(own):
        tests = before.get(place, "")
        source = item.around(with_tests_of(item.inside, modules.get(place, ""))) if item.body else item.text
        # The last line may be a comment with no line end.
        combined += "\n" * bool(tests and "//" in combined.rpartition("\n")[2]) + tests + source
    return combined


def grafted(own: Mapping[str, str], theirs: Mapping[str, str]) -> dict[str, str | None]:
    """The edits that give the files in `own` the tests of those in `theirs`. None removes a file."""
    edits: dict[str, str | None] = {}
    for path, text in own.items():
        # A module may be `a.rs` or `a/mod.rs`, and its tests are known by upstream's choice.
        twin = f"{path[:-7]}.rs" if path.endswith("/mod.rs") else f"{path[:-3]}/mod.rs"
        if path not in theirs and twin not in own and only_tests(theirs.get(twin, "")):
            edits |= {path: None, twin: with_tests_of(text, theirs[twin])}
        elif (combined := with_tests_of(text, theirs.get(path, ""))) != text:
            edits[path] = combined
    return edits


def masked(text: str) -> str:
    """The text with blanks in place of its comments and literals."""
    pieces, position = [], 0
    while found := _OPAQUE.search(text, position):
        end = _comment_end(text, found.end()) if found[0] == "/*" else found.end()
        blank = (" " if found[0].startswith("/") else "_") * (end - found.start())
        # A module's own documentation is an inner attribute, and nothing may come to stand before it.
        is_inner = text.startswith(("//!", "/*!"), found.start()) and len(blank) > 3
        pieces += [text[position : found.start()], f"#![{blank[4:]}]" if is_inner else blank]
        position = end
    return "".join([*pieces, text[position:]]).replace("\ufeff", " ")


def _comment_end(text: str, position: int) -> int:
    depth = 1
    for mark in re.compile(r"/\*|\*/").finditer(text, position):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)


def _items(text: str) -> list[_Item]:
    """They make up the whole text. The last is what follows all real items, and has no head."""
    code, items, position, all_tests = masked(text), [], 0, False
    while (start := _after(_SPACE, code, position)) < len(code):
        begin, inner = _past_attributes(code, start)
        stop = begin if inner else _end(code, begin, ";" if _ENDS_AT_SEMICOLON.match(code, begin) else ";}")
        attributes, own = code[start:begin], "" if inner else code[begin:stop]
        is_test = all_tests or bool(TEST.search(attributes) or _ONLY_IN_TESTS.search(attributes))
        is_test = is_test or bool(_MACRO_CALL.match(own) and TEST.search(own))
        all_tests = all_tests or bool(_WHOLE_MODULE.match(attributes))
        module = _MODULE.match(own) if own.endswith("}") else None
        body = (_after(_REST_OF_LINE, code, begin + module.end()) - position, stop - 1 - position) if module else None
        end = _after(_REST_OF_LINE, code, stop)
        head = " ".join(re.split(r"[{;=]", own or attributes, maxsplit=1)[0].split())
        items.append(_Item(text[position:end], head or "?", is_test, body))
        position = end
    return [*items, _Item(text[position:])]


def _past_attributes(code: str, position: int) -> tuple[int, bool]:
    """Where an item itself begins. An inner attribute is an item of its own, which ends there."""
    while attribute := _ATTRIBUTE.match(code, position):
        position = _end(code, position, "]")
        if attribute[1]:
            return position, True
        position = _after(_SPACE, code, position)
    return position, False


def _end(code: str, position: int, closers: str) -> int:
    depth = 0
    for mark in _MARK.finditer(code, position):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth <= 0 and mark[0] in closers:
            return mark.end()
    return len(code)


def _after(pattern: re.Pattern[str], code: str, position: int) -> int:
    found = pattern.match(code, position)
    return found.end() if found else position
