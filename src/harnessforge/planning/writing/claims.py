"""Rewrites condensed test code as steps and claims: each framework's checks in one form, and none of its ceremony."""

import re
from collections.abc import Iterator

from harnessforge.planning.writing import brackets
from harnessforge.planning.writing.condensing import STRING, Line, Masked

_FORMS = {
    r"assert(?:Dict|List|Tuple|Set|MultiLine)?Equal|assert_eq!|assert\.(?:strictE|deepE|deepStrictE)qual": "{} == {}",
    r"assertNotEqual|assert_ne!": "{} != {}",
    r"assertSequenceEqual": "{} yields {}",
    r"assertIs": "{} is {}",
    r"assertIsNot": "{} is not {}",
    r"assertIn": "{} in {}",
    r"assertNotIn": "{} not in {}",
    r"assertIsNone": "{} is None",
    r"assertIsNotNone": "{} is not None",
    r"assertTrue|assert!": "{}",
}
_FAILS = r"[tb]\.(?:Fatal|Error|Fail)\w*\(.*\)(?:; (?:return|continue))?"
_CEREMONY = re.compile(
    r"t\.(?:Parallel|Helper)\(\)|t\.Logf?\(.*|#\[test\]|@(?:class|static)method|maxDiff = None|@[\w.]*skip\w*\(.*"
)
_RAISES = re.compile(r"with (?:self\.assertRaises(?:Message)?|pytest\.raises)(\(.*\)):")
_WRAPPER = re.compile(r"with (?:self\.)?subTest\((?:[^()]|\([^()]*\))*\):")
_DECLARATION = re.compile(
    r"(?:async )?def \w+\(.*\)(?: -> None)?:|func \w+\((?:\w+ \*testing\.T)?\) \{|(?:pub )?fn \w+\(\) \{"
    rf"|(?:it|test|describe)\({STRING}, (?:async )?(?:\(\) =>|function ?\(\)) \{{"
)


def worked(path: str, source: str, is_test: bool = False) -> list[Line]:
    """A test loses its declaration, unless that takes something: its name is the title of its case."""
    masked = Masked(path, source)
    lines = [line._replace(text=masked.joined(line.text)) for line in masked.lines() if line.text]
    lines = [line for line in lines if not _CEREMONY.fullmatch(line.text)]
    lines = list(_raising(list(_unwrapped(_opened(lines) if is_test else lines))))
    code = "\n".join(line.text for line in lines)
    # `self.user` and a variable `user` must stay apart, and a class that the test defines needs its `self`.
    own = set(re.findall(r"(?<![\w.])(\w+)(?=(?:, \w+)* (?:=|in) )", code))
    is_plain = is_test and not re.search(r"(?m)^class ", code)

    def shown(text: str) -> str:
        text = re.sub(r"\bself\.(\w+)", lambda m: m[0] if m[1] in own else m[1], text) if is_plain else text
        text = re.sub(r"\bcls\.", "", text) if "def setUpTestData" in code else text
        return masked.restored(
            _claim(re.sub(r"\bself\.(?=assert)", "", text.replace("@pytest.mark.parametrize", "for_each")))
        )

    lines = [_unlabelled(line) for line in lines]
    return [line._replace(text=shown(line.text), label=masked.restored(line.label)) for line in lines]


def _unlabelled(line: Line) -> Line:
    if line.row is None or not line.text.startswith("pytest.param("):
        return line
    entries = brackets.split(line.text).entries
    values = ", ".join(entry for entry in entries if not re.match(r"(?:id|marks)=", entry))
    return line._replace(text=f"({values})", label="".join(entry[3:] for entry in entries if entry.startswith("id=")))


def _opened(lines: list[Line]) -> list[Line]:
    """The body of a test, after its decorators. A declaration stays if a decorator passes it something unnamed."""
    at = next((n for n, line in enumerate(lines) if line.depth == 0 and _DECLARATION.fullmatch(line.text)), None)
    if at is None or any(re.match(r"@[\w.]*(?:patch|given)\b", line.text) for line in lines[:at]):
        return [line._replace(text=re.sub(r"^((?:async )?def )test\w*", r"\1case", line.text)) for line in lines]
    body = lines[at + 1 : -1] if lines[at].text.endswith("{") else lines[at + 1 :]
    return [*lines[:at], *(line._replace(depth=max(0, line.depth - 1)) for line in body)]


