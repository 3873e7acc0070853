"""Reads an output for the lines that say what failed, be they a runner's, a crash's or a script's own words."""

import re
from collections.abc import Iterable

from harnessforge.ecosystems import Ecosystem, all_ecosystems
from harnessforge.records.steps import Step
from harnessforge.signals.actions import is_runner, runners_of
from harnessforge.signals.shell import Call

TRACEBACK = "Traceback (most recent call last)"
TIMED_OUT = "The command timed out"
_KILLED = "</command> timed out and has been killed"
"""What mini-swe-agent shows in place of an exit code."""
_SLIP = re.compile(
    r"(?<![\w.])(?:ba)?sh: .*(?:syntax error near|unexpected EOF while)|: can't open file '"
    r"|ERROR: (?:usage|file or directory not found):"
)
MAX_SLIP = 3000
"""An output that is longer shows that something did run."""
MAX_LINE = 300
MAX_LINES = 40
MAX_TAIL = 6000

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LONE_HEADING = re.compile(r":(?:(?<=rror:)|(?<=xception:)) ?\r?\n(?:E +)?(?!Traceback)(?=\S)")
"""An error whose message starts on the next line."""
_DIAGNOSTIC = re.compile(r"^[\w./-]+:\d+:\d+: .*", re.MULTILINE)
_BARE_ASSERT = re.compile(r"^ +(assert .*)\n(?: +[~^]+\n)?AssertionError$", re.MULTILINE)
_SAYS_FAILED = re.compile(
    r"(?<![\w/.-])(?:FAIL(?:ED|URE|S)?|[Ff]ail(?:ed|ure)|ERROR|[Mm]ismatch|MISMATCH|[Ii]ncorrect(?:ly)?|INCORRECT"
    r"|[Rr]eproduced|REPRODUCED|[Cc]ould not|Did not|did not raise|[Ss]hould have|NOT [a-z]+|not found"
    r"|[Uu]nexpected(?:ly)?|BUG|WRONG|^Fail$|Crashed|(?:do|does|did) not (?:match|work)"
    r"|(?i:(?<!no )(?:issue|bug) (?:is )?(?:confirmed|detected|persists|still \w+)))(?![\w/(=-])"
    r"|\b[Ee]xpected:? (?P<wanted>[^,]{1,60}?)[,;]? (?:but )?[Gg]ot:? (?!(?P=wanted)\W*$)"
    r"|(?:^|\s)(?:\w*Error|error|\w*[Ee]xception)(?:\[\w+\]| raised| caught)?:|[✗❌]"
    r"|\b(?:[Cc]aught|[Rr]aised|[Gg]ot) \w+Error\b"
    r"|^(?:An e|E)(?:rror|xception) (?:in|on|at|for|with|through|[Cc]ase|[Tt]est|\d+|while|when|\w+ing|\w+ed)"
    r"\b[^:]{0,60}:"
)
SAYS_PASSED = re.compile(
    r"\b(?:SUCCESS|[Ss]uccess|PASS(?:ED)?|[Pp]assed|OK)\b|[✓✅]|(?<![Uu]n)(?:as |[Cc]aught )expected|\b[Cc]orrectly"
    r"|(?:[Nn]ot|NOT) (?:reproduced|REPRODUCED)"
)
_ONE_CASE = re.compile(r"(?i)\b(?:case|test|step|check|scenario) ?\d")
_OUTRIGHT = re.compile(r"FAIL\w*|Failure|[Ff]ailed(?::| to | with )(?!.*as expected)|(?i:reproduced)|[✗❌]")
_VERDICT = re.compile(r"FAIL|Failure|(?i:reproduced)|[✗❌]|ERROR")
_NO_FAILURES = re.compile(
    r"\b0 (?:fail|error)|(?:fail\w*|errors?)[:=] ?(?:0|None|\[\])(?!\S*\d)|\b[Nn]o (?:fail|error)|:\d+: \w+Warning: "
)
_FAILURE_WORDS = ("ail", "AIL", "rror", "RROR", "xce", "atch", "ATCH", "orrect", "ORRECT", "duced", "DUCED", "ould not",
                  "id not", "ould have", " found", "NOT ", "nexpected", "✗", "❌", "BUG", "WRONG", "ot work", "got",
                  "Got", "ssue ", "SSUE ", "ug ", "rashed")  # fmt: skip
