"""Runs pytest with a plugin that reports each test under its exact id."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import runpy
import sys
import traceback
from pathlib import Path
from types import FunctionType
from typing import Any

from harnessforge.ecosystems.python.guest.bytecode import Bytecode
from harnessforge.ecosystems.python.guest.channel import Channel
from harnessforge.ecosystems.python.guest.reasons import in_output, of_exception
from harnessforge.ecosystems.python.guest.wanted import Wanted
from harnessforge.ecosystems.python.guest.watch import Watch

# Options that stop early, reorder, repeat, spread, measure or lint. None says whether a test passes.
_FLAGS = re.compile(
    r"-x|-f|--(exitfirst|lf|last-failed|ff|failed-first|nf|new-first|sw|stepwise.*|pdb|looponfail|forked|boxed"
    r"|no-cov.*|cov-(branch|append|reset)|random-order.*|flake8|flakes|mypy.*|black|isort|pylint.*|pep8|pycodestyle"
    r"|pydocstyle|ruff.*|testmon|memray|instafail|self-contained-html|doctest-modules)(=.*)?"
)
_WITH_VALUE = re.compile(
    r"(-n|--(maxfail|numprocesses|maxprocesses|dist|max-worker-restart|cov|cov-[\w-]+|junit-?xml|html|reruns.*|timeout"
    r"|timeout[_-]method|randomly-seed|basetemp|tb|color|rootdir|durations.*))(?P<value>=.*|\d+|auto|logical)?"
)
_OURS = "--continue-on-collection-errors --maxfail=0 -q --tb=line --color=no -p no:randomly -p _runner_plugin"
_DECIDING_HOOKS = (
    "runtest_makereport runtest_call pyfunc_call runtest_protocol runtestloop collection_modifyitems runtest_setup"
)


def kept_options(options: list[str]) -> list[str]:
    kept, drop_value = [], False
    for option in options:
        if drop_value and not option.startswith("-"):
            drop_value = False
            continue
        valued = None if _FLAGS.fullmatch(option) else _WITH_VALUE.fullmatch(option)
        drop_value = bool(valued and not valued.group("value"))
        if not valued and not _FLAGS.fullmatch(option):
            kept.append(option)
    return _without_paths(kept)


def _without_paths(options: list[str]) -> list[str]:
    """The files to run are ours to choose. A path that is an option's value stays."""
    takes_path = ("-c", "-p", "-k", "-m", "--ignore", "--deselect", "--confcutdir", "--ignore-glob")
    return [
        option
        for index, option in enumerate(options)
        if (index and options[index - 1] in takes_path) or option.startswith("-") or not os.path.lexists(option)
    ]


class Reporter:
    def __init__(self, channel: Channel, wanted: Wanted, bytecode: Bytecode) -> None:
        self.channel, self.wanted, self.bytecode, self.root = channel, wanted, bytecode, f"{Path.cwd()}/"
        self.waiting: int | None = None
        self.watch = Watch()
        self.results: dict[str, tuple[str, str]] = {}

    def pytest_make_collect_report(self, collector: Any) -> Any:
        path = str(getattr(collector, "path", None) or collector.fspath)[len(self.root) :]
        if path.endswith(".py"):
            self.channel.send("loading", path)
        report = (yield).get_result()
        if report.failed and path:
            self.channel.send("unloadable", path, in_output(str(report.longrepr)) or "could not be collected")
        self.channel.send("loading", None)

    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> list[Any] | None:
        """Makes no cases of a test that is not wanted, or that `-m` will leave out. A stress test has thousands."""
        if type(obj) is FunctionType and not self.wanted.function(name):
            return []
        marks = vars(obj).get("pytestmark") if type(obj) is FunctionType else None
        names = {getattr(mark, "name", None) for mark in marks} if isinstance(marks, list) else set()
        return [] if "parametrize" in names and names & _left_out(collector.config) else None

    def pytest_collection_finish(self, session: Any) -> None:
        self.bytecode.stop()
        session.items[:] = [item for item in session.items if self.wanted.test(item.nodeid)]
        self.waiting = len(session.items) or None  # With no test, pytest has yet to say why.
        self.channel.send("collected", [item.nodeid for item in session.items])
        self.inspect(session)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        report = (yield).get_result()
        reason = of_exception(call.excinfo.value) if call.excinfo else ""
        if report.skipped or hasattr(report, "wasxfail"):
            result = ("skipped", "expected to fail" if hasattr(report, "wasxfail") else "skipped")
        elif report.failed or call.excinfo:
            result = ("failed" if call.when == "call" else "error", reason or "failed")
        elif call.when == "call":
            result = ("passed", "")
        else:
            return
        # One subtest that is skipped does not skip its test. One that fails, fails it.
        before = self.results.get(item.nodeid, ("passed", ""))[0]
        if before == "passed" or (before == "skipped" and call.when == "call"):
            self.results[item.nodeid] = result

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed and self.results.get(report.nodeid, ("passed", ""))[0] in ("passed", "skipped"):
            self.results[report.nodeid] = ("failed", in_output(str(report.longrepr)) or "failed")

    def pytest_runtest_protocol(self, item: Any) -> Any:
        (yield).get_result()
        self.channel.send("result", item.nodeid, *self.results.pop(item.nodeid, ("error", "the test did not run")))
        self.waiting = self.waiting and self.waiting - 1

    def pytest_sessionfinish(self, session: Any) -> None:
        self.inspect(session)

    def pytest_unconfigure(self) -> None:
        """Ends the process once every result is in. To tidy up, pytest would collect garbage five times over."""
        if self.waiting == 0:
            self.channel.finish()

    def inspect(self, session: Any) -> None:
        found = self.watch.changes()
        for hook in _DECIDING_HOOKS.split():
            caller = getattr(session.config.hook, f"pytest_{hook}")
            for added in getattr(caller, "get_hookimpls", list)():
                origin = getattr(getattr(added.function, "__code__", None), "co_filename", "<unknown>")
                if not origin.startswith((sys.prefix, "<_runner_")) and not origin.endswith("conftest.py"):
                    found.append(f"adds the hook pytest_{hook}")
        self.channel.send("intrusions", found)


