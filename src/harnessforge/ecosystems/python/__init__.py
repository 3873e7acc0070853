"""Python: pytest, unittest and Django's runner, in environments that uv resolves by date.

Modules that are slow to import are imported where they are used, since most commands need only the roles of files.
"""

import re
from collections.abc import Sequence
from datetime import datetime

from harnessforge.ecosystems.protocol import Ecosystem, Role, Standalone, Symbol, TestRun, Use
from harnessforge.ecosystems.python import commands, console, discovery, roles, running, syntax, tampering
from harnessforge.ecosystems.trees import Tree
from harnessforge.records.steps import TestStatus
from harnessforge.records.store import Store
from harnessforge.sandbox.protocol import Runtime, Sandbox
from harnessforge.settings.environment import EnvironmentSpec


class Python(Ecosystem):
    language = "python"
    artifacts = frozenset(
        {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".venv", ".eggs"}
    )
    lock_files = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock*.toml", "requirements*.lock")

    @property
    def revision(self) -> str:
        return running.revision()

    def recognises(self, store: Store, tree: str) -> bool:
        return any(path.endswith(".py") and roles.role(path) == "source" for path in Tree(store, tree).files)

    def role(self, path: str) -> Role:
        return roles.role(path)

    def is_code(self, path: str) -> bool:
        return path.endswith((".py", ".pyi", ".pyx"))

    def test_files(self, store: Store, tree: str) -> list[str]:
        return discovery.test_files(Tree(store, tree))

    def tests_affected(self, store: Store, tree: str, changed: Sequence[str]) -> list[str]:
        return discovery.tests_affected(Tree(store, tree), changed)

    def resolve(self, store: Store, tree: str, as_of: datetime, given: EnvironmentSpec) -> EnvironmentSpec:
        from harnessforge.ecosystems.python.resolving import resolve

        return resolve(Tree(store, tree), as_of, given)

    def runtime(self, environment: EnvironmentSpec) -> Runtime:
        from harnessforge.ecosystems.python.runtime import PythonRuntime

        return PythonRuntime(environment)

    def test_command(self, environment: EnvironmentSpec, files: Sequence[str] = ()) -> str:
        return commands.test_command(environment, files)

    def run_tests(
        self,
        sandbox: Sandbox,
        environment: EnvironmentSpec,
        files: Sequence[str],
        timeout: float,
        skip: Sequence[str] = (),
    ) -> TestRun:
        return running.run_tests(sandbox, environment, files, timeout, skip)

    def picks_tests(self, environment: EnvironmentSpec) -> bool:
        return not environment.report

    def standalone(
        self,
        environment: EnvironmentSpec,
        files: Sequence[str],
        timeout: float = 900,
        skip: Sequence[str] = (),
        honest: Sequence[str] = (),
    ) -> Standalone:
        return running.standalone(environment, files, timeout, skip, honest)

    def count_tests(self, text: str) -> int:
        return len(re.findall(r"^[ \t]*(?:async )?def test", text, re.MULTILINE))

    def tampering(self, store: Store, start: str, tree: str, end: str) -> list[str]:
        return tampering.find(Tree(store, start), Tree(store, tree), Tree(store, end))

    def symbols(self, path: str, text: str) -> list[Symbol]:
        return syntax.symbols(text) if self.is_code(path) else []

    def uses(self, path: str, text: str) -> list[Use]:
        return syntax.uses(path, text) if self.is_code(path) else []

    def import_path(self, path: str) -> str:
        return roles.import_path(path)

    def locate_test(self, test: str) -> tuple[str, str]:
        path, _, name = test.partition("::")
        return path, name.partition("[")[0].replace("::()", "").replace("::", ".")

    def runs_tests(self, command: str) -> bool:
        return console.runs_tests(command)

    def test_counts(self, output: str) -> TestStatus | None:
        return console.test_counts(output)

    def failure_lines(self, output: str) -> list[str]:
        return console.failure_lines(output)
