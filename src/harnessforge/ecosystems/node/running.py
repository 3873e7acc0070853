"""Runs tests in a sandbox under the supervisor in `guest/`, and reads its report.

The supervisor travels with the command, so a Dev's sandbox never holds it.
"""

import base64
import hashlib
import json
import secrets
import time
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files as package_files

import msgspec

from harnessforge.ecosystems import junit
from harnessforge.ecosystems.node.commands import shares, suites_in
from harnessforge.ecosystems.node.roles import RULES
from harnessforge.ecosystems.protocol import Standalone, TestRun
from harnessforge.records.files import digest
from harnessforge.sandbox.protocol import OUTBOX, Sandbox
from harnessforge.settings.environment import EnvironmentSpec

_MODULES = ("results.cjs", "runners.cjs", "launch.cjs", "supervisor.cjs")
_MOST_LOAD, _GRACE_SECONDS = 5, 60
"""The supervisor keeps the time, less what load costs. The sandbox's own limit is for a supervisor that was stopped."""
_LOADER = """process.on("SIGUSR1", () => {});
const packed = Buffer.from(require("fs").readFileSync(0, "utf8"), "base64");
const [sources, job] = JSON.parse(require("zlib").inflateSync(packed));
const loaded = {};
for (const [name, source] of sources) {
  const module = {};
  new Function("require", "module", source)((wanted) => loaded[wanted] || require(wanted), module);
  loaded["./" + name] = module.exports;
}
loaded["./supervisor.cjs"](job, process.argv.pop());"""
_ONLY_SOURCE = """const rules = %s;
const role = (path) => (rules.find(([pattern]) => new RegExp(`^(?:${pattern})$`, "s").test(path)) || [])[1];
const paths = require("fs").readFileSync(0, "latin1").split("\\0").filter((path) => role(path) === "source");
process.stdout.write(paths.map((path) => path + "\\0").join(""), "latin1");
"""


@cache
def guest_source(name: str) -> str:
    return package_files(__package__).joinpath("guest", name).read_text(encoding="utf-8")


@cache
def revision() -> str:
    return digest([guest_source(name) for name in (*_MODULES, "reporter.cjs", "mocha.cjs", "link.cjs")])


def run_tests(
    sandbox: Sandbox, environment: EnvironmentSpec, files: Sequence[str], timeout: float, skip: Sequence[str]
) -> TestRun:
    started = time.monotonic()
    if not environment.report:
        run = _supervised(sandbox, _job(environment, files, timeout, skip), files, timeout)
    else:
        stopped = junit.prepare(sandbox, environment, files, timeout)
        run = stopped or junit.run_command(sandbox, environment, files, timeout)
    run.seconds = time.monotonic() - started
    return run


def _job(
    environment: EnvironmentSpec,
    files: Sequence[str],
    timeout: float,
    skip: Sequence[str],
    honest: Sequence[str] | None = None,
) -> str:
    suites = shares(suites_in(environment.test_cmd or ""), files)
    job = {
        "suites": [suite._asdict() | {"files": own} for suite, own in suites],
        "files": files,
        "skip": skip,
        "honest": honest,
        "prepare": environment.prepare,
        "timeout": timeout,
        "test_timeout": environment.test_timeout,
        "reporter": guest_source("reporter.cjs"),
        "mocha": guest_source("mocha.cjs"),
    }
    sources = [(name, guest_source(name)) for name in _MODULES]
    return base64.b64encode(zlib.compress(json.dumps([sources, job]).encode())).decode()


def _supervised(sandbox: Sandbox, job: str, files: Sequence[str], timeout: float) -> TestRun:
    name = f"{secrets.token_hex(8)}.json"
    command = f"printf %s {job} | node -e '{_LOADER}' {OUTBOX}/{name}"
    result = sandbox.run(command, timeout * _MOST_LOAD + _GRACE_SECONDS)
    report = sandbox.collect(name)
    if report and result.exit_code == 0 and result.output.split()[-1:] == [hashlib.sha256(report).hexdigest()]:
        return msgspec.json.decode(report, type=TestRun)
    unloadable = dict.fromkeys(files, "the test runner was stopped before it reported")
    return TestRun(unloadable=unloadable, log=result.output, timed_out=result.timed_out, broken=True)


def standalone(
    environment: EnvironmentSpec, files: Sequence[str], timeout: float, skip: Sequence[str], honest: Sequence[str]
) -> Standalone:
    if environment.report:
        raise junit.not_exportable()
    scripts = {
        "run.cjs": _LOADER,
        "job": _job(environment, files, timeout, skip, honest),
        "only-source.cjs": _ONLY_SOURCE % json.dumps(RULES),
    }
    # Whoever worked here before may have put anything into the folders of links.
    command = (
        "find . -path '*/node_modules/.linked' -printf '%h\\0' | xargs -0 rm -rf; "
        f'node "$HF_RUNNER/run.cjs" {OUTBOX}/passed.json < "$HF_RUNNER/job" '
        f"|| {{ rm -rf {OUTBOX}/passed.json; false; }}"
    )
    encoded = {name: text.encode() for name, text in scripts.items()}
    return Standalone(encoded, command, '"$NODE_HOME/bin/node" "$HF_RUNNER/only-source.cjs"')
