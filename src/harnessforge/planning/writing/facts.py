"""The values that a test observes, in words: after which step, what must be what."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harnessforge.disclosure import FileEdit, names_in
from harnessforge.disclosure.edits import span
from harnessforge.ecosystems.protocol import Symbol
from harnessforge.planning.writing import brackets
from harnessforge.planning.writing.dialects import OPENS_BLOCK, plain_statements, with_texts
from harnessforge.planning.writing.prose import code, listed
from harnessforge.planning.writing.reach import Reach

MAX_STEPS = 4
MAX_PART_CHARS = 120
MAX_STATEMENT_LINES = 60
_CHECK = re.compile(r"(?:[\w.]*\.)?(?:assert|require\.)[\w.]*!?(?=\()|expect(?=\()")
_CONSTANTS = {"True": "true", "False": "false", "IsNone": "`None`"}
_RIGGED = re.compile(r"(?i:mock|fake|\bspy)|\bpatch\b|\.setattr\(")
_TRIVIAL = re.compile(
    r"\.(?:exit_code|returncode) is `0`|(?:status_code|Code) is `200`|\.exception is (?:false|`None`)"
)


class Fact(NamedTuple):
    steps: tuple[str, ...]
    """What the test did since the fact before."""
    subject: str
    value: str
    """As it is shown."""
    is_count: bool
    """Whether it counts calls, which only one way of doing the work may fit."""
    was: str
    """The value that an older version of the test wanted instead, if any."""

    @property
    def speaks_for_itself(self) -> bool:
        """Whether the value is a text, a mapping, a warning or a status, or comes from a call with only texts."""
        if re.fullmatch(r'\w+\("[^"]*"(?:, "[^"]*")*\)', self.subject):
            return True
        return bool(re.search(r"[\"'{]|Warning", self.value)) or self.subject.endswith("_code")

    @property
    def names(self) -> set[str]:
        """Those in the subject, in the step that gave it its value, and in the calls made for their effect."""
        own = names_in(" ".join([self.subject, *re.findall(r"(?m)^[\w.]+\.(\w+)\(", "\n".join(self.steps))]))
        last = (step.partition(" = ") for step in self.steps[-1:])
        return own.union(*(names_in(source) for target, _, source in last if own.intersection(target.split(", "))))


class _Line(NamedTuple):
    number: int
    indent: int
    text: str


def facts(reach: Reach, columns: set[str]) -> list[Fact]:
    """Those that the change wrote and whose value is a literal, or made of the `columns` of its table. In order.

    They end where the test arranges a stand-in: what follows would mislead without it.
    """
    if reach.definition is None or reach.home is None:
        return []
    edit = reach.home.edit
    found: list[Fact] = []
    taken: list[str] = []
    assigned: set[str] = set()
    statements = _statements(edit.lines, reach.definition.first_line, reach.definition.last_line)
    for line, statement in with_texts(statements) if edit.ecosystem.compiled_with(edit.path, edit.path) else statements:
        if _RIGGED.search(statement):
            break
        subject, value = _observation(statement, columns)
        is_unknown = subject.isidentifier() and subject not in assigned
        if value and any(f"{subject} = {value.strip('`')}" in steps for steps in (taken, *(f.steps for f in found))):
            continue
        if value and (columns or line in edit.added) and not (is_unknown or _TRIVIAL.search(f"{subject} is {value}")):
            counter = subject.rpartition(".")[2]
            is_count = counter.endswith("count") and f".{counter} += 1" in edit.new
            was = _former_value(reach.definition, edit, subject) if line in edit.added else ""
            found.append(Fact(tuple(taken[-MAX_STEPS:]), subject, value, is_count, "" if was == value else was))
            taken = []
        elif not subject and _is_step(statement):
            target, _, source = statement.partition(" = ")
            taken = [step for step in taken if not step.startswith(f"{target} = ") or target in names_in(source)]
            taken.append(statement)
            assigned |= names_in(target) if source else set()
    return found


def _former_value(test: Symbol, edit: FileEdit, subject: str) -> str:
    """What the test wanted of `subject` before, if that one line is all that changed. It shows what is new."""
    before = edit.old_symbols.get(test.name)
    if before is None or len(edit.added.intersection(span(test))) != 1:
        return ""
    older = _statements(edit.old.split("\n"), before.first_line, before.last_line)
    return dict(_observation(text, set()) for line, text in older if line in edit.removed).get(subject, "")


def written_steps(reach: Reach) -> list[str]:
    """The calls and assignments that the change wrote in a test."""
    if reach.definition is None or reach.home is None:
        return []
    edit = reach.home.edit
    found = _statements(edit.lines, reach.definition.first_line, reach.definition.last_line)
    written = (text for line, text in found if line in edit.added and not _sides(text))
    return [text for text in written if _is_step(text) and not _RIGGED.search(text)]


def _is_step(statement: str) -> bool:
    """A short call, assignment or class that can be read without the test's private helpers."""
    if statement.startswith("class "):
        return len(statement) <= 2 * MAX_PART_CHARS
    is_simple = re.fullmatch(r"(?!\w+ [^=]|warnings\.|\.).*(?:\)| = .*)", statement) and " if " not in statement
    return bool(is_simple) and len(statement) <= MAX_PART_CHARS and not re.search(r"(?<![\w.])_\w+\(", statement)