def _unwrapped(lines: list[Line]) -> Iterator[Line]:
    """Without the blocks that only label a failure."""
    around: list[int] = []
    for line in lines:
        around = [depth for depth in around if depth < line.depth]
        if _WRAPPER.fullmatch(line.text):
            around.append(line.depth)
        else:
            yield line._replace(depth=line.depth - len(around))


def _raising(lines: list[Line]) -> Iterator[Line]:
    """A block that expects an error of one statement is one claim."""
    is_taken = False
    for index, line in enumerate(lines):
        block, (body, *after) = _RAISES.fullmatch(line.text), lines[index + 1 : index + 3] or [line]
        is_single = body.depth > line.depth and all(other.depth <= line.depth for other in after)
        if block and is_single and not (call := brackets.split(block[1])).tail and call.entries:
            error, *more = call.entries
            yield line._replace(text=f"expect {body.text} raises {' with '.join([error, *more])}")
            is_taken = True
            continue
        yield from () if is_taken else [line]
        is_taken = False


def _claim(text: str) -> str:
    """`expect` and a condition, without the words for a failure. Any other statement stays as it is."""
    if "} else" not in text and (check := re.fullmatch(rf"if (?:([^{{}}]+); )?(.+) \{{ ?{_FAILS} ?\}}", text)):
        return f"{f'{check[1]}; ' if check[1] else ''}expect {_opposite(check[2])}"
    if re.fullmatch(_FAILS, text):
        return "fail"
    if text.startswith("assert ") and text.endswith(("[", "{", "(")):
        return f"expect {text[7:]}"
    if text.startswith("assert "):
        _, claims, rest = brackets.split(f"({text[7:]})")
        return f"expect {claims[0]}" if claims and not rest else text
    head, arguments, tail = brackets.split(text)
    if head == "expect" and arguments and (equal := re.match(r"\.to(?:Be|Equal)(?=\()", tail)):
        _, wanted, rest = brackets.split(tail[equal.end() :])
        return f"expect {_operand(arguments[0])} == {_operand(wanted[0])}" if wanted and not rest else text
    # In Go, a helper takes the test first, and its name says nothing sure of the other arguments.
    if arguments[:1] == ["t"] and len(arguments) > 2:
        return text
    form = next((form for name, form in _FORMS.items() if re.fullmatch(name, head)), "")
    if not form or tail or len(arguments) < form.count("{}") or ("::<" in text and re.search(r"::<[^>]*,", text)):
        return text
    return "expect " + form.format(*(arguments if form == "{}" else map(_operand, arguments)))


def _outermost(text: str) -> str:
    """Without all that stands in brackets."""
    while (shorter := re.sub(r"[(\[{][^()\[\]{}]*[)\]}]", "", text)) != text:
        text = shorter
    return text


def _operand(text: str) -> str:
    is_compound = re.search(r" (?:[=!]==?|[<>]=?|in|is|if|and|or|&&|\|\||\?) |^not ", _outermost(text))
    return f"({text})" if is_compound else text


def _opposite(condition: str) -> str:
    if "||" in condition and "&&" not in condition:
        either = condition.split(" || ")
        if len(either) > 1 and all(part.count("(") == part.count(")") for part in either):
            return " && ".join(map(_opposite, either))
    if re.search(r"&&|\|\|", condition) or len(re.findall(r" (?:[=!]=|[<>]=?) ", condition)) > 1:
        return f"!({condition})"
    if re.search(r" [=!]= ", _outermost(condition)):
        return re.sub(r" ([=!])= ", lambda sign: " != " if sign[1] == "=" else " == ", condition)
    return condition[1:] if condition.startswith("!") else f"!({condition})"
