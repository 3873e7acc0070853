"""Environments that take long to build: other interpreters, and packages with no wheel."""

from datetime import UTC, datetime

import pytest
from support.projects import PYPROJECT, Bench

from harnessforge.ecosystems.python import interpreters

pytestmark = pytest.mark.heavy

TESTS = """
    import subprocess, sys, unittest

    class T(unittest.TestCase):
        def test_fails(self):
            with self.subTest(1): self.assertEqual(1, 2)

        def test_passes(self):
            subprocess.run([sys.executable, "-c", "import calc, sqlite3, ssl"], env={}, cwd="/", check=True)
"""
EXPECTED = {"tests/test_a.py::T::test_passes": "passed", "tests/test_a.py::T::test_fails": "failed"}
HERE = [version for version in interpreters.installed() if int(version[2:]) >= interpreters.OLDEST]


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.mark.parametrize("version", sorted(HERE))
def test_the_runners_work_on_each_python_here(bench, version):
    assert bench.run({"tests/test_a.py": TESTS}, toolchain=version, runner="unittest").outcomes == EXPECTED
    passed = bench.run({"tests/test_a.py": TESTS}, toolchain=version).outcomes["tests/test_a.py::T::test_passes"]
    assert passed == "passed"


def test_an_old_commit_runs_on_a_python_that_came_long_after_it(bench):
    files = {"pyproject.toml": PYPROJECT, "tests/test_a.py": "def test_it(): assert 1 + 1 == 2\n"}
    run = bench.run(files, as_of=datetime(2019, 1, 1, tzinfo=UTC), toolchain=max(HERE, key=lambda one: int(one[2:])))
    assert run.outcomes == {"tests/test_a.py::test_it": "passed"}


def test_a_package_with_no_wheel_is_built_and_a_compiled_one_loads(bench):
    files = {"requirements.txt": "docopt==0.6.2\nmsgpack\n", "tests/test_a.py": "import docopt, msgpack._cmsgpack\n"}
    files["tests/test_a.py"] += "def test_it(): pass\n"
    assert bench.run(files).outcomes == {"tests/test_a.py::test_it": "passed"}
