"""Small Python projects, run in real environments and real sandboxes."""

from datetime import UTC, datetime
from textwrap import dedent

from harnessforge.ecosystems import ecosystem_for
from harnessforge.grading import Grader
from harnessforge.records.store import EMPTY_TREE, Store
from harnessforge.sandbox import Sandboxes
from harnessforge.sandbox.protocol import Snapshot
from harnessforge.settings import Settings
from harnessforge.settings.environment import EnvironmentSpec
from support.repos import tree

DATE = datetime(2025, 3, 1, tzinfo=UTC)
PYTHON = ecosystem_for("python")
PYPROJECT = '[project]\nname = "calc"\nversion = "1.2"\n[tool.pytest.ini_options]\n'


class Bench:
    def __init__(self, folder):
        self.store = Store(folder / "bench.git", create=True)
        self.sandboxes = Sandboxes(Settings().sandbox)
        self.grader = Grader(self.store, PYTHON, self.sandboxes, Settings().grading)

    def tree(self, files, base=EMPTY_TREE):
        texts = {path: dedent(text) if isinstance(text, str) else text for path, text in files.items()}
        return tree(self.store, texts, base)

    def resolve(self, root, date=DATE, **given):
        return PYTHON.resolve(self.store, root, date, EnvironmentSpec(**given))

    def run(self, files, timeout=None, **given):
        """Runs all tests of a project called `calc` that has these files."""
        root = self.tree({"pyproject.toml": PYPROJECT, "calc/__init__.py": "", **files})
        tests = PYTHON.test_files(self.store, root)
        return self.grader.run(root, self.resolve(root, **given), tests, timeout=timeout, fresh=True)

    def open(self, root, environment):
        """A sandbox as a Dev gets it."""
        runtime = PYTHON.runtime(environment)
        return self.sandboxes.open(self.store, runtime, Snapshot(root), artifacts=PYTHON.artifacts, git_base=root)
