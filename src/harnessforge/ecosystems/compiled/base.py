"""The part of an ecosystem that is the same for every language with a driver built on `batches`."""

import json
import re
import secrets
import shlex
import time
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.resources import files as package_files
from typing import ClassVar

import msgspec

from harnessforge.ecosystems import junit
from harnessforge.ecosystems.compiled.batches import Job, Session
from harnessforge.ecosystems.protocol import Ecosystem, Standalone, TestRun
from harnessforge.errors import InputError, LimitError
from harnessforge.records.files import digest
from harnessforge.sandbox.protocol import OUTBOX, Sandbox
from harnessforge.settings.environment import EnvironmentSpec

_ROOT = "harnessforge.ecosystems"
_OUTPUT_BYTES = 50_000_000
_COMMAND_START = r"(?:^|[;&|(\n])\s*(?:(?:\w+=\S*|env|time|nice|timeout\s+\S+)\s+)*(?:\S*/)?"


class Compiled(Ecosystem):
    """The language's package has the modules `driver` and `roles`, which exported tasks carry."""

    runner: ClassVar[str]
    """How a test command begins."""
    any_runner: ClassVar[str]
    """A pattern for that, and for the other commands with which a Dev may run tests."""
    caches: ClassVar[tuple[str, ...]]
    """The variables that name the folders which builds write to."""
    selectors: ClassVar[re.Pattern[str]]
    """The options of a test command that choose tests or shape the output, which is the driver's to do."""

    @property
    def revision(self) -> str:
        return digest(
            *(_source(self.language, name) for name in ("driver", "environment")), _source("compiled", "batches")
        )

    @abstractmethod
    def selection(self, files: Sequence[str]) -> list[str]:
        """The arguments with which a person runs these test files, or all of them."""

    def test_command(self, environment: EnvironmentSpec, files: Sequence[str] = ()) -> str:
        if environment.report:
            return environment.test_cmd or ""
        command = shlex.join([*self.runner.split(), *self._options(environment), *self.selection(files)])
        return f"{environment.prepare} && {command}" if environment.prepare else command

    def runs_tests(self, command: str) -> bool:
        return bool(re.search(rf"{_COMMAND_START}(?:{self.any_runner})\b", command))

    def _options(self, environment: EnvironmentSpec) -> list[str]:
        command = (environment.test_cmd or self.runner).removeprefix(f"{environment.prepare} && ")
        try:
            words = shlex.split(command)
        except ValueError:
            words = []
        if words[:2] != self.runner.split() or {"&&", "||", "|", ";", ">", "--"} & set(words):
            raise InputError(
                f"environment.test_cmd ({command}) is not one call of `{self.runner}` with build options. Move other "
                "steps to environment.prepare, or set environment.report to the JUnit file that the command writes."
            )
        return self.selectors.sub("", "".join(f"\0{word}" for word in words[2:])).split("\0")[1:]

    def _job(self, environment: EnvironmentSpec, files: Sequence[str], timeout: float, skip: Sequence[str]) -> Job:
        return Job(files, skip, self._options(environment), timeout, environment.test_timeout)

    def run_tests(
        self,
        sandbox: Sandbox,
        environment: EnvironmentSpec,
        files: Sequence[str],
        timeout: float,
        skip: Sequence[str] = (),
    ) -> TestRun:
        started = time.monotonic()
        if failed := junit.prepare(sandbox, environment, files, timeout):
            return failed
        if environment.report:
            run = junit.run_command(sandbox, environment, files, timeout)
        else:
            session = Session(partial(_shell, sandbox), self._job(environment, files, timeout, skip))
            run = msgspec.convert(session.conduct(import_module(f"{_ROOT}.{self.language}.driver").drive), TestRun)
        run.seconds = time.monotonic() - started
        return run

    def standalone(
        self,
        environment: EnvironmentSpec,
        files: Sequence[str],
        timeout: float = 900,
        skip: Sequence[str] = (),
        honest: Sequence[str] = (),
    ) -> Standalone:
        if environment.report:
            raise junit.not_exportable()
        task = {"job": self._job(environment, files, timeout, skip), "honest": list(honest)}
        modules = [
            ("compiled", "batches"),
            ("compiled", "exported"),
            (self.language, "driver"),
            (self.language, "roles"),
        ]
        start = 'python3 -BES "$HF_RUNNER/exported.py"'
        prepare = [f"( {environment.prepare} )"] if environment.prepare else []
        # An agent worked in the same container, so no folder that it could fill is used.
        fresh = [f'export {name}="$(mktemp -d)"' for name in ("TMPDIR", *self.caches)]
        command = " && ".join([f"rm -f {OUTBOX}/passed.json", *fresh, *prepare, f"{start} {OUTBOX}/passed.json"])
        return Standalone({**carried(modules), "task.json": json.dumps(task).encode()}, command, start)


def _shell(sandbox: Sandbox, command: str, seconds: float) -> tuple[int, str]:
    """Through a file, since a sandbox cuts long output."""
    name = secrets.token_hex(8)
    scratch = f'"$TMPDIR/{name}"'
    keep = f"status=$?; head -c {_OUTPUT_BYTES} {scratch} > {OUTBOX}/{name}; rm -f {scratch}; exit $status"
    result = sandbox.run(f"{command} > {scratch} 2>&1; {keep}", seconds)
    try:
        return result.exit_code, (sandbox.collect(name) or b"").decode(errors="replace")
    except LimitError:
        return result.exit_code, ""


@cache
def _source(package: str, module: str) -> str:
    return package_files(f"{_ROOT}.{package}").joinpath(f"{module}.py").read_text(encoding="utf-8")


def carried(modules: Sequence[tuple[str, str]]) -> dict[str, bytes]:
    """Modules of these packages as an exported task carries them: they import each other from one folder."""
    return {
        f"{name}.py": re.sub(rf"from {_ROOT}\.(?:compiled|{package})\.", "from ", _source(package, name)).encode()
        for package, name in modules
    }
