"""Compiles each package's tests, and runs them with the JSON report of `go test -json`."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence

from harnessforge.ecosystems.compiled.batches import Batch, Session, events, summary
from harnessforge.ecosystems.go.roles import package_of

_FILES = "{{range .TestGoFiles}}{{println .}}{{end}}{{range .XTestGoFiles}}{{println .}}{{end}}"
_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def drive(session: Session) -> None:
    packages = defaultdict(list)
    for path in session.job.files:
        packages[package_of(path)].append(path)
    # All are compiled before any runs, so that no code under test can rewrite another package's tests.
    built = [_build(session, number, folder, files) for number, (folder, files) in enumerate(packages.items())]
    for number, folder in enumerate(packages):
        _run(session, folder, *built[number])


def _build(session: Session, number: int, folder: str, files: Sequence[str]) -> tuple[str, dict[str, str]]:
    """The test program, and the id of each test that it holds of these files."""
    program, options = f'"${{TMPDIR:-/tmp}}/package{number}.test"', shlex.join(session.job.arguments)
    listing = _picked(session.job.arguments, "race|msan|asan", "tags|mod|modfile", "-")
    declared = f"go list {listing} -f '{_FILES}' | xargs -r -d '\\n' grep -sH '^func '"
    build = f"cd {shlex.quote(f'./{folder}')} && go test -c {options} -o {program}"
    code, output = session.run(f"{build} && {{ {declared}; true; }}")
    if code:
        errors = re.findall(r"(?m)^\S+\.go:\d+(?::\d+)?: (.*)", output)
        session.fail_to_load(files, summary([_unquoted(error) for error in errors], output), output)
        return program, {}
    homes = {path.rpartition("/")[2]: path for path in files}
    found = re.findall(r"(?m)^([^:\n]+):func ((?:Test|Fuzz|Example)\w*)\(", output)
    return program, {name: f"{homes[file]}::{name}" for file, name in found if file in homes and name != "TestMain"}


def _picked(arguments: Sequence[str], switches: str, valued: str, prefix: str) -> str:
    """Some of the options of `go test`, for a program that refuses the others."""
    found = re.findall(rf"\0--?((?:{switches})(?=\0|$)|(?:{valued})[=\0][^\0]*)", "\0".join(["", *arguments]))
    return shlex.join(prefix + option.replace("\0", "=") for option in found)


def _unquoted(error: str) -> str:
    """Without the expression that the compiler quotes from the test."""
    return re.sub(r"^cannot use .*? \((?=(?:value|variable|untyped|constant)\b)", "cannot use (", error)


def _run(session: Session, folder: str, program: str, ids: dict[str, str]) -> None:
    given = _picked(session.job.arguments, "short", "parallel|skip", "-test.")

    def command(names: Sequence[str]) -> str:
        flags = f"-test.v=test2json -test.paniconexit0 -test.run {shlex.quote('^(' + '|'.join(names) + ')$')}"
        return f"cd {shlex.quote(f'./{folder}')} && exec {program} {given} {flags} > {program}.out 2>&1"

    # Through a file: a process that a test leaves behind would hold a pipe open.
    session.run_program(ids, command, lambda _: _read(session.run(f"test2json < {program}.out")[1]))


def _read(output: str) -> Batch:
    batch, said, failed = Batch(), dict[str, str](), []
    for event in events(output):
        action, name, text = event.get("Action"), event.get("Test", ""), event.get("Output", "")
        if not name:
            batch.finished = batch.finished or text in ("PASS\n", "FAIL\n")
        elif action in ("run", "cont"):
            batch.running.append(name)
        elif action == "pause" and name in batch.running:
            batch.running.remove(name)
        elif action in _OUTCOMES:
            batch.add(name, _OUTCOMES[action], said.get(name, ""))
        elif message := re.match(r"\s+\S+\.go:\d+: (.+)|(panic: .*?)(?: \[recovered.*)?$|\s+Error: \s*(.+)", text):
            said[name] = message[1] or message[2] or message[3]
        elif text.startswith(f"--- FAIL: {name} "):
            failed.append(name)
    # After a panic, the failure of the test that raised it is printed but makes no event.
    for name in failed:
        batch.add(name, "failed", said.get(name, ""))
    return batch
