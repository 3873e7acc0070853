"""Go: modules, with tests and subtests from the report of `go test -json`.

Modules that are slow to import are imported where they are used.
"""

import re
from collections.abc import Sequence
from datetime import datetime

from harnessforge.ecosystems.compiled.base import Compiled
from harnessforge.ecosystems.go import modules, roles, tampering
from harnessforge.ecosystems.protocol import Role, Symbol, Use
from harnessforge.ecosystems.trees import Tree
from harnessforge.records.steps import TestStatus
from harnessforge.records.store import Store
from harnessforge.sandbox.protocol import Runtime
from harnessforge.settings.environment import EnvironmentSpec

_PACKAGE = r"(?m)^(ok  |FAIL)\t\S+[\t ](?:\d|\(cached\)|\[(build|setup) failed\])"
_FAILURE = r"(?m)^[ \t]*(--- FAIL: \S+)|^(panic: .*?)(?: \[recovered.*)?$|^[ \t]*\S+\.go:\d+(?::\d+)?: (.+)"


class Go(Compiled):
    language = "go"
    artifacts = frozenset()
    lock_files = ("go.sum", "go.mod")
    runner = "go test"
    any_runner = r"go\s+test|gotestsum"
    caches = ("GOCACHE",)
    selectors = re.compile(r"\0(?:-(?:run|count|timeout)(?:=|\0)[^\0]*|-v|-json|\.(?:/[^\0]*)?)(?=\0|$)")

    def recognises(self, store: Store, tree: str) -> bool:
        return any(store.entry(tree, name) for name in ("go.mod", "go.work"))

    def role(self, path: str) -> Role:
        return roles.role(path)

    def is_code(self, path: str) -> bool:
        return path.endswith(".go")

    def compiled_with(self, path: str, other: str) -> bool:
        return other.endswith("_test.go") and roles.package_of(path) == roles.package_of(other)

    def sees_private(self, test_file: str, source_file: str) -> bool:
        return roles.package_of(test_file) == roles.package_of(source_file)

    def fit_start(self, store: Store, start: str, end: str) -> str:
        return store.edit(start, modules.with_dependencies_of(Tree(store, start), Tree(store, end)))

    def test_files(self, store: Store, tree: str) -> list[str]:
        return modules.test_files(Tree(store, tree))

    def tests_affected(self, store: Store, tree: str, changed: Sequence[str]) -> list[str]:
        return modules.tests_affected(Tree(store, tree), changed)

    def resolve(self, store: Store, tree: str, as_of: datetime, given: EnvironmentSpec) -> EnvironmentSpec:
        from harnessforge.ecosystems.go.environment import resolve

        return resolve(Tree(store, tree), as_of, given)

    def runtime(self, environment: EnvironmentSpec) -> Runtime:
        from harnessforge.ecosystems.go.environment import runtime

        return runtime(environment)

    def selection(self, files: Sequence[str]) -> list[str]:
        return sorted({f"./{roles.package_of(path)}".rstrip("/") for path in files}) or ["./..."]

    def count_tests(self, text: str) -> int:
        return len(re.findall(r"(?m)^func (?:Test(?!Main\()|Fuzz|Example)", text))

    def tampering(self, store: Store, start: str, tree: str, end: str) -> list[str]:
        return tampering.find(Tree(store, start), Tree(store, tree), Tree(store, end))

    def symbols(self, path: str, text: str) -> list[Symbol]:
        from harnessforge.ecosystems.go.syntax import symbols

        return symbols(text) if self.is_code(path) else []

    def uses(self, path: str, text: str) -> list[Use]:
        from harnessforge.ecosystems.go.syntax import uses

        return uses(path, text) if self.is_code(path) else []

    def import_path(self, path: str) -> str:
        return roles.package_of(path)

    def spelled(self, path: str) -> str:
        return path.removeprefix(".")

    def locate_test(self, test: str) -> tuple[str, str]:
        path, _, name = test.partition("::")
        return path, name.partition("[")[0]

    def test_counts(self, output: str) -> TestStatus | None:
        """Without `-v`, a package that passes counts as one test."""
        packages = re.findall(_PACKAGE, output)
        if not packages:
            return None
        passed, failed = (len(re.findall(rf"(?m)^[ \t]*--- {word}: ", output)) for word in ("PASS", "FAIL"))
        good = sum(result == "ok  " for result, _ in packages)
        return TestStatus(passed=passed or good, failed=max(failed, len(packages) - good))

    def failure_lines(self, output: str) -> list[str]:
        return list(dict.fromkeys("".join(parts) for parts in re.findall(_FAILURE, output)))
