from support.projects import PYTHON

PLAIN = '[project]\nname = "calc"\n'
CASES = """
    import os, unittest

    class A(unittest.TestCase):
        def test_crashes(self): os.abort()
        def test_fails(self): self.assertEqual(1, 2)
        def test_passes(self): pass
        @unittest.skip("no")
        def test_skipped(self): pass
        @unittest.expectedFailure
        def test_xfailed(self): 1 / 0
        def test_with_a_skipped_subtest(self):
            with self.subTest(1): self.skipTest("no")
            with self.subTest(2): self.fail()

    class B(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise KeyError("fixture")
        def test_never(self): pass

    class C(unittest.TestCase):
        def tearDown(self): raise OSError
        def test_teardown(self): pass
"""
ONE = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"
# As Django's does, it imports each named app's models before it loads any test.
RUNTESTS = """
    import importlib, sys, unittest
    labels = [word for word in sys.argv[1:] if "." in word]
    for label in labels:
        importlib.import_module(label.split(".")[0] + ".models")
    suite = unittest.TestSuite(map(unittest.defaultTestLoader.loadTestsFromName, labels))
    unittest.TextTestRunner().run(suite)
"""


def test_a_project_that_never_mentions_pytest_runs_under_unittest(bench):
    files = {"pyproject.toml": PLAIN, "tests/__init__.py": "", "tests/test_a.py": CASES}
    run = bench.run(files | {"tests/test_b.py": "import calc\ncalc.missing\n"})
    assert {test.removeprefix("tests/test_a.py::"): outcome for test, outcome in run.outcomes.items()} == {
        "A::test_crashes": "failed",
        "A::test_fails": "failed",
        "A::test_passes": "passed",
        "A::test_skipped": "skipped",
        "A::test_xfailed": "skipped",
        "A::test_with_a_skipped_subtest": "failed",
        "B::test_never": "error",
        "C::test_teardown": "failed",
    }
    assert run.messages["tests/test_a.py::A::test_fails"] == "AssertionError: 1 != 2"
    assert run.unloadable == {"tests/test_b.py": "AttributeError: module 'calc' has no attribute 'missing'"}


def test_an_app_that_crashes_djangos_runner_costs_only_its_own_tests(bench):
    files = {"pyproject.toml": '[project]\nname = "django"\n', "django/__init__.py": "", "tests/runtests.py": RUNTESTS}
    for app, models in {"basic": "", "new": "import django\ndjango.Field\n", "zed": "", "gis_tests": ""}.items():
        files |= {f"tests/{app}/__init__.py": "", f"tests/{app}/models.py": models, f"tests/{app}/tests.py": ONE}
    run = bench.run(files)
    assert run.outcomes == {f"tests/{app}/tests.py::T::test_it": "passed" for app in ("basic", "zed")}
    assert run.unloadable == {"tests/new/tests.py": "AttributeError: module 'django' has no attribute 'Field'"}
    command = PYTHON.test_command(bench.resolve(bench.tree(files)), ["tests/basic/tests.py"])
    assert command == "python tests/runtests.py --parallel 1 basic.tests"


def test_a_projects_own_script_can_set_up_the_tests(bench):
    script = "import os, unittest\nos.environ['READY'] += '!'\nunittest.main(None, argv=['', 'discover', 'tests'])\n"
    test = ONE + "import os\nassert os.environ['READY'] == 'yes!'\n"
    files = {"pyproject.toml": PLAIN, "runtests.py": script, "tests/test_a.py": test}
    run = bench.run(files, test_cmd="READY=yes python runtests.py")
    assert run.outcomes == {"tests/test_a.py::T::test_it": "passed"}
