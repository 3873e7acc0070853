"""All that the stages know of a language."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import ClassVar, Literal, NamedTuple

from msgspec import Struct

from harnessforge.records.steps import TestStatus
from harnessforge.records.store import Store
from harnessforge.records.verdict import Outcome
from harnessforge.sandbox.protocol import Runtime, Sandbox
from harnessforge.settings.environment import EnvironmentSpec

Role = Literal["source", "test", "config", "docs", "other"]
"""`source`: the Dev's work, package data included. `test`: tests, their helpers and their data. `config`: manifests,
lock files and runner configuration."""


SymbolKind = Literal["class", "function", "variable", "import"]


class TestRun(Struct, kw_only=True):
    """One run of a project's tests, from the runner's machine-readable report. An id starts with its file's path."""

    __test__ = False

    outcomes: dict[str, Outcome] = {}
    messages: dict[str, str] = {}
    """A short reason for each test that did not pass. Never test source."""
    unloadable: dict[str, str] = {}
    """Test files that could not be imported or compiled, with the reason. If the runner crashed, all of them."""
    log: str = ""
    seconds: float = 0
    timed_out: bool = False
    broken: bool = False
    """The runner left no report that can be trusted."""
    intrusions: list[str] = []
    """What the code under test did to the runner itself. Some projects do that honestly: compare with upstream."""


class Symbol(NamedTuple):
    """A definition in a source file."""

    name: str
    """Qualified within its module, such as `Cache.get`."""
    kind: SymbolKind
    signature: str
    """The declaration as a caller needs it, with no body."""
    parameters: tuple[str, ...]
    first_line: int
    last_line: int
    public: bool
    doc: str = ""


class Use(NamedTuple):
    """Something that code relies on: a name, an import path, or a literal text."""

    text: str
    kind: Literal["name", "attribute", "keyword", "import", "string", "comment"]
    line: int


class Standalone(NamedTuple):
    """Grading for an exported task, in the environment's own image and without HarnessForge."""

    files: dict[str, bytes]
    """To be put in a folder, which the variable `HF_RUNNER` names."""
    command: str
    """Run at `/workspace`, it leaves `/outbox/passed.json`: the list of test ids with an explicit pass."""
    only_source: str
    """A command that reads paths, each ended by NUL, and writes those whose role is `source` in the same form."""


class Ecosystem(ABC):
    language: ClassVar[str]
    artifacts: ClassVar[frozenset[str]]
    """Names of folders that tools generate. Snapshots leave them out."""
    lock_files: ClassVar[tuple[str, ...]]
    """Glob patterns of files that pin dependencies."""

    @property
    @abstractmethod
    def revision(self) -> str:
        """Changes whenever the same tests could be run or read differently, so that cached results are not reused."""

    @abstractmethod
    def recognises(self, store: Store, tree: str) -> bool:
        """Whether the tree is a project of this language."""

    @abstractmethod
    def role(self, path: str) -> Role: ...

    @abstractmethod
    def is_code(self, path: str) -> bool:
        """Whether the file is written in this language, and so counts in lines."""

    @abstractmethod
    def test_files(self, store: Store, tree: str) -> list[str]:
        """The files that the runner takes tests from."""

    @abstractmethod
    def tests_affected(self, store: Store, tree: str, changed: Sequence[str]) -> list[str]:
        """The test files of `tree` that are among the changed paths, or use a changed helper or data file."""

    @abstractmethod
    def resolve(self, store: Store, tree: str, as_of: datetime, given: EnvironmentSpec) -> EnvironmentSpec:
        """Pins the environment that `tree` had at `as_of`. What `given` sets wins. Raises `BuildError`."""

    @abstractmethod
    def runtime(self, environment: EnvironmentSpec) -> Runtime: ...

    @abstractmethod
    def test_command(self, environment: EnvironmentSpec, files: Sequence[str] = ()) -> str:
        """The command with which a person runs these test files, or all of them."""

    @abstractmethod
    def run_tests(
        self,
        sandbox: Sandbox,
        environment: EnvironmentSpec,
        files: Sequence[str],
        timeout: float,
        skip: Sequence[str] = (),
    ) -> TestRun:
        """Runs test files in a fresh sandbox. One test that hangs or crashes costs no other test its result.

        The tests in `skip` are known to hang, and need not be run.
        """

    @abstractmethod
    def standalone(
        self,
        environment: EnvironmentSpec,
        files: Sequence[str],
        timeout: float = 900,
        skip: Sequence[str] = (),
        honest: Sequence[str] = (),
    ) -> Standalone:
        """What `run_tests` does, as files and a command. No test passes after an intrusion that is not in `honest`."""

    @abstractmethod
    def count_tests(self, text: str) -> int:
        """How many tests a test file defines, without running it. For screening only."""

    @abstractmethod
    def tampering(self, store: Store, start: str, tree: str, end: str) -> list[str]:
        """The changes from `start` to `tree` that try to bend the verdict. An honest test or fixture is not one."""

    @abstractmethod
    def symbols(self, path: str, text: str) -> list[Symbol]: ...

    @abstractmethod
    def uses(self, path: str, text: str) -> list[Use]: ...

    @abstractmethod
    def import_path(self, path: str) -> str:
        """How other code names the module in a source file."""

    @abstractmethod
    def locate_test(self, test: str) -> tuple[str, str]:
        """The file of a test id, and the name of the symbol that defines the test."""

    @abstractmethod
    def runs_tests(self, command: str) -> bool:
        """Whether a shell command starts one of this language's test runners."""

    @abstractmethod
    def test_counts(self, output: str) -> TestStatus | None:
        """The counts in a runner's output for people. For the Mentor only, never for a verdict."""

    @abstractmethod
    def failure_lines(self, output: str) -> list[str]:
        """The lines of a runner's or a script's output that say what failed."""

    def picks_tests(self, environment: EnvironmentSpec) -> bool:
        """Whether `run_tests` also takes `file::name` for a file. It then loads the file, and runs the named tests."""
        return False

    def tested(self, environment: EnvironmentSpec, files: Sequence[str]) -> list[str]:
        """Those of the test files that the environment runs. Of a monorepo it may run one package only."""
        return list(files)

    def runner_settings(self, store: Store, tree: str, environment: EnvironmentSpec, files: Sequence[str]) -> list[str]:
        """What these test files run under without naming it, an entry for each value. A task states the changes."""
        return []

    def combine(self, store: Store, source: str, rest: str) -> str:
        """A tree with the source of `source`, and the tests, configuration and docs of `rest`."""
        return store.take(rest, source, lambda path: self.role(path) == "source")

    def holds(self, path: str, role: Role) -> bool:
        """Whether a file may have lines of this role. In some languages, tests stand inside source files."""
        return self.role(path) == role

    def part(self, path: str, text: str, role: Role) -> str:
        """The lines of a file that have this role."""
        return text if self.holds(path, role) else ""

    def compiled_with(self, path: str, other: str) -> bool:
        """Whether a name that is missing anywhere in the test code of `other` stops all tests of `path`."""
        return False

    def sees_private(self, test_file: str, source_file: str) -> bool:
        """Whether a test can use the definitions of a source file that are not public."""
        return True

    def fit_start(self, store: Store, start: str, end: str) -> str:
        """`start`, with what it needs in order to build in the environment of `end`."""
        return start

    def hidden_files(self, store: Store, end: str) -> dict[str, bytes]:
        """More files for the folder of `standalone`: the tests of `end` that an agent's source would overwrite."""
        return {}

    def spelled(self, path: str) -> str:
        """An import path and a symbol's name, joined by a dot, as the language writes them."""
        return path
