"""Runs a plan's own test command and reads the JUnit report that it writes. It works for any language."""

import secrets
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harnessforge.ecosystems.protocol import TestRun
from harnessforge.records.verdict import Outcome
from harnessforge.sandbox.protocol import OUTBOX, Sandbox
from harnessforge.settings.environment import EnvironmentSpec

if TYPE_CHECKING:
    from junitparser import TestCase


def run_command(sandbox: Sandbox, environment: EnvironmentSpec, files: Sequence[str], timeout: float) -> TestRun:
    """The results of the tests in `files`. A report that was there before the command ran is never read."""
    path, name = shlex.quote(environment.report or ""), f"{secrets.token_hex(8)}.xml"
    sandbox.run(f"rm -rf -- {path}", timeout)
    result = sandbox.run(environment.test_cmd or "", timeout)
    sandbox.run(f"cp -- {path} {OUTBOX}/{name}", timeout)
    run = read_report(sandbox.collect(name) or b"", files)
    run.log, run.timed_out = result.output, result.timed_out
    return run


def read_report(data: bytes, files: Sequence[str]) -> TestRun:
    from junitparser import JUnitXml, JUnitXmlError

    try:
        cases = [case for suite in JUnitXml.fromstring(data) for case in suite]
    except (SyntaxError, JUnitXmlError):
        return TestRun(unloadable=dict.fromkeys(files, "the test command wrote no JUnit report"), broken=True)
    dotted = {path.rpartition(".")[0].replace("/", "."): path for path in files}
    run = TestRun()
    for case in cases:
        if not case.classname and case.name in dotted:
            run.unloadable[dotted[case.name]] = "the file could not be loaded"
        elif (test := _test_id(case, files, dotted)) and run.outcomes.get(test, "passed") == "passed":
            run.outcomes[test] = _outcome(case)
    # A report's own messages may quote the test, so only the outcome is passed on.
    run.messages = {test: outcome for test, outcome in run.outcomes.items() if outcome != "passed"}
    return run


def _test_id(case: "TestCase", files: Sequence[str], dotted: dict[str, str]) -> str | None:
    owner = case.classname or ""
    if owner in files:
        return f"{owner}::{case.name}"
    parts = owner.split(".")
    for length in range(len(parts), 0, -1):
        if path := dotted.get(".".join(parts[:length])):
            return "::".join([path, *parts[length:], case.name or ""])
    return None


def _outcome(case: "TestCase") -> Outcome:
    if case.is_error:
        return "error"
    return "failed" if case.is_failure else "skipped" if case.is_skipped else "passed"
