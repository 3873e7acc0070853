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
