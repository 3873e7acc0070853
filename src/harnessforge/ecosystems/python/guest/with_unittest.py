"""Runs unittest, Django's runner, or any script that hands its suite to unittest's text runner."""

from __future__ import annotations

import runpy
import sys
import traceback
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harnessforge.ecosystems.python.guest.bytecode import Bytecode
from harnessforge.ecosystems.python.guest.channel import Channel
from harnessforge.ecosystems.python.guest.reasons import of_exception
from harnessforge.ecosystems.python.guest.wanted import Wanted
from harnessforge.ecosystems.python.guest.watch import Watch


class Reporter(unittest.TestResult):
    def __init__(self, channel: Channel, tests: dict[str, Any]) -> None:
        super().__init__()
        self.channel, self.waiting = channel, dict(tests)
        self.names = {id(test): name for name, test in tests.items()}
        self.result: tuple[str, str] | None = None

    def note(self, test: Any, outcome: str, reason: str) -> None:
        if isinstance(test, unittest.TestCase):
            if self.result is None or self.result[0] in ("passed", "skipped"):
                self.result = (outcome, reason)
            return
        # A fixture of a class or module failed or skipped. unittest names it, and runs none of its tests.
        fixture, _, owner = str(test).rstrip(")").partition(" (")
        for name, waiting in list(self.waiting.items()) if fixture.startswith("setUp") else []:
            kind = type(waiting)
            if owner in (kind.__module__, f"{kind.__module__}.{kind.__qualname__}"):
                del self.waiting[name]
                self.channel.send("result", name, "skipped" if outcome == "skipped" else "error", reason)

    def stopTest(self, test: unittest.TestCase) -> None:
        name = self.names.get(id(test), "")
        if self.waiting.pop(name, None) is not None:
            self.channel.send("result", name, *(self.result or ("skipped", "skipped")))
        self.result = None

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.note(test, "passed", "")

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        print(f"FAIL: {test}: {of_exception(err[1])}")
        started = self.testsRun and self.running is test
        self.note(test, "failed", of_exception(err[1]))
        if not started and isinstance(test, unittest.TestCase):
            self.stopTest(test)  # Django reports an error in its own set-up without starting the test.

    addError = addFailure
    running: Any = None

    def startTest(self, test: unittest.TestCase) -> None:
        self.testsRun, self.running, self.result = self.testsRun + 1, test, None

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.addFailure(test, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.note(test, "skipped", "skipped")

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.note(test, "skipped", "expected to fail")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self.note(test, "failed", "passed, but is marked as an expected failure")


class Session:
    def __init__(self, files: list[str], wanted: Wanted, channel: Channel, bytecode: Bytecode) -> None:
        self.files, self.wanted, self.channel, self.bytecode = files, wanted, channel, bytecode
        self.origins: dict[int, tuple[str, Any]] = {}
        self.root = f"{Path.cwd()}/"
        self.watch = Watch()

    def load(self, path: str, module: str) -> unittest.TestSuite:
        """A file's tests. Whatever its import raises costs that file alone."""
        self.channel.send("loading", path)
        suite = unittest.TestSuite()
        try:
            __import__(module)
            suite = unittest.TestLoader().loadTestsFromModule(sys.modules[module])
        except unittest.SkipTest:
            pass
        except BaseException as error:
            traceback.print_exc()
            self.channel.send("unloadable", path, of_exception(error))
        self.origins.update({id(test): (path, test) for test in _flattened(suite)})
        self.channel.send("loading", None)
        return suite

    def name(self, test: Any) -> str:
        if id(test) in self.origins:
            path = self.origins[id(test)][0]
        else:
            module = sys.modules.get(type(test).__module__)
            path = str(Path(getattr(module, "__file__", None) or "").absolute())[len(self.root) :]
        if type(test).__module__ == "doctest":
            return f"{path}::{test.id()}"
        return f"{path}::{type(test).__name__}::{test._testMethodName}"

    def run(self, suite: Any) -> None:
        """Runs the suite and ends the process, since nothing that a runner does afterwards changes a result."""
        self.bytecode.stop()
        tests: dict[str, Any] = {}
        for test in _flattened(suite):
            name = first = self.name(test)
            copies = 1
            while name in tests:
                name, copies = f"{first}[{copies}]", copies + 1
            tests[name] = test
        files = set(self.files)
        tests = {name: test for name, test in tests.items() if name.split("::")[0] in files and self.wanted.test(name)}
        self.channel.send("collected", list(tests))
        self.channel.send("intrusions", self.watch.changes())
        unittest.TestSuite(tests.values()).run(Reporter(self.channel, tests))
        self.channel.send("intrusions", self.watch.changes())
        self.channel.finish()


def _flattened(suite: Any) -> Iterator[Any]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from _flattened(test)
        else:
            yield test


def _module_name(path: str) -> str:
    """The file's name within its outermost package, whose folder is put on the import path."""
    file = Path(path).absolute()
    top = file.parent
    while (top / "__init__.py").exists() and top != Path.cwd():
        top = top.parent
    if str(top) not in sys.path[:1]:
        sys.path.insert(0, str(top))
    return ".".join(file.relative_to(top).with_suffix("").parts)


def run(job: dict[str, Any], files: list[str], wanted: Wanted, channel: Channel, bytecode: Bytecode) -> None:
    session = Session(files, wanted, channel, bytecode)
    sys.path += job["roots"]
    if job["runner"] == "unittest":
        session.run([session.load(path, _module_name(path)) for path in files])
    labels = {job["labels"][path]: path for path in files if path in job["labels"]}
    text_runner: Any = unittest.TextTestRunner
    loader: Any = unittest.defaultTestLoader
    usual_run = text_runner.run

    def take_over(runner: Any, suite: Any) -> None:
        # Tests of a test runner start runners of their own.
        text_runner.run = usual_run
        vars(loader).pop("loadTestsFromName", None)
        session.run(suite)

    text_runner.run = take_over
    if labels:
        loader.loadTestsFromName = lambda label: session.load(labels[label], label)
    script = Path(job["arguments"][0]).absolute()
    sys.argv = [str(script), *job["arguments"][1:], *(["--parallel=1", "--noinput", *labels] if labels else [])]
    sys.path.insert(0, str(script.parent))
    runpy.run_path(str(script), run_name="__main__")
