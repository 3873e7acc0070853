"""Reads what Python's runners print for people. The Mentor goes by this; a verdict never does."""

import re

from harnessforge.records.steps import TestStatus

_RUNNER = re.compile(
    r"""(?:^|[;&|(\n])\s*
    (?:(?:\w+=\S*|env|time|nice|exec|do|then|timeout(?:\s+-\S+)*\s+\d\S*|(?:uv|poetry|pdm|hatch|pipenv)\s+run)\s+)*
    (?:\S*/)?
    (?: (?:pytest|py\.test|tox|nox|nose2|nosetests|runtests\.py)
      | (?:django-admin|manage\.py|make)\s+tests?
      | (?:python[\d.]*|coverage\s+run)(?:\s+-[WX]\s*\S+|\s+-[^m\s]\S*)*\s+
        (?:-m\s*(?:pytest|unittest|nose2?|django\s+test)|\S*run_?tests\.py|\S*(?:manage|setup)\.py\s+test)
    )(?![\w./-])(?!\s+(?:--version|--help|-h)\b)""",
    re.VERBOSE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PYTEST_SUMMARY = re.compile(r"^[= ]*((?:\d+ [a-z ]+?(?:, )?)+|no tests ran) in [\d.]+ ?s", re.MULTILINE)
_PRETTY_SUMMARY = re.compile(r"^Results \([\d.]+s\):\n((?: +\d+ \w+\n?)+)", re.MULTILINE)
_UNITTEST_SUMMARY = re.compile(r"^Ran (\d+) tests? in [\d.]+s\s+(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?", re.MULTILINE)
_EXCEPTION = r"(?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception|Warning|Exit|Interrupt|Failed)(?::.*)?"
_FAILURE = re.compile(rf"(?:FAILED|ERROR) \S+\.py.*|(?:FAIL|ERROR): \S+ \(.*|{_EXCEPTION}")


def _plain(output: str) -> str:
    return _COLOUR.sub("", output) if "\x1b" in output else output


def runs_tests(command: str) -> bool:
    return bool(_RUNNER.search(command))


def test_counts(output: str) -> TestStatus | None:
    output = _plain(output)
    if summaries := _PYTEST_SUMMARY.findall(output) or _PRETTY_SUMMARY.findall(output):
        counts = {word: int(number) for number, word in re.findall(r"(\d+) (\w+)", summaries[-1])}
        failed = sum(counts.get(word, 0) for word in ("failed", "error", "errors"))
        return TestStatus(passed=counts.get("passed", 0), failed=failed)
    if summaries := _UNITTEST_SUMMARY.findall(output):
        ran, details = summaries[-1]
        counts = {word: int(number) for word, number in re.findall(r"(\w[\w ]*)=(\d+)", details)}
        failed = sum(counts.get(word, 0) for word in ("failures", "errors", "unexpected successes"))
        return TestStatus(passed=max(0, int(ran) - sum(counts.values())), failed=failed)
    return None


def failure_lines(output: str) -> list[str]:
    found: dict[str, None] = {}
    in_traceback, before = False, ""
    for line in _plain(output).splitlines():
        opens_explanation = line.startswith("E   ") and not before.startswith("E ")
        before = line
        if not line[:1].strip():
            continue
        # A traceback ends at its first line with no indent, whatever the exception is called.
        if in_traceback or opens_explanation or _FAILURE.fullmatch(line.rstrip()):
            found[line.removeprefix("E   ").strip()] = None
        in_traceback = line.startswith("Traceback (most recent call last)")
    return list(found)
