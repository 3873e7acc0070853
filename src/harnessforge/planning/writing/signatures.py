"""Declarations as a description shows them: all that a caller needs, and nothing private."""

import re

from harnessforge.ecosystems.protocol import Symbol
from harnessforge.planning.writing import brackets

MAX_CHARS = 320
MAX_PARAMETER_CHARS = 100
_PRIVATE = r"(?<![\w\"'])(?:\w+\.)*_[^\W_]\w*(?:\.\w+)*"


def parameter(symbol: Symbol, name: str) -> str:
    """One parameter's declaration."""
    entries = brackets.split(symbol.signature)[1]
    return _shown(next((entry for entry in entries if re.match(rf"\W*{re.escape(name)}\b", entry)), name))


def declaration(symbol: Symbol, constructor: Symbol | None = None) -> str:
    """A function's or variable's declaration; for a class with a constructor, the call that makes one."""
    if symbol.kind == "variable":
        return _shown(symbol.signature)
    head, entries, tail = brackets.split((constructor or symbol).signature)
    if constructor:
        head, entries, tail = symbol.name, [entry for entry in entries if entry not in ("self", "cls")], ""
    elif symbol.kind == "class":
        entries = [base for base in entries if not re.search(_PRIVATE, base)]
        return f"{head}({', '.join(entries)})" if entries else head
    if "(" not in (constructor or symbol).signature:
        return head
    tail = "" if re.search(_PRIVATE, tail) or len(tail) > MAX_PARAMETER_CHARS else tail
    whole = f"{head}({', '.join(map(_shown, entries))}){tail}"
    return whole if len(whole) <= MAX_CHARS else f"{head}({', '.join(_shown(e, typed=False) for e in entries)}){tail}"


def _shown(entry: str, typed: bool = True) -> str:
    name = re.match(r"[^:=]*", entry)
    if not name or name.end() == len(entry):
        return entry
    rest = entry[name.end() :]
    annotation, _, default = rest.rpartition(" = ") if rest[0] == ":" and " = " in rest else rest.partition("=")
    if rest[0] == ":" and " = " not in rest:
        annotation, default = rest, ""
    if not typed or len(annotation) > MAX_PARAMETER_CHARS or re.search(_PRIVATE, annotation):
        annotation = ""
    if len(default) > MAX_PARAMETER_CHARS or re.search(_PRIVATE, default):
        default = "..."
    return name[0].strip() + annotation + (f"{' = ' if annotation else '='}{default.strip()}" if default else "")
