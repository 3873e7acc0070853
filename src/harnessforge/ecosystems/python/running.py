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
from harnessforge.ecosystems.protocol import TestRun
from harnessforge.ecosystems.python.commands import django_label, invocation
from harnessforge.records.files import digest
from harnessforge.sandbox.protocol import OUTBOX, Sandbox
from harnessforge.settings.environment import EnvironmentSpec

_MODULES = ("reasons", "watch", "channel", "with_pytest", "with_unittest", "worker", "supervisor")
_GUEST = "harnessforge.ecosystems.python.guest"
_GRACE_SECONDS = 60
# `-c` puts the workspace first on the import path, so that entry goes before anything is imported.
_LOADER = """import sys
del sys.path[0]
import base64, json, types, zlib
sources, job = json.loads(zlib.decompress(base64.b64decode(sys.argv.pop())).decode())
for name, source in sources:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, "<%s>" % name, "exec"), vars(module))
module.main(job)"""


def guest_source(module: str) -> str:
    return package_files(_GUEST).joinpath(f"{module}.py").read_text(encoding="utf-8")


@cache
def _sources() -> list[tuple[str, str]]:
    """The supervisor's modules, renamed so that they clash with no project's, HarnessForge's own included."""
    return [(f"_runner_{name}", guest_source(name).replace(f"from {_GUEST}.", "from _runner_")) for name in _MODULES]


def revision() -> str:
    return digest(_sources(), guest_source("startup"))


def run_tests(
    sandbox: Sandbox, environment: EnvironmentSpec, files: Sequence[str], timeout: float, skip: Sequence[str]
) -> TestRun:
    started = time.monotonic()
    if environment.prepare and (built := sandbox.run(environment.prepare, timeout)).exit_code:
        unloadable = dict.fromkeys(files, "the build step failed")
        return TestRun(unloadable=unloadable, log=built.output, timed_out=built.timed_out)
    if environment.report:
        run = junit.run_command(sandbox, environment, files, timeout)
    else:
        run = _supervised(sandbox, environment, files, timeout, skip)
    run.seconds = time.monotonic() - started
    return run


def _supervised(
    sandbox: Sandbox, environment: EnvironmentSpec, files: Sequence[str], timeout: float, skip: Sequence[str]
) -> TestRun:
    name, call = f"{secrets.token_hex(8)}.json", invocation(environment)
    job = {
        **call._asdict(),
        "files": list(files),
        "labels": {path: django_label(path) for path in files} if call.runner == "django" else {},
        "skip": list(skip),
        "timeout": timeout,
        "test_timeout": environment.test_timeout,
        "report": f"{OUTBOX}/{name}",
    }
    payload = base64.b64encode(zlib.compress(json.dumps([_sources(), job]).encode())).decode()
    result = sandbox.run(f"exec python -c '{_LOADER}' {payload}", timeout + _GRACE_SECONDS)
    report = sandbox.collect(name)
    # The tests' own output goes to a file, so only the supervisor can have printed the report's hash.
    if report and result.exit_code == 0 and result.output.split()[-1:] == [hashlib.sha256(report).hexdigest()]:
        return msgspec.json.decode(report, type=TestRun)
    unloadable = dict.fromkeys(files, "the test runner was stopped before it reported")
    return TestRun(unloadable=unloadable, log=result.output, timed_out=result.timed_out, broken=True)
