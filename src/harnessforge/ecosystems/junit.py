"""Runs a plan's own test command and reads the JUnit report that it writes. It works for any language."""

import posixpath
import re
import secrets
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harnessforge.ecosystems.protocol import TestRun
from harnessforge.errors import InputError
from harnessforge.records.verdict import Outcome
from harnessforge.sandbox.protocol import OUTBOX, Sandbox
from harnessforge.settings.environment import EnvironmentSpec

if TYPE_CHECKING:
    from junitparser import TestCase

SUITE = "suite"


def prepare(sandbox: Sandbox, environment: EnvironmentSpec, files: Sequence[str], timeout: float) -> TestRun | None:
    """Runs the plan's build step. If it fails, gives the run that has ended there."""
    if environment.prepare and (built := sandbox.run(environment.prepare, timeout)).exit_code:
        unloadable = dict.fromkeys(files, "the build step failed")
        return TestRun(unloadable=unloadable, log=built.output, timed_out=built.timed_out)
    return None


def not_exportable() -> InputError:
    return InputError("Tasks whose environment sets `report` cannot be exported. Use a built-in test runner.")


def run_command(sandbox: Sandbox, environment: EnvironmentSpec, files: Sequence[str], timeout: float) -> TestRun:
    """The results of the tests in `files`. A report that was there before the command ran is never read."""
    # In a path, only `*` means anything to the shell.
    pattern = "*".join(map(shlex.quote, posixpath.join(".", environment.report or "").split("*")))
    reports, name = f"find {pattern} -maxdepth 0 ! -type d", secrets.token_hex(8)
    sandbox.run(f"{reports} -delete", timeout)
    result = sandbox.run(environment.test_cmd or "", timeout)
    sandbox.run(f"{reports} -print0 | sort -z | xargs -0 -r sed -s '$s/$/\\x00/' > {OUTBOX}/{name}", timeout)
    run = read_reports((sandbox.collect(name) or b"").split(b"\0"), files)
    run.log, run.timed_out = result.output, result.timed_out
    return run


def read_reports(reports: Sequence[bytes], files: Sequence[str]) -> TestRun:
    """If `files` holds `SUITE`, that stands for the file of each test whose own cannot be told."""
    suites = [cases for cases in map(_cases, reports) if cases is not None]
    if not suites:
        return TestRun(unloadable=dict.fromkeys(files, "the test command wrote no JUnit report"), broken=True)
    dotted, run = _by_dotted_name(files), TestRun()
    for case in (case for cases in suites for case in cases):
        if not case.classname and case.name in dotted:
            run.unloadable[dotted[case.name]] = "the file could not be loaded"
        elif (test := _test_id(case, files, dotted)) and run.outcomes.get(test, "passed") == "passed":
            run.outcomes[test] = _outcome(case)
    # A report's own messages may quote the test, so only the outcome is passed on.
    run.messages = {test: outcome for test, outcome in run.outcomes.items() if outcome != "passed"}
    return run


def _cases(report: bytes) -> "list[TestCase] | None":
    from junitparser import JUnitXml, JUnitXmlError

    try:
        return [case for suite in JUnitXml.fromstring(report.strip()) for case in suite]
    except (SyntaxError, JUnitXmlError):
        return None


def _by_dotted_name(files: Sequence[str]) -> dict[str, str]:
    """Each file by its path with dots, and by what follows a root such as `src/test/java`."""
    dotted = {path.rpartition(".")[0].replace("/", "."): path for path in files if "." in path}
    return {re.sub(r"^.*?\bsrc\.test\.\w+\.", "", name): path for name, path in dotted.items()} | dotted


def _test_id(case: "TestCase", files: Sequence[str], dotted: dict[str, str]) -> str | None:
    owner = case.classname or ""
    if owner in files:
        return f"{owner}::{case.name}"
    parts = re.split(r"[.$]", owner)
    for length in range(len(parts), 0, -1):
        if path := dotted.get(".".join(parts[:length])):
            return "::".join([path, *parts[length:], case.name or ""])
    return "::".join(filter(None, [SUITE, owner, case.name])) if SUITE in files else None


def _outcome(case: "TestCase") -> Outcome:
    if case.is_error:
        return "error"
    return "failed" if case.is_failure else "skipped" if case.is_skipped else "passed"
