"""Reads the arguments of `setup()` from the text of a `setup.py`, which is never run."""

import ast
import warnings
from typing import Any


def setup_arguments(text: str) -> dict[str, Any]:
    """The arguments that are made of literals. A value that would need running is left out."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    names: dict[str, Any] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Assign):
            _assign(node, names)
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and _called(node) == "setup":
            return _keywords(node, names)
    return {}


def _assign(node: ast.Assign, names: dict[str, Any]) -> None:
    value = _value(node.value, names)
    for target in node.targets:
        if isinstance(target, ast.Name):
            names.setdefault(target.id, value)
        elif isinstance(target, ast.Subscript):
            owner, key = _value(target.value, names), _value(target.slice, names)
            if isinstance(owner, dict) and isinstance(key, str):
                owner.setdefault(key, value)


def _called(call: ast.Call) -> str:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")


def _keywords(call: ast.Call, names: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for keyword in call.keywords:
        value = _value(keyword.value, names)
        found |= {keyword.arg: value} if keyword.arg else value if isinstance(value, dict) else {}
    return {name: value for name, value in found.items() if value is not None}


def _value(node: ast.expr | None, names: dict[str, Any]) -> Any:
    match node:
        case ast.Constant():
            return node.value
        case ast.Name():
            return names.get(node.id)
        case ast.List() | ast.Tuple() | ast.Set():
            return [_value(item, names) for item in node.elts]
        case ast.Dict():
            pairs = ((_value(key, names), value) for key, value in zip(node.keys, node.values, strict=True))
            return {key: _value(value, names) for key, value in pairs if isinstance(key, str)}
        case ast.BinOp(op=ast.Add()):
            sides = [_value(node.left, names), _value(node.right, names)]
            return [item for side in sides if isinstance(side, list) for item in side][:1000] or None
        case ast.Subscript():
            owner, key = _value(node.value, names), _value(node.slice, names)
            return owner.get(key) if isinstance(owner, dict) and isinstance(key, str) else None
        case ast.Call() if _called(node) == "dict":
            return _keywords(node, names)
    return None