_FAILURE_WORD = re.compile("|".join(_FAILURE_WORDS))
"""A quick sieve for `_SAYS_FAILED`."""


def never_started(output: str, call: Call) -> bool:
    """A slip in the command says nothing of the code, so it neither shows a failure nor ends one."""
    return len(output) < MAX_SLIP and bool(_SLIP.search(output) or f" {call.path}: command not found" in output)


def failure_lines(step: Step, started: list[Call]) -> list[str]:
    if step.exit_code is None and _KILLED in step.observation:
        return [TIMED_OUT]
    only_runners = all(map(is_runner, started))
    status, raised = step.test_status, TRACEBACK in step.observation
    if status and status.passed and not status.failed and (only_runners or not (step.exit_code or raised)):
        return []
    output = _COLOUR.sub("", step.observation) if "\x1b" in step.observation else step.observation
    output = _LONE_HEADING.sub(": ", output)
    crashed = bool(step.exit_code or (status and status.failed)) or raised
    # Reading an output in every language is the dearest part of `distill`, so a runner's own language goes first.
    own = runners_of(started[0]) if len(started) == 1 else ()
    if not (crashed or status) and (lines := _read(output, own)):
        # A pipe has hidden the runner's exit code, and an option its counts.
        return lines
    if crashed and (lines := _read(output, own) or _read(output, all_ecosystems())):
        if not status:
            # A script may fail one check and die in the next.
            lines = [*filter(_VERDICT.match, _script_verdict(output, crashed)), *lines]
        return [*_BARE_ASSERT.findall(output), *lines] if "AssertionError" in lines else lines
    lines = _script_verdict(output, crashed)
    if lines or not step.exit_code:
        return lines
    tail = output[-MAX_TAIL:]
    lines = (
        _DIAGNOSTIC.findall(tail) or [line for line in tail.splitlines() if line.strip() and not is_debug(line)][-1:]
    )
    return [f"exit code {step.exit_code}", *lines]


def _read(output: str, ecosystems: Iterable[Ecosystem]) -> list[str]:
    return [line for ecosystem in ecosystems for line in ecosystem.failure_lines(output)]


def _script_verdict(output: str, crashed: bool) -> list[str]:
    """The lines in which a script says that it failed. A script that exits 0 and ends on a success has passed."""
    if not any(word in output for word in _FAILURE_WORDS):
        return []
    lines = [line[:MAX_LINE] for line in output[-MAX_TAIL:].splitlines() if line.strip()][-MAX_LINES:]
    failed = list(filter(says_failed, filter(_FAILURE_WORD.search, lines)))
    if not failed and "FAIL" in output:
        # Debugging prints may bury the verdict.
        return [line[:MAX_LINE] for line in output.splitlines() if line.startswith("FAIL") and says_failed(line)]
    ends_well = lines and lines[-1] not in failed and SAYS_PASSED.search(lines[-1])
    if ends_well and not crashed and not _ONE_CASE.search(lines[-1]):
        # `Test 5 passed` does not speak for `Test 4 failed`.
        check = lines[-1].split()[0]
        return [line for line in failed if "FAIL" in line or "❌" in line or "✗" in line or line.split()[0] == check]
    return failed


def is_debug(line: str) -> bool:
    return "debug" in line.lower()


def says_failed(line: str) -> bool:
    """The first verdict in a line stands: `FAIL: expected success` fails, and `PASS: failed as it should` does not."""
    if not (failure := _SAYS_FAILED.search(line)) or _NO_FAILURES.search(line):
        return False
    success = SAYS_PASSED.search(line)
    return not success or (failure.start() < success.start() and bool(_OUTRIGHT.match(line, failure.start())))
