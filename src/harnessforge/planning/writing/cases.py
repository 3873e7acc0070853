"""Worked examples from the tables of a parametrised test. They hold values only, never the test's code."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import dedent
from typing import NamedTuple

from harnessforge.disclosure import FileEdit
from harnessforge.disclosure.edits import span
from harnessforge.ecosystems.protocol import Symbol
from harnessforge.planning.writing import brackets
from harnessforge.planning.writing.prose import plain
from harnessforge.planning.writing.reach import Reach

MAX_CASE_CHARS = 260
MAX_ROWS = 300
_TOKEN = re.compile(r"\w+|\W")
MAX_TABLE_LINES = 2000
_RECORDS = re.compile(r"(?i:tests|cases|table)\b[^=(]*=.*[\[{]\s*$|^\s*\}\{\s*$")
_TABLE = re.compile(r"\b(?:parametrize|parameterized(?:\.expand)?|each|params)\(")
_DEDENT = re.compile(rf"\b(?:textwrap\.)?dedent\(\s*(r?(?:{brackets.STRING})),?\s*\)", re.DOTALL)
_ROW = re.compile(r"(?:[\w.]*param)?[(\[]")


class Case(NamedTuple):
    values: str
    """Such as `value="pause", expect="Did you mean 'push'?"`."""
    remark: str
    """The comment above the row, or its id."""
    columns: tuple[str, ...]


def new_cases(reach: Reach, tests: Sequence[str]) -> list[Case]:
    """The rows that the change wrote, the most telling first: those of targets, and those least like the others."""
    if reach.definition is None or reach.home is None:
        return []
    edit = reach.home.edit
    before = edit.old_symbols.get(reach.definition.name)
    old = set(_cases(edit, edit.old.split("\n"), span(before), is_old=True)) if before else set()
    known = {case.values for case in old}
    found = _whole(list(dict.fromkeys(_cases(edit, edit.lines, span(reach.definition)))), known)
    found = (found or list(dict.fromkeys(_records(edit, reach.definition))))[:MAX_ROWS]
    targets = {case for case in found if _is_among(case, tests)}
    if any(map(_plain_values, targets)):
        # The ids tell the rows apart, and the other rows hold before the change too.
        found = [case for case in found if case in targets]
    waiting = {case: (case in targets, set(_TOKEN.findall(case.values))) for case in found}
    ordered: list[Case] = []
    seen: set[str] = set()

    def worth(case: Case) -> tuple[bool, int]:
        is_target, tokens = waiting[case]
        return is_target, 2 * bool(case.remark) + sum(1 if token.isalnum() else 3 for token in tokens - seen)

    while waiting:
        ordered.append(max(waiting, key=worth))
        seen |= waiting.pop(ordered[-1])[1]
    return ordered


def _whole(rows: list[Case], known: set[str]) -> list[Case]:
    """The new rows. Where tables are stacked, every combination runs, so each case takes a row from each table."""
    tables = [list(table) for _, table in groupby(rows, key=lambda row: row.columns)]
    new = [[row for row in table if row.values not in known] for table in tables]
    tables = [written or table for written, table in zip(new, tables, strict=True)]
    combined = ([table[n % len(table)] for table in tables] for n in range(max(map(len, new), default=0)))
    return [
        Case(
            ", ".join(row.values for row in parts),
            next((row.remark for row in parts if row.remark), ""),
            tuple(column for row in parts for column in row.columns),
        )
        for parts in combined
    ]


def _cases(edit: FileEdit, lines: list[str], where: range, is_old: bool = False) -> Iterator[Case]:
    text = "\n".join(lines[where.start - 1 : where.stop - 1])
    for table in _TABLE.finditer(text):
        arguments = brackets.split(text[table.start() :]).entries
        if len(arguments) < 2:
            continue
        columns = re.findall(r"\w+", re.sub(r"^\w+=", "", brackets.one_line(arguments[0])[0]))
        rows = re.sub(rf"^(?:\s|{brackets.COMMENT})*(?:\w+=)?", "", arguments[1])
        if named := (edit.old_symbols if is_old else edit.new_symbols).get(rows):
            rows = "\n".join(lines[named.first_line - 1 : named.last_line]).partition("=")[2].strip()
        for row in brackets.split(rows, "([").entries if rows.startswith(("(", "[")) else []:
            if case := _case(columns, *brackets.one_line(_DEDENT.sub(_dedented, row))):
                yield case


def _dedented(call: re.Match[str]) -> str:
    try:
        return json.dumps(dedent(ast.literal_eval(call[1])), ensure_ascii=False)
    except (SyntaxError, ValueError):
        return call[0]


def _records(edit: FileEdit, test: Symbol) -> Iterator[Case]:
    """The new rows of a table of records in a test or just above it, as is usual in Go and JavaScript."""
    above = max(
        (s.last_line for s in edit.symbols if s.kind == "function" and s.last_line < test.first_line), default=0
    )
    for line in (n for n in range(above + 1, test.last_line + 1) if _RECORDS.search(edit.lines[n - 1])):
        table = "\n".join([edit.lines[line - 1].rstrip()[-1], *edit.lines[line : line + MAX_TABLE_LINES]])
        for row in brackets.split(table, "[{").entries:
            values, remark = brackets.one_line(row)
            is_data = re.match(r"[{\[]|[\"'].*[\"']: ", values) and not re.search(r"=>|\bfunc\b|\blambda\b", values)
            if is_data and (test.name not in edit.old_symbols or row not in edit.old) and len(values) <= MAX_CASE_CHARS:
                yield Case(values, plain(remark), ())


def _case(columns: list[str], row: str, remark: str) -> Case | None:
    is_row = _ROW.match(row) and (len(columns) > 1 or row[0] not in "([")
    entries = brackets.split(row, "([").entries if is_row else [row]
    values = [entry for entry in entries if not re.match(r"\w+=", entry)]
    label = next((entry[4:-1] for entry in entries if entry.startswith("id=")), "")
    shown = ", ".join(f"{column}={value}" for column, value in zip(columns, values, strict=False))
    is_code = re.search(r"\blambda\b|\bfor\b.*\bin\b|=>", re.sub(brackets.STRING, "", shown))
    only_helpers = all(re.fullmatch(r"_\w+", value) for value in values)
    if len(values) != len(columns) or not row or is_code or only_helpers or len(shown) > MAX_CASE_CHARS:
        return None
    remark = "" if re.match(r"(?:[\w.]*\(|[\[{\"']).*[)\]},]$", remark) else remark  # a row that is commented out
    return Case(shown, plain(remark) or re.sub(r"[-_ ]*\d{3,}[-_ ]*", " ", label).strip(), tuple(columns))


def _is_among(case: Case, tests: Sequence[str]) -> bool:
    """Whether the row may be that of one of these test ids. An id spells out the row's plain values, or its label."""
    parts = _plain_values(case)
    labels = (re.split(r"\[| :: |$", test, maxsplit=1)[1] for test in tests)
    return any(all(part in label for part in parts) or (case.remark and case.remark in label) for label in labels)


def _plain_values(case: Case) -> list[str]:
    simple = re.findall(r"(?:^|, )\w+=(?:\"([\w .-]*)\"|(None|True|False|\d+))(?=, |$)", case.values)
    return [value for groups in simple if (value := "".join(groups))]
