import json

import pytest
from support.compiled import Project

RANGES = {"vitest": "^3.0.0", "jest": "^29.0.0"}


class NodeProject(Project):
    @staticmethod
    def manifest(runner, **more):
        usual = {"name": "calc", "scripts": {"test": runner}, "devDependencies": {runner: RANGES[runner]}}
        return json.dumps(usual | more)


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    return NodeProject(tmp_path_factory.mktemp("node"), "node")
