import json
from datetime import UTC, datetime

import pytest
from support.projects import Bench

from harnessforge.ecosystems import ecosystem_for
from harnessforge.grading import Grader
from harnessforge.sandbox.protocol import Snapshot
from harnessforge.settings import Settings
from harnessforge.settings.environment import EnvironmentSpec

NODE = ecosystem_for("node")
DATE = datetime(2025, 3, 1, tzinfo=UTC)
RANGES = {"vitest": "^3.0.0", "jest": "^29.0.0"}


class NodeBench(Bench):
    def __init__(self, folder):
        super().__init__(folder)
        self.grader = Grader(self.store, NODE, self.sandboxes, Settings().grading)

    @staticmethod
    def manifest(runner, **more):
        usual = {"name": "calc", "scripts": {"test": runner}, "devDependencies": {runner: RANGES[runner]}}
        return json.dumps(usual | more)

    def resolve(self, root, date=DATE, **given):
        return NODE.resolve(self.store, root, date, EnvironmentSpec(**given))

    def run(self, files, skip=(), **given):
        root = self.tree(files)
        return self.grader.run(root, self.resolve(root, **given), NODE.test_files(self.store, root), skip=skip)

    def open(self, root, environment):
        runtime = NODE.runtime(environment)
        return self.sandboxes.open(self.store, runtime, Snapshot(root), artifacts=NODE.artifacts, git_base=root)


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    return NodeBench(tmp_path_factory.mktemp("node"))
