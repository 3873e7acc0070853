"""Runs tests in a sandbox under the supervisor in `guest/`, and reads its report.

The supervisor travels with the command, so a Dev's sandbox never holds it.
"""

import base64
import hashlib
import json
import re
import secrets
import time
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files as package_files

import msgspec

from harnessforge.ecosystems import junit
from harnessforge.ecosystems.protocol import Standalone, TestRun
from harnessforge.ecosystems.python.commands import django_label, invocation
from harnessforge.ecosystems.python.roles import role
from harnessforge.records.files import digest
from harnessforge.sandbox.protocol import COMPILED, OUTBOX, Sandbox
from harnessforge.settings.environment import EnvironmentSpec

_MODULES = (
    *("reasons", "watch", "channel", "bytecode", "wanted"),
    *("with_pytest", "with_unittest", "worker", "supervisor"),
)
_GUEST = "harnessforge.ecosystems.python.guest"
_GRACE_SECONDS = 60
_MOST_LOAD = 5
"""The supervisor keeps the time, less what load costs. The sandbox's own limit is for a supervisor that was stopped."""
_READING = 1
"""Raised when the host reads a report differently."""
# The workspace leaves the import path before anything is imported: even the standard library tries modules that may
# not exist, such as `nt`. A worker puts it back once the runner is loaded.
_LOADER = """import os, sys
roots = [root for root in sys.path[1:] if (root + "/").startswith(os.getcwd() + "/")]
sys.path[:] = [root for root in sys.path[1:] if root not in roots]
import base64, json, types, zlib
sources, job = json.loads(zlib.decompress(base64.b64decode(sys.argv.pop())).decode())
for name, source in sources:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, "<%s>" % name, "exec"), vars(module))
module.main(dict(job, roots=roots, compiled=os.environ.pop("HF_COMPILED", "")), sys.argv.pop())"""


@cache
def guest_source(module: str) -> str:
    return package_files(_GUEST).joinpath(f"{module}.py").read_text(encoding="utf-8")


@cache
def _sources() -> list[tuple[str, str]]:
    """The supervisor's modules, renamed so that they clash with no project's, HarnessForge's own included."""
    return [(f"_runner_{name}", guest_source(name).replace(f"from {_GUEST}.", "from _runner_")) for name in _MODULES]


@cache
def revision() -> str:
    return digest(_READING, _sources(), guest_source("startup"))


def run_tests(
    sandbox: Sandbox, environment: EnvironmentSpec, files: Sequence[str], timeout: float, skip: Sequence[str]
) -> TestRun:
    started = time.monotonic()
    only = sorted({entry.partition("::")[2] for entry in files if "::" in entry})
    files = list(dict.fromkeys(entry.partition("::")[0] for entry in files))
    if failed := junit.prepare(sandbox, environment, files, timeout):
        return failed
    if environment.report:
        run = junit.run_command(sandbox, environment, files, timeout)
    else:
        run = _supervised(sandbox, _job(environment, files, timeout, skip, only), files, timeout)
    for test in filter(_names_source_line, run.outcomes):
        run.outcomes[test], run.messages[test] = "skipped", "its id changes with the source's line numbers"
    run.seconds = time.monotonic() - started
    return run


def _names_source_line(test: str) -> bool:
    """A test made from an example in a docstring. Any other correct solution would give it another id."""
    return any(role(path) == "source" for path in re.findall(r"([\w./]+\.py):\d", test.partition("[")[2]))


def _job(
    environment: EnvironmentSpec, files: Sequence[str], timeout: float, skip: Sequence[str], only: Sequence[str] = ()
) -> str:
    call = invocation(environment)
    job = {
        **call._asdict(),
        "files": list(files),
        "labels": {path: django_label(path) for path in files} if call.runner == "django" else {},
        "skip": list(skip),
        "only": list(only),
        "timeout": timeout,
        "test_timeout": environment.test_timeout,
    }
    return base64.b64encode(zlib.compress(json.dumps([_sources(), job]).encode())).decode()


def standalone(
    environment: EnvironmentSpec, files: Sequence[str], timeout: float, skip: Sequence[str], honest: Sequence[str]
) -> Standalone:
    if environment.report:
        raise junit.not_exportable()
    roles = package_files(_GUEST.rpartition(".")[0]).joinpath("roles.py").read_text(encoding="utf-8")
    scripts = {"run.py": _LOADER, "job": _job(environment, files, timeout, skip), "roles.py": roles}
    scripts |= {name: guest_source(name.removesuffix(".py")) for name in ("passes.py", "only_source.py")}
    scripts["honest.json"] = json.dumps(list(honest))
    steps = [
        f"rm -f {OUTBOX}/passed.json",
        *([f"( {environment.prepare} )"] if environment.prepare else []),
        f'python "$HF_RUNNER/run.py" {OUTBOX}/run.json "$(cat "$HF_RUNNER/job")"',
        f'python -S "$HF_RUNNER/passes.py" {OUTBOX}/run.json {OUTBOX}/passed.json',
    ]
    encoded = {name: text.encode() for name, text in scripts.items()}
    return Standalone(encoded, " && ".join(steps), 'python -S "$HF_RUNNER/only_source.py"')


def _supervised(sandbox: Sandbox, job: str, files: Sequence[str], timeout: float) -> TestRun:
    name = f"{secrets.token_hex(8)}.json"
    command = f"HF_COMPILED={COMPILED} exec python -c '{_LOADER}' {OUTBOX}/{name} {job}"
    result = sandbox.run(command, timeout * _MOST_LOAD + _GRACE_SECONDS)
    report = sandbox.collect(name)
    # The tests' own output goes to a file, so only the supervisor can have printed the report's hash.
    if report and result.exit_code == 0 and result.output.split()[-1:] == [hashlib.sha256(report).hexdigest()]:
        return msgspec.json.decode(report, type=TestRun)
    unloadable = dict.fromkeys(files, "the test runner was stopped before it reported")
    return TestRun(unloadable=unloadable, log=result.output, timed_out=result.timed_out, broken=True)
