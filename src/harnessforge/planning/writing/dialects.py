"""Rewrites the statements of Go and Rust tests in the one form that `facts` reads."""

import re
from collections.abc import Iterable, Iterator

from harnessforge.planning.writing import brackets

OPENS_BLOCK = re.compile(r"\s*(?:if|for|func|fn|\} else)\b.*\{\s*", re.DOTALL)
_FAILS = re.compile(r"[tb]\.(?:Fatal|Error|Fail)")
_NOISE = re.compile(r"[})]|[tb]\.[A-Z]|var \w|(?:func|fn) ")


def plain_statements(text: str, following: str) -> list[str]:
    """`following` is the next statement. In Go, an assertion is a condition whose branch fails the test."""
    if (check := re.fullmatch(r"if (?:(.+); )?(.+) \{", text)) and _FAILS.match(following):
        step, claim = check[1], _opposite(check[2])
        return [*(plain_statements(step, "") if step else []), *([f"assert {claim}"] if claim else [])]
    if near := re.fullmatch(r"assert!\(\((.+?) - (.+)\)\.abs\(\) <=? [\w.:-]+\)", text):
        return [f"assert_eq!({near[1]}, {near[2]})"]
    if text.startswith("assert!("):
        return [f"assert {re.sub('^!', 'not ', claim)}" for claim in brackets.split(text).entries[:1]]
    if re.match(r"assert_(?:delta|approx|near|abs_diff|relative|float)(?:_eq)?!\(", text):
        return [f"assert_eq!({', '.join(brackets.split(text).entries[:2])})"]
    if _NOISE.match(text):
        return []
    return [re.sub(r"^let (?:mut )?(\w+)(?:: [^=]+)? = |^([\w, ]+) := ", lambda m: f"{m[1] or m[2]} = ", text)]


def with_texts(statements: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Puts a wanted text in place of the variable that holds it, and says each such claim once."""
    texts: dict[str, str] = {}
    said = set()
    for line, statement in statements:
        name, _, value = statement.partition(" = ")
        if name.isidentifier():
            texts[name] = value if re.fullmatch(brackets.STRING, value) else name
        claim, equals, wanted = statement.rpartition(" == ")
        whole = claim + equals + texts.get(wanted, wanted)
        if whole not in said:
            yield line, whole
        if whole.startswith("assert ") and whole.endswith('"'):
            said.add(whole)


def _opposite(condition: str) -> str:
    """None for a compound condition, or for the check of an error."""
    if re.search(r"&&|\|\||^err [!=]= nil|[<>]=? | == ", re.sub(brackets.STRING, '""', condition)):
        return ""
    if " != " in condition:
        return condition.replace(" != ", " == ", 1)
    if equal := re.fullmatch(r"!(?:reflect\.DeepEqual|(?:bytes|slices|maps|cmp)\.Equal)(\(.*\))", condition):
        return " == ".join(brackets.split(equal[1]).entries[:2])
    return condition[1:] if condition.startswith("!") else f"not {condition}"
