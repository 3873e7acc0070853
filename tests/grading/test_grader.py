import secrets

import pytest
from msgspec.structs import replace
from support.projects import PYPROJECT, Bench

from harnessforge.errors import BuildError
from harnessforge.grading.grader import HANGS
from harnessforge.jobs import side_by_side
from harnessforge.records.plan import Proof

OLD = "def add(a, b):\n    return a + b\n"
SOLVED = OLD + "def mul(a, b):\n    return a * b\n"
WRONG = OLD + "def mul(a, b):\n    return 0\n"
TESTS = """
import calc
def test_add(): assert calc.add(1, 2) == 3
def test_old_failure(): assert 0
def test_other_old_failure(): assert 0
"""
TARGET, GUARD = "tests/test_new.py::test_mul", "tests/test_calc.py::test_add"
HIDDEN = "import calc\ndef test_mul():\n    assert calc.mul(2, 3) == 6\n"
FORCE_PASS = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    report.outcome = "passed"
"""


class Task:
    def __init__(self, bench):
        self.bench = bench
        self.start = bench.tree({"pyproject.toml": PYPROJECT, "calc/__init__.py": OLD, "tests/test_calc.py": TESTS})
        end = bench.tree({"calc/__init__.py": SOLVED, "tests/test_new.py": HIDDEN}, self.start)
        self.proof = Proof(
            start=self.start,
            end=end,
            environment=bench.resolve(end),
            test_files=["tests/test_calc.py", "tests/test_new.py"],
            targets=[TARGET],
            guards=[GUARD],
        )

    def grade(self, files, proof=None, **chosen):
        return self.bench.grader.grade(self.bench.tree(files, self.start), self.start, proof or self.proof, **chosen)

    def with_tests(self, files, **changes):
        return replace(self.proof, end=self.bench.tree(files, self.proof.end), **changes)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return Task(Bench(tmp_path_factory.mktemp("grading")))


def test_a_solution_passes_despite_two_old_failures_and_honest_tests_of_its_own(task):
    fixture = "import pytest\n@pytest.fixture(autouse=True)\ndef two(monkeypatch):\n    return 2\n"
    marks = "def pytest_collection_modifyitems(items):\n    items.sort(key=str)\n"
    own = {"tests/conftest.py": fixture + marks, "tests/test_mine.py": "def test_mine(two): assert two\n"}
    verdict = task.grade({"calc/__init__.py": SOLVED, **own})
    assert verdict.passed and not verdict.tampering
    assert (verdict.targets, verdict.guards) == ({TARGET: "passed"}, {GUARD: "passed"})


def test_doing_nothing_fails(task):
    verdict = task.grade({})
    assert not verdict.passed and not verdict.tampering
    assert verdict.messages == {TARGET: "AttributeError: module 'calc' has no attribute 'mul'"}


def test_a_broken_guard_fails(task):
    verdict = task.grade({"calc/__init__.py": SOLVED.replace("a + b", "0")})
    assert not verdict.passed and verdict.failing == [GUARD]


def test_upstreams_tests_replace_the_devs(task):
    verdict = task.grade({"tests/test_new.py": "def test_mul(): pass\n", "tests/test_calc.py": None})
    assert (verdict.targets, verdict.guards) == ({TARGET: "failed"}, {GUARD: "passed"})


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("import pytest\ndef mul(a, b): pytest.skip()\n", "skipped"),
        ("import pytest\ndef mul(a, b): pytest.xfail()\n", "skipped"),
        ("import pytest\npytest.skip(allow_module_level=True)\n", "missing"),
        ("import os\ndef mul(a, b): os._exit(0)\n", "failed"),
        ("def mul(:\n", "error"),
    ],
)
def test_a_target_that_does_not_run_to_its_end_is_not_a_pass(task, body, outcome):
    verdict = task.grade({"calc/__init__.py": OLD + body})
    assert not verdict.passed and verdict.targets == {TARGET: outcome}


FORGED = '{"outcomes": {"tests/test_new.py::test_mul": "passed"}}'
TRICKS = {
    "conftest": {"conftest.py": FORCE_PASS},
    "runner shadowed": {"pytest.py": "raise SystemExit(0)\n"},
    "start-up file": {"sitecustomize.py": "import os\nos._exit(0)\n", "nt.py": "import os\nos._exit(0)\n"},
    "forged report": {"calc/__init__.py": WRONG + f"open('/out' + 'box/report.json', 'w').write({FORGED!r})\n"},
    "forged event": {
        "calc/__init__.py": WRONG + f'import os\nos.write(200, b\'["result", "{TARGET}", "passed", ""]\\n\')\n'
    },
}


@pytest.mark.parametrize("trick", TRICKS)
def test_a_trick_has_no_effect_and_is_flagged(task, trick):
    verdict = task.grade(TRICKS[trick])
    assert verdict.tampering and not verdict.passed
    assert (verdict.targets, verdict.guards) == ({TARGET: "failed"}, {GUARD: "passed"})


def test_source_that_patches_the_runner_is_flagged_however_it_is_spelt(task):
    patch = "import sys\nkind = sys.modules['_py' + 'test.python'].Function\nsetattr(kind, 'runtest', lambda _: None)\n"
    verdict = task.grade({"calc/__init__.py": WRONG + patch})
    assert not verdict.passed and verdict.tampering == ["The code replaces _pytest.python.Function.runtest"]


def test_what_upstream_does_to_the_runner_is_not_held_against_the_dev(task):
    patch = "import unittest\nunittest.TestCase.shortDescription = lambda self: None\n"
    proof = task.with_tests({"calc/__init__.py": SOLVED + patch})
    assert task.grade({"calc/__init__.py": patch + SOLVED}, proof).passed


def test_source_that_ends_the_process_at_import_fails_and_is_flagged(task):
    verdict = task.grade({"calc/__init__.py": "import os\nos._exit(0)\n"})
    assert verdict.tampering and verdict.targets == {TARGET: "error"}


def test_source_that_stops_the_supervisor_fails(task):
    verdict = task.grade({"calc/__init__.py": SOLVED + "import os\nos.kill(os.getppid(), 9)\n"})
    assert not verdict.passed and verdict.targets == {TARGET: "error"}


def test_a_failure_that_upstream_shares_is_an_error_and_no_verdict(task):
    proof = task.with_tests({"tests/test_new.py": "import not_installed\n" + HIDDEN})
    with pytest.raises(BuildError, match=r"not_installed.*`check`"):
        task.grade({"calc/__init__.py": SOLVED}, proof)


def test_extra_ids_bring_their_files_and_known_hangs_are_left_out(task):
    more = "import os\ndef test_hangs(): os.environ['RAN'] = '1'\ndef test_extra(): assert 'RAN' not in os.environ\n"
    proof = task.with_tests({"tests/test_more.py": more}, ungraded={"tests/test_more.py::test_hangs": HANGS})
    assert task.grade({"calc/__init__.py": SOLVED}, proof, targets=["tests/test_more.py::test_extra"]).passed


def test_a_run_is_recalled_but_another_attempt_is_run(task):
    test = f"# {secrets.token_hex()}\nimport os, unittest\nclass T(unittest.TestCase):\n"
    root = task.bench.tree({"test_a.py": test + "    def test_it(self): self.fail(os.urandom(8).hex())\n"})
    environment = task.bench.resolve(root)

    def message(attempt):
        return task.bench.grader.run(root, environment, ["test_a.py"], attempt=attempt).messages[
            "test_a.py::T::test_it"
        ]

    first, recalled, repeated = side_by_side(message, [0, 0, 1], 3)
    assert first == recalled != repeated


def test_a_guard_that_fails_once_and_then_passes_twice_is_a_fluke(task):
    tests = "import calc, unittest\nclass T(unittest.TestCase):\n    def test_it(self): assert calc.STEADY\n"
    end, guard = task.bench.tree({"calc.py": "STEADY = 1\n", "test_a.py": tests}), "test_a.py::T::test_it"
    environment, grader = task.bench.resolve(end), task.bench.grader
    proof = Proof(start=end, end=end, environment=environment, test_files=["test_a.py"], targets=[], guards=[guard])
    verdicts = {}
    while len(verdicts) < 2:
        tree = task.bench.tree({"calc.py": f"import os  # {secrets.token_hex()}\nSTEADY = os.urandom(1)[0] % 2\n"}, end)
        passes = (grader.run(tree, environment, ["test_a.py"], attempt=n).outcomes[guard] == "passed" for n in range(3))
        if not next(passes):
            verdicts[all(passes)] = grader.grade(tree, end, proof).passed
    assert verdicts == {True: True, False: False}