def without(found: list[Fact], unwanted: Callable[[Fact], bool]) -> list[Fact]:
    """The steps of a fact that is left out pass to the next one."""
    kept, steps = [], tuple[str, ...]()
    for fact in found:
        steps = (*steps, *fact.steps)[-MAX_STEPS:]
        if not unwanted(fact):
            kept.append(fact._replace(steps=steps))
            steps = ()
    return kept


def narrated(found: list[Fact]) -> str:
    """Such as "after `f(0)`, `f.hits` is `0` and `f.misses` is `1`"."""
    clauses: list[tuple[tuple[str, ...], list[str]]] = []
    for fact in found:
        if fact.steps or not clauses:
            clauses.append((fact.steps, []))
        clauses[-1][1].append(f"{code(fact.subject)} is {fact.value}{f' (it was {fact.was})' if fact.was else ''}")
    return "; ".join((f"after {listed(map(code, steps))}, " if steps else "") + listed(seen) for steps, seen in clauses)


def _statements(lines: list[str], first: int, last: int) -> Iterator[tuple[int, str]]:
    """The statements of a test's body, but for functions and later branches. A class of plain data is one."""
    found = list(_logical_lines(lines, first, last))
    at = next((index + 1 for index, line in enumerate(found) if not line.text.startswith("@")), len(found))
    while at < len(found):
        number, indent, text = found[at]
        at += 1
        if re.match(r"(?:async )?(?:def|class) |with .*[Rr]aises|else:|elif |except\b", text):
            body = found[at : next((n for n in range(at, len(found)) if found[n].indent <= indent), len(found))]
            at += len(body)
            if text.startswith("class ") and all(re.match(r"\w+(?::| =) ", line.text) for line in body):
                yield number, f"{text} {'; '.join(line.text for line in body)}"
            elif text.startswith("with ") and len(body) == 1 and not _sides(body[0].text):
                yield number, body[0].text
        elif not re.fullmatch(r"@[\w.]+(?:\(\))?", text):
            for plain in plain_statements(text, "".join(line.text for line in found[at : at + 1])):
                yield number, re.sub(r"\bself\.(?!assert)", "", plain)


def _logical_lines(lines: list[str], first: int, last: int) -> Iterator[_Line]:
    start = first
    for number in range(first, last + 1):
        text = "\n".join(lines[start - 1 : number])
        bare = re.sub(f"{brackets.STRING}|{brackets.COMMENT}", "", text, flags=re.DOTALL)
        is_open = sum(map(bare.count, "([{")) > sum(map(bare.count, ")]}")) or text.count('"""') % 2
        is_block = bare.rstrip().endswith(("=> {", ") {")) or (OPENS_BLOCK.fullmatch(bare) and bare.count("{") == 1)
        if is_open and not is_block and number - start < MAX_STATEMENT_LINES:
            continue
        if statement := brackets.one_line(text)[0].rstrip(";"):
            yield _Line(start, len(text) - len(text.lstrip()), statement)
        start = number + 1


def _observation(statement: str, columns: set[str]) -> tuple[str, str]:
    """What an assertion looks at, and the value that it wants if that is a literal. No subject for other statements."""
    sides = _sides(statement)
    if not sides or len(sides) == 1:
        return "".join(sides), ""
    subject, value = sides if not _is_literal(sides[0], columns) else reversed(sides)
    if max(map(len, sides)) > MAX_PART_CHARS or _is_literal(subject, columns):
        return subject, ""
    return subject, value if value in _CONSTANTS.values() else code(value) if _is_literal(value, columns) else ""


def _sides(statement: str) -> list[str]:
    if check := _CHECK.match(statement):
        _, arguments, tail = brackets.split(statement)
        arguments = [argument for argument in arguments if argument != "t"] or [statement]
        if constant := next((word for name, word in _CONSTANTS.items() if check[0].endswith(name)), ""):
            return [arguments[0], constant]
        arguments += brackets.split(tail).entries if re.match(r"\.to(?:Be|Equal|StrictEqual)\(", tail) else []
        compares = re.search(r"^expect$|Equal$|Is$|_eq!$", check[0]) and "Not" not in check[0]
        return arguments[: 2 if compares else 1]
    if not statement.startswith("assert "):
        return []
    claim = next(iter(brackets.split(f"({statement[7:]})").entries), statement)
    masked = re.sub(brackets.STRING, lambda text: "'" * len(text[0]), claim)
    operators = list(re.finditer(r" (?:==|is(?: not)?|(?:not )?in|!=|[<>]=?|and|or|for) ", masked))
    if not operators:
        return [claim.removeprefix("not "), _CONSTANTS["False" if claim.startswith("not ") else "True"]]
    if len(operators) == 1 and operators[0][0] in (" == ", " is "):
        return [claim[: operators[0].start()], claim[operators[0].end() :]]
    return [claim]


def _is_literal(text: str, columns: set[str]) -> bool:
    """Whether an expression can be read without the test around it: it names only constants, classes and columns."""
    bare = re.sub(rf"\b[rbf]?(?:{brackets.STRING})|{brackets.STRING}|\w+=(?!=)|[\w.]+\.(?=[A-Z])", "", text)
    unknown = set(re.findall(r"\b[a-z_]\w*", bare)) - columns - {"repr", "str", "true", "false", "nil", "vec"}
    return text in _CONSTANTS.values() or not (unknown or re.match(r"(?!(?:Some|Ok|Err)\()[A-Z]\w*[.(]", text))
