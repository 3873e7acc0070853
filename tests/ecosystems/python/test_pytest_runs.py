import json

import pytest
from support.projects import PYPROJECT, PYTHON

KINDS = """
    import unittest
    import pytest

    @pytest.mark.parametrize("text", ["a b", "a c", "x - PASSED", "y" * 250, "a::b", "数据"])
    def test_t(text):
        print("\\x1b[32mPASSED\\x1b[0m")
        assert text != "a c"

    @pytest.mark.parametrize("example", ["calc/core.py:10-14"])
    def test_docstring(example): pass

    @pytest.mark.skip
    def test_skipped(): pass

    @pytest.mark.xfail
    def test_xfailed(): assert 0

    @pytest.mark.xfail(strict=True)
    def test_strictly_xfailed(): pass

    @pytest.fixture
    def breaks_after():
        yield
        raise OSError("in teardown")

    def test_teardown(breaks_after): pass

    def test_quotes_itself():
        secret_expectation = 41 + 1
        raise ValueError(open(__file__).read().split("def test_quotes_itself():")[1])

    def test_compares():
        def compute_the_answer(): return 41
        assert compute_the_answer() == 42

    class Old(unittest.TestCase):
        def test_passes(self): pass
        def test_fails(self): self.assertEqual(1, 2)
        def test_subtests(self):
            for number in (1, 2, 3):
                with self.subTest(number): self.assertNotEqual(number, 2)
"""
PASSES = "def test_it(): pass\n"


@pytest.fixture(scope="module")
def kinds(bench):
    addopts = 'addopts = "-x --cov calc --cov-fail-under=100 -n auto --maxfail 1 --strict-markers tests"\n'
    run = bench.run({"tests/test_kinds.py": KINDS, "pyproject.toml": PYPROJECT + addopts})
    assert not run.unloadable and not run.intrusions, run.log
    return run


def short(results):
    return {test.partition("::")[2]: value for test, value in results.items()}


def test_odd_ids_stay_distinct_and_addopts_cannot_stop_the_run(kinds):
    outcomes = {name: outcome for name, outcome in short(kinds.outcomes).items() if name.startswith("test_t[")}
    assert outcomes.pop("test_t[a c]") == "failed"
    assert set(outcomes.values()) == {"passed"} and len(outcomes) == 5
    assert {"test_t[a b]", "test_t[x - PASSED]", f"test_t[{'y' * 250}]"} < set(outcomes)
    assert PYTHON.locate_test("tests/test_kinds.py::Old::test_t[a::b]") == ("tests/test_kinds.py", "Old.test_t")


def test_only_a_clean_pass_is_a_pass(kinds):
    expected = {
        "test_skipped": "skipped",
        "test_docstring[calc/core.py:10-14]": "skipped",
        "test_xfailed": "skipped",
        "test_strictly_xfailed": "failed",
        "test_teardown": "error",
        "Old::test_passes": "passed",
        "Old::test_fails": "failed",
        "Old::test_subtests": "failed",
    }
    assert {name: short(kinds.outcomes)[name] for name in expected} == expected


def test_messages_give_values_and_never_test_source(kinds):
    messages = short(kinds.messages)
    assert messages["test_compares"] == "AssertionError: assert 41 == 42"
    assert messages["test_quotes_itself"] == "ValueError"


def test_a_hang_or_a_crash_costs_one_test(bench):
    tests = """
        import os, signal, time
        def test_before(): pass
        def test_hangs():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            time.sleep(600)
        def test_exits(): os._exit(0)
        def test_after(): pass
    """
    run = bench.run({"tests/test_a.py": tests, "tests/test_b.py": "import os\nos._exit(0)\n"}, test_timeout=2)
    assert short(run.outcomes) == {
        "test_before": "passed",
        "test_hangs": "timeout",
        "test_exits": "failed",
        "test_after": "passed",
    }
    assert run.unloadable == {"tests/test_b.py": "importing it ended the test process"}


def test_a_module_or_conftest_that_cannot_be_imported_costs_only_its_own_tests(bench):
    run = bench.run(
        {
            "tests/test_fine.py": PASSES,
            "tests/test_new.py": "from calc import missing\n" + PASSES,
            "tests/deep/conftest.py": "import calc.gone\n",
            "tests/deep/test_deep.py": PASSES,
        }
    )
    assert run.outcomes == {"tests/test_fine.py::test_it": "passed"}
    assert run.unloadable["tests/test_new.py"].startswith("ImportError: cannot import name 'missing'")
    assert run.unloadable["tests/deep/test_deep.py"] == "ModuleNotFoundError: No module named 'calc.gone'"


def test_a_plugin_that_cannot_be_imported_is_left_out_with_its_options(bench):
    pyproject = PYPROJECT + 'addopts = "--its-option"\n[project.entry-points.pytest11]\nbroken = "calc.gone"\n'
    run = bench.run({"tests/test_a.py": PASSES, "pyproject.toml": pyproject})
    assert run.outcomes == {"tests/test_a.py::test_it": "passed"}


def test_a_run_that_is_out_of_time_says_so(bench):
    run = bench.run({"tests/test_a.py": "import time\ndef test_slow(): time.sleep(600)\n"}, timeout=1)
    assert run.timed_out and not run.outcomes


def test_any_command_that_writes_junit_can_be_the_runner(bench):
    files = {"tests/test_a.py": PASSES + "class TestB:\n    def test_no(self): assert 0\n", "out.xml": "<stale"}
    run = bench.run(files, test_cmd="true && pytest --junitxml=out.xml", report="out.xml")
    assert run.outcomes == {"tests/test_a.py::test_it": "passed", "tests/test_a.py::TestB::test_no": "failed"}
    assert bench.run(files, test_cmd="true", report="out.xml").broken


def test_the_prepare_step_runs_before_the_tests(bench):
    run = bench.run({"tests/test_a.py": "import calc.built\n" + PASSES}, prepare="touch calc/built.py")
    assert run.outcomes == {"tests/test_a.py::test_it": "passed"}


def test_the_standalone_runner_lists_passes_and_picks_source(bench):
    files = {"pyproject.toml": PYPROJECT, "calc/__init__.py": "", "tests/test_a.py": PASSES + "def test_no(): 1/0"}
    environment = bench.resolve(bench.tree(files))
    standalone = PYTHON.standalone(environment, ["tests/test_a.py"])
    root = bench.tree(files | {f".runner/{name}": data for name, data in standalone.files.items()})
    with bench.open(root, environment) as sandbox:
        sandbox.run(f"export HF_RUNNER=.runner; {standalone.command}", 120)
        assert json.loads(sandbox.collect("passed.json")) == ["tests/test_a.py::test_it"]
        picked = sandbox.run(f"HF_RUNNER=.runner; git ls-files -z | {standalone.only_source} | tr '\\0' ' '", 120)
        assert picked.output.split() == ["calc/__init__.py"]
