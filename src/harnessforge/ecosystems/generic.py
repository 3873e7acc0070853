"""Any other language: the plan says how to set the project up, how to test it, and where the JUnit report goes.

No code is parsed. Roles follow the usual names of folders and files, and the whole suite always runs.
"""

import re
import time
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from harnessforge.ecosystems import junit
from harnessforge.ecosystems.compiled import signs
from harnessforge.ecosystems.protocol import Ecosystem, Role, Standalone, Symbol, TestRun, Use
from harnessforge.ecosystems.trees import Tree
from harnessforge.errors import InputError
from harnessforge.records.steps import TestStatus
from harnessforge.records.store import Store
from harnessforge.sandbox.protocol import Runtime, Sandbox
from harnessforge.settings.environment import EnvironmentSpec

_CODE = re.compile(
    r".*\.(c|cc|cpp|cxx|h|hpp|cs|fs|java|kt|scala|groovy|clj|rb|php|pl|pm|lua|exs?|erl|hs|ml|swift|dart|zig|jl|R|sh"
    r"|py|go|rs|[cm]?[jt]sx?)"
)
_TEST = re.compile(
    r"(.*/)?([Tt]ests?|specs?|__tests__|testdata|fixtures|[\w.]+\.Tests)/.*|t/.*"
    r"|(.*/)?(test[_-][^/]*|[^/]*([_.-](test|spec)|[a-z]Test)s?\.\w+|run[_-]?tests?(\.\w+)?)"
)
_CONFIG = re.compile(
    r"(.*/)?(Makefile|CMakeLists\.txt|meson\.build|pom\.xml|build\.(xml|sbt|zig)|[\w.]+\.gradle(\.kts)?|gradlew|mvnw"
    r"|Gemfile|Rakefile|mix\.exs|[\w.-]+\.(lock|gemspec|cmake|csproj|sln|cabal))|[^/]+\.(json|toml|ya?ml|xml|ini|cfg|dist)"
)
_DOCS = re.compile(r"docs?/.*|.*\.(md|rst|adoc)|(README|CHANGE|NEWS|HISTORY)[^/]*")
_OTHER = re.compile(r"(\.|examples?/|bench(marks?)?/|scripts/|ci/).*")
_SIGNS = (signs.Sign("writes a test report", ".*", r"<test(?:case|suites?)\b"),)


class Generic(Ecosystem):
    language = "generic"
    artifacts = frozenset({"target", "build", "_build", ".gradle", "node_modules", "__pycache__"})
    lock_files = ("*.lock",)
    revision = "1"

    def recognises(self, store: Store, tree: str) -> bool:
        """Never: a plan must ask for it."""
        return False

    def role(self, path: str) -> Role:
        roles: dict[Role, re.Pattern[str]] = {"other": _OTHER, "test": _TEST, "config": _CONFIG, "docs": _DOCS}
        return next((role for role, pattern in roles.items() if pattern.fullmatch(path)), "source")

    def is_code(self, path: str) -> bool:
        return bool(_CODE.fullmatch(path))

    def test_files(self, store: Store, tree: str) -> list[str]:
        return [*(path for path in Tree(store, tree).files if self.role(path) == "test"), junit.SUITE]

    def tests_affected(self, store: Store, tree: str, changed: Sequence[str]) -> list[str]:
        return self.test_files(store, tree)

    def resolve(self, store: Store, tree: str, as_of: datetime, given: EnvironmentSpec) -> EnvironmentSpec:
        if not (given.test_cmd and given.report):
            raise InputError(
                "A plan whose language is generic needs environment.test_cmd, and environment.report: the JUnit file "
                "that the command writes. See docs/other-languages.md."
            )
        # The setup command gets the build's own files, from which it can fetch dependencies, and no code.
        root = Tree(store, tree)
        texts = {path: root.text(path) for path in root.files if given.setup and self.role(path) == "config"}
        return replace(given, as_of=given.as_of or as_of, manifests=texts | given.manifests)

    def runtime(self, environment: EnvironmentSpec) -> Runtime:
        from harnessforge.ecosystems.recipes import ENV, Layer, Recipe, setup_steps, variables_of

        layers = [Layer(ENV, "the plan's environment", setup_steps(environment), environment.manifests)]
        variables = variables_of(environment, {"PATH": f"{ENV}/bin"})
        return Recipe(self.language, layers if environment.setup else [], variables, image="buildpack-deps:stable")

    def test_command(self, environment: EnvironmentSpec, files: Sequence[str] = ()) -> str:
        command = (environment.test_cmd or "").removeprefix(f"{environment.prepare} && ")
        return f"{environment.prepare} && {command}" if environment.prepare else command

    def run_tests(
        self,
        sandbox: Sandbox,
        environment: EnvironmentSpec,
        files: Sequence[str],
        timeout: float,
        skip: Sequence[str] = (),
    ) -> TestRun:
        started = time.monotonic()
        run = junit.prepare(sandbox, environment, files, timeout) or junit.run_command(
            sandbox, environment, files, timeout
        )
        # With no report, the likeliest cause is that the tests do not compile, as at the start of most milestones.
        return replace(run, broken=False, seconds=time.monotonic() - started)

    def standalone(
        self,
        environment: EnvironmentSpec,
        files: Sequence[str],
        timeout: float = 900,
        skip: Sequence[str] = (),
        honest: Sequence[str] = (),
    ) -> Standalone:
        raise junit.not_exportable()

    def count_tests(self, text: str) -> int:
        return 0

    def tampering(self, store: Store, start: str, tree: str, end: str) -> list[str]:
        def code(path: str, text: str) -> str:
            return text if self.is_code(path) and self.role(path) == "source" else ""

        return signs.find(Tree(store, start), Tree(store, tree), Tree(store, end), _SIGNS, code)

    def symbols(self, path: str, text: str) -> list[Symbol]:
        return []

    def uses(self, path: str, text: str) -> list[Use]:
        return []

    def import_path(self, path: str) -> str:
        return path.rpartition(".")[0]

    def locate_test(self, test: str) -> tuple[str, str]:
        path, _, name = test.partition("::")
        return path, name.partition("[")[0].replace("::", ".")

    def runs_tests(self, command: str) -> bool:
        tools = (
            r"(?:\S*/)?(?:(?:mvnw?|gradlew?|dotnet|mix|sbt|swift|rake|meson)\s(?:[^;&|\n]*\s)?test|ctest|rspec|phpunit)"
        )
        return bool(re.search(rf"(?:^|[;&|(\n])\s*{tools}(?![\w./-])", command))

    def test_counts(self, output: str) -> TestStatus | None:
        return None

    def failure_lines(self, output: str) -> list[str]:
        return []
