"""Runs the tests of a compiled program, so that one that hangs or crashes costs no other its result.

Exported tasks run this module, and each language's driver, in their own image: they keep to the standard library.
"""

from __future__ import annotations

import json
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Shell = Callable[[str, float], tuple[int, str]]
"""Runs a command at the root of the workspace, within a time. Gives the exit code and all of the output."""

_KILLED = 137
_AT_ONCE = 500
_MESSAGE_LENGTH = 200
_LOG_LENGTH = 4000


class OutOfTimeError(Exception):
    pass


class Job(NamedTuple):
    files: Sequence[str]
    skip: Sequence[str]
    arguments: Sequence[str]
    """The options of the plan's test command."""
    timeout: float
    test_timeout: float


@dataclass
class Batch:
    """What one start of a test program reported."""

    results: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The outcome and the message of each test, by its name in the program."""
    running: list[str] = field(default_factory=list)
    finished: bool = False

    def add(self, name: str, outcome: str, message: str = "") -> None:
        """A second report never turns a failure into a pass."""
        if self.results.get(name, ("passed",))[0] == "passed":
            self.results[name] = outcome, message


class Session:
    """One run of a project's tests. `report` has the fields of a `TestRun`."""

    def __init__(self, shell: Shell, job: Job) -> None:
        self.job, self._shell, self._deadline = job, shell, time.monotonic() + job.timeout
        self.report: dict[str, Any] = {"outcomes": {}, "messages": {}, "unloadable": {}, "intrusions": [], "log": ""}

    def conduct(self, drive: Callable[[Session], None]) -> dict[str, Any]:
        try:
            drive(self)
        except OutOfTimeError:
            self.report["timed_out"] = True
        return self.report

    def run(self, command: str, limit: float | None = None) -> tuple[int, str]:
        """The limit is kept inside the sandbox, whose own timeout would take the compiled programs with it."""
        left = self._deadline - time.monotonic()
        seconds = max(0.01, min(left, limit or left))
        code, output = self._shell(f"timeout -s KILL {seconds:.2f} bash -c {shlex.quote(command)}", seconds + 60)
        if time.monotonic() >= self._deadline:
            raise OutOfTimeError
        return code, output

    def fail_to_load(self, files: Sequence[str], reason: str, log: str = "") -> None:
        self.report["unloadable"].update(dict.fromkeys(files, reason[: _MESSAGE_LENGTH * 3]))
        self.report["log"] = (self.report["log"] + log)[:_LOG_LENGTH]

    def record(self, test: str, outcome: str, message: str) -> None:
        if self.report["outcomes"].get(test, "passed") == "passed":
            self.report["outcomes"][test] = outcome
            if outcome != "passed":
                self.report["messages"][test] = message[:_MESSAGE_LENGTH] or outcome

    def run_program(
        self, ids: dict[str, str], command: Callable[[Sequence[str]], str], read: Callable[[str], Batch]
    ) -> None:
        """Runs the tests that `ids` names. A result named `test/case` is one case of that test."""
        for test in set(ids.values()).intersection(self.job.skip):
            self.record(test, "timeout", "the test is known to hang")
        names = [name for name, test in ids.items() if test not in self.job.skip]
        waiting = [names[start : start + _AT_ONCE] for start in range(0, len(names), _AT_ONCE)]
        while waiting:
            names = waiting.pop(0)
            code, output = self.run(command(names), self.job.test_timeout)
            batch = read(output)
            lost = [] if batch.finished else [name for name in names if name not in batch.results]
            suspects = [name for name in lost if name in batch.running]
            if lost and (len(names) == 1 or (not suspects and len(lost) == len(names))):
                hung = ("timeout", f"no result in {self.job.test_timeout:g} seconds")
                verdict = hung if code == _KILLED else ("error", f"the test program ended early, with status {code}")
                batch.results.update(dict.fromkeys(lost, verdict))
            else:
                rest = [name for name in lost if name not in suspects]
                waiting += [[name] for name in suspects] + ([rest] if rest else [])
            self._keep(batch, ids, names)

    def _keep(self, batch: Batch, ids: dict[str, str], asked: Sequence[str]) -> None:
        for name, (outcome, message) in batch.results.items():
            test, _, case = name.partition("/")
            if test not in asked or test not in batch.results:
                continue
            # A test that hangs is left out of later runs, so none of its cases could be graded.
            if not case or batch.results[test][0] != "timeout":
                self.record(f"{ids[test]}[{case}]" if case else ids[test], outcome, message)


def events(output: str) -> Iterator[dict[str, Any]]:
    """The JSON objects in an output, one a line. A child process may have written in front of one."""
    for line in output.split("\n"):
        start = 0 if line.startswith("{") else line.rfind('{ "type"')
        try:
            event = json.loads(line[start:]) if start >= 0 else None
        except (ValueError, RecursionError):
            continue
        if isinstance(event, dict):
            yield event


def summary(errors: Sequence[str], output: str) -> str:
    """Why a build failed: the compiler's first messages, which quote no line of a test."""
    last_lines = [line.strip() for line in output.splitlines() if line.strip() and not line.startswith("{")][-2:]
    return f"does not compile: {'; '.join(list(dict.fromkeys(errors))[:4] or last_lines)}"