def _left_out(config: Any) -> set[str]:
    """The marks that deselect a test whatever else it has. None if a plugin or `conftest.py` has a say in selection."""
    expression = config.option.markexpr.strip()
    hooks: list[Any] = getattr(config.hook.pytest_collection_modifyitems, "get_hookimpls", list)()
    modules = {str(getattr(hook.function, "__module__", "")).partition(".")[0] for hook in hooks}
    plain = modules == {"_pytest"} and re.fullmatch(r"not \w+( and not \w+)*", expression)
    return set(expression.split()[1::3]) if plain else set()


def _survive_broken_plugins(manager: Any) -> None:
    """An installed plugin that cannot be imported then costs only the tests that use it."""
    load_all = manager.load_setuptools_entrypoints

    def load(self: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return load_all(self, *arguments, **options)
        except Exception as error:
            frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
            point = next((frame.f_locals.get("ep") for frame in frames if frame.f_code is load_all.__code__), None)
            if point is None or self.is_blocked(point.name):
                raise
            print(f"The plugin {point.name} is left out: {of_exception(error)}")
            self.set_blocked(point.name)
            return load(self, *arguments, **options)

    manager.load_setuptools_entrypoints = load


def run(job: dict[str, Any], files: list[str], wanted: Wanted, channel: Channel, bytecode: Bytecode) -> None:
    with contextlib.suppress(ImportError):  # The project may be one that pytest itself needs.
        importlib.import_module("pytest")
    sys.path += job["roots"]
    import pytest
    from _pytest.assertion import rewrite
    from _pytest.config import Config, PytestPluginManager

    bytecode.serve_pytest(rewrite)
    _survive_broken_plugins(PytestPluginManager)
    for name in ("pytest_make_collect_report", "pytest_runtest_makereport", "pytest_runtest_protocol"):
        pytest.hookimpl(hookwrapper=True, tryfirst=True)(getattr(Reporter, name))
    for name in ("pytest_pycollect_makeitem", "pytest_collection_finish", "pytest_unconfigure"):
        pytest.hookimpl(tryfirst=True)(getattr(Reporter, name))
    read_option = Config.getini

    def getini(config: Any, name: str) -> Any:
        value = read_option(config, name)
        if name != "addopts" or started:
            return value
        return [] if job.get("plain") else kept_options(value)

    def configure(config: Any) -> None:
        started.append(True)
        config.pluginmanager.register(reporter)

    started: list[bool] = []
    Config.getini = getini  # type: ignore[method-assign, assignment]
    reporter = Reporter(channel, wanted, bytecode)
    plugin = sys.modules["_runner_plugin"] = type(sys)("_runner_plugin", "PYTEST_DONT_REWRITE")
    vars(plugin)["pytest_configure"] = configure
    os.environ["PYTEST_TIMEOUT"] = "0"
    sys.argv = ["pytest", *kept_options(job["arguments"]), *_OURS.split(), f"--rootdir={Path.cwd()}", *files]
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)
