"""YAML as a tree of nodes, which keep each value's spelling and line."""

import re
from functools import cache
from typing import Any

import yaml
from msgspec import inspect

MAX_DEPTH = 40
MAX_VALUES = 500_000
NULL, MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
LISTS = (inspect.ListType, inspect.VarTupleType, inspect.SetType, inspect.FrozenSetType)


def compose(text: str) -> yaml.Node | None:
    """Refuses a document that is nested too deeply, or that grows too large once its aliases are followed."""
    count, opened, sizes = 0, [], dict[str | None, int]()
    lines = text.split("\n")
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            # An alias within the value that it names has no size yet, and no end.
            count += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, first = opened.pop()
            sizes[anchor] = count - first
        elif isinstance(event, yaml.ScalarEvent) and not event.style and _cut_short(event, lines):
            raise _fault(event.end_mark, "the text is cut short, since ` #` starts a comment. Put it in quotes")
        count += 1
        if len(opened) > MAX_DEPTH or count > MAX_VALUES:
            raise _fault(event.start_mark, f"the file passes the limit of {MAX_DEPTH} levels or {MAX_VALUES} values")
    root: yaml.Node | None = yaml.compose(text, yaml.CSafeLoader)
    return root


def _cut_short(event: yaml.ScalarEvent, lines: list[str]) -> bool:
    """Whether unquoted prose runs into something like ` #12`."""
    end: Any = event.end_mark
    return " " in event.value and bool(re.match(r" #\d", "".join(lines[end.line : end.line + 1])[end.column :]))


def typed_data(root: yaml.Node, kind: type) -> Any:
    """Plain data for `msgspec.convert`, read in the light of the types that `kind` expects."""
    return _data(root, _type_info(kind), yaml.constructor.SafeConstructor())


_type_info = cache(inspect.type_info)


def _data(node: yaml.Node, expected: inspect.Type | None, constructor: yaml.constructor.SafeConstructor) -> Any:
    if isinstance(expected, inspect.UnionType):
        choices = [choice for choice in expected.types if not isinstance(choice, inspect.NoneType)]
        expected = choices[0] if len(choices) == 1 else None
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, expected, constructor)
    if node.tag == NULL:
        return None
    if isinstance(node, yaml.SequenceNode) or isinstance(expected, LISTS):
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        return [_data(item, expected.item_type if isinstance(expected, LISTS) else None, constructor) for item in items]
    if isinstance(expected, inspect.StrType):
        return node.value
    try:
        return constructor.construct_object(node)
    except ValueError as error:
        raise _fault(node.start_mark, f"{node.value!r} cannot be read ({error})") from None


def _mapping(
    node: yaml.MappingNode, expected: inspect.Type | None, constructor: yaml.constructor.SafeConstructor
) -> dict[Any, Any]:
    fields = {field.encode_name: field for field in expected.fields} if isinstance(expected, inspect.StructType) else {}
    inherited: dict[Any, Any] = {}
    data: dict[Any, Any] = {}
    lines: dict[str, int] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key.start_mark, "a field's name must be plain text")
        if key.value in lines:
            raise _fault(key.start_mark, f"`{key.value}` is already set on line {lines[key.value]}. Keep one of them")
        lines[key.value] = key.start_mark.line + 1
        if key.tag == MERGE and isinstance(value, yaml.MappingNode):
            inherited = _mapping(value, expected, constructor)
        elif key.value not in fields:
            value_type = expected.value_type if isinstance(expected, inspect.DictType) else None
            data[key.value] = _data(value, value_type, constructor)
        elif value.tag != NULL or _is_optional(fields[key.value].type):
            data[key.value] = _data(value, fields[key.value].type, constructor)
    return inherited | data


def _is_optional(expected: inspect.Type) -> bool:
    return isinstance(expected, inspect.AnyType) or (isinstance(expected, inspect.UnionType) and expected.includes_none)


def line_of(root: yaml.Node, field: str) -> int:
    """The line of a field such as `milestones[0].id`, or of the nearest one around it that the file has."""
    node, line = root, root.start_mark.line
    for index, name in re.findall(r"\[(\d+)\]|([^.\[]+)", field):
        if isinstance(node, yaml.SequenceNode) and index and int(index) < len(node.value):
            node = node.value[int(index)]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode) and (found := [pair for pair in node.value if pair[0].value == name]):
            node, line = found[0][1], found[0][0].start_mark.line
        else:
            break
    return line + 1


def _fault(mark: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
