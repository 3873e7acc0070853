"""Files that people write or edit: plans, settings, hints. An error names the file, the line and the field."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from harnessforge.errors import InputError
from harnessforge.records.files import write_bytes
from harnessforge.records.yaml_nodes import compose, line_of, typed_data

MAX_DOCUMENT_BYTES = 8 * 2**20
T = TypeVar("T")
_TOML_SLIPS = (
    (r"^```", "This is a Markdown fence. Remove the ``` lines"),
    (r"^[^\"'#]*\xa0", "There is a non-breaking space. Use plain spaces"),
    (r"^[^\"'#]*[\u2018-\u201f]", 'There are curly quotes. Use plain ones, as in key = "text"'),
    (r"^\s*[\w.-]+\s*:", "Write key = value, with no colon"),
    (r"=\s*(True|False|TRUE|FALSE|yes|no)\s*(#|$)", "Write true or false, in lower case"),
    (r"^[^=]*=\s*(?!true\b|false\b)[A-Za-z/~]", "Put text in quotes"),
)
_SPELLINGS = (
    (r"(Expected `|Invalid RFC3339 encoded )datetime", "Give a date and a time, such as 2024-01-31T00:00:00Z"),
    (r"(Expected `|Invalid RFC3339 encoded )date", "Give a day, such as 2024-01-31"),
    (r"Expected `str[^`]*`, got `(int|float|bool|date)", "Put it in quotes"),
    (r"Expected `array[^`]*`, got `str", 'Give a list, such as ["one", "two"]'),
    (r"Expected `(int|float)[^`]*`, got `str", "Give a plain number, with no unit"),
)


def read_text(path: Path) -> str:
    """The text of a file as an editor saved it, with `\\n` line ends."""
    from charset_normalizer import from_bytes

    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB. Shorten it.")
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16"], threshold=1, enable_fallback=True).best()
    if text is None or not (text.bom or text.encoding == "utf_8"):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", str(text))


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_toml_advice(text, str(error))}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read. Check its brackets.") from None


def _toml_advice(text: str, fault: str) -> str:
    """The likely cause of a fault. The line itself is not quoted, since it may hold a key."""
    place = re.search(r"at line (\d+)", fault)
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    return next((f" {advice}." for slip, advice in _TOML_SLIPS if re.search(slip, line)), "")


def read_yaml(path: Path, kind: type[T]) -> T:
    """A field that `kind` types as text is read as written, so `0123456`, `1.10` and `no` stay what they are."""
    root = _compose(path)
    try:
        return msgspec.convert(typed_data(root, kind), kind, strict=False)
    except yaml.YAMLError as error:
        raise _unreadable(path, error) from None
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        field = place.strip("`.")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
            field, problem = f"{field}.{unknown[1]}".lstrip("."), "there is no such field. Check its spelling"
        elif missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
            problem = f"`{missing[1]}` is missing or empty. Add it"
        elif advice := spelling_advice(problem):
            problem = f"{problem}. {advice}"
        raise fault_in(path, field, f"{problem}.") from None


def spelling_advice(fault: str) -> str | None:
    """How to write the value that a validation error refuses."""
    return next((advice for wanted, advice in _SPELLINGS if re.match(wanted, fault)), None)


def fault_in(path: Path, field: str, problem: str) -> InputError:
    """An error that points at a field of a YAML file, such as `milestones[0].id`."""
    where = f"{path}, line {line_of(_compose(path), field)}"
    return InputError(f"{where}, {field}: {problem}" if field else f"{where}: {problem}")


def _compose(path: Path) -> yaml.Node:
    text = read_text(path)
    try:
        root = compose(text)
    except yaml.YAMLError as error:
        raise _unreadable(path, error, text) from None
    if root is None:
        raise InputError(f"{path} is empty. Fill it in, or remove it.")
    return root


def _unreadable(path: Path, error: yaml.YAMLError, text: str = "") -> InputError:
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}")
    number = error.problem_mark.line + 1
    line = "".join(text.split("\n")[number - 1 : number])
    problem = error.problem or ""
    if re.match(r" *\t", line):
        problem = "the line is indented with a tab. Use spaces"
    elif line.startswith("```"):
        problem = "this is a Markdown fence. Remove the ``` lines"
    elif stray := re.search(r"(?m)(^ *|^[ -]*\w+:)\xa0", text):
        number, problem = text.count("\n", 0, stray.start()) + 1, "there is a non-breaking space. Use plain spaces"
    elif problem.startswith("mapping values are not allowed"):
        problem = "a `: ` stands inside a value. Check the indentation, or put the value in quotes"
    elif error.context and error.context_mark:
        problem = f"{problem} ({error.context}, from line {error.context_mark.line + 1})"
    return InputError(f"{path}, line {number}: {problem}.")


class _Dumper(yaml.CSafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str) and "\n" in data:
            return self.represent_scalar("tag:yaml.org,2002:str", data, style="|")
        return super().represent_data(data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def as_yaml(record: object) -> bytes:
    data = msgspec.json.decode(msgspec.json.encode(record))
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=116).encode()


def write_yaml(path: Path, record: object) -> None:
    write_bytes(path, as_yaml(record))
