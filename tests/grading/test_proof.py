from support.projects import PYPROJECT, Bench

from harnessforge.grading.grader import HANGS
from harnessforge.grading.proof import Trial

TESTS = """
    import time, calc
    def test_waits():
        while not calc.READY: time.sleep(1)
    def test_ready(): assert calc.READY
    def test_guard(): pass
"""
WAITS, READY, GUARD = (f"tests/test_a.py::test_{name}" for name in ("waits", "ready", "guard"))


def test_a_test_that_hung_before_is_ungraded_only_if_it_still_hangs(tmp_path):
    bench = Bench(tmp_path)
    start = bench.tree({"pyproject.toml": PYPROJECT, "calc/__init__.py": "READY = False"})
    end = bench.tree({"calc/__init__.py": "READY = True", "tests/test_a.py": TESTS}, start)
    trial = Trial(bench.grader, start, end, bench.resolve(end, test_timeout=10))
    proof = trial.prove(["tests/test_a.py"], 2, hung={WAITS, READY, "tests/test_gone.py::test_it"})
    assert (proof.targets, proof.guards, proof.ungraded) == ([READY], [GUARD], {WAITS: HANGS})


def test_a_hanging_test_is_known_again_after_its_cases_were_renamed(tmp_path):
    cases = "import calc, pytest, time\n@pytest.mark.parametrize('n', [1])\n"
    cases += "def test_slow(n): time.sleep(3 * (not calc.READY))\n"
    bench = Bench(tmp_path)
    start = bench.tree({"pyproject.toml": PYPROJECT, "calc/__init__.py": "READY = False"})
    files = {"calc/__init__.py": "READY = True", "tests/test_a.py": f"{cases}def test_ready(): assert calc.READY\n"}
    end = bench.tree(files, start)
    trial = Trial(bench.grader, start, end, bench.resolve(end, test_timeout=10))
    proof = trial.prove(["tests/test_a.py"], 1, hung={"tests/test_a.py::test_slow[old]"})
    assert proof.ungraded == {"tests/test_a.py::test_slow[1]": HANGS}


def trial_of(tmp_path, older, written, test_timeout=20):
    bench = Bench(tmp_path)
    head = "import calc, pytest, time, unittest\n"
    start = bench.tree(
        {"pyproject.toml": PYPROJECT, "calc/__init__.py": "READY = False", "tests/test_a.py": head + older}
    )
    end = bench.tree({"calc/__init__.py": "READY = True", "tests/test_a.py": head + older + written}, start)
    return Trial(bench.grader, start, end, bench.resolve(end, test_timeout=test_timeout))


def test_a_first_look_runs_older_tests_only_if_the_written_ones_are_too_few(tmp_path):
    older = "def test_old(): assert calc.READY\n"
    older += "class Old(unittest.TestCase):\n    def test_method(self): assert calc.READY\n"
    trial = trial_of(tmp_path, older, "@pytest.mark.parametrize('n', ['a::b'])\ndef test_ready(n): assert calc.READY\n")
    assert trial.first_look().targets == [f"{READY}[a::b]"]
    assert len(trial.first_look(enough=2).targets) == 3


def test_a_written_test_that_needs_an_older_one_to_run_first_is_still_found(tmp_path):
    trial = trial_of(tmp_path, "def test_old(): calc.seen = calc.READY\n", "def test_ready(): assert calc.seen\n")
    assert trial.first_look().targets == [READY]


SLOW_TO_FAIL = "def test_waits():\n    time.sleep(3 * (not calc.READY))\n    assert calc.READY\n"


def test_a_test_that_is_slow_to_fail_is_found_if_it_is_the_only_one(tmp_path):
    assert trial_of(tmp_path, "", SLOW_TO_FAIL).first_look().targets == [WAITS]


def test_a_test_that_a_first_look_cut_short_has_its_whole_time_in_the_proof(tmp_path):
    cases = "@pytest.mark.parametrize('n', [1, 2])\n" + SLOW_TO_FAIL.replace("()", "(n)", 1)
    trial = trial_of(tmp_path, "", f"{cases}def test_ready(): assert calc.READY\n")
    look = trial.first_look()
    assert READY in look.targets
    assert trial.prove(["tests/test_a.py"], 1, look.hanging, look.slow).targets == [READY, f"{WAITS}[1]", f"{WAITS}[2]"]


def test_only_one_case_of_a_hanging_test_gets_the_whole_time(tmp_path):
    """The first case would end within it, and be a target."""
    cases = "@pytest.mark.parametrize('n', [3, 999])\ndef test_waits(n):\n"
    cases += "    time.sleep(n * (not calc.READY))\n    assert calc.READY\n"
    trial = trial_of(tmp_path, "", f"{cases}def test_ready(): assert calc.READY\n", test_timeout=6)
    proof = trial.prove(["tests/test_a.py"], 1, slow={WAITS})
    assert (proof.targets, proof.ungraded) == ([READY], {f"{WAITS}[3]": HANGS, f"{WAITS}[999]": HANGS})
