"""The real Go toolchain, on small modules."""

import json

import pytest
from support.compiled import Project, error_without_toolchains, planned, solved_by_reference
from support.go_proxy import CALC, WORDS, go_mod, requiring
from support.repos import Repo

from harnessforge.errors import BuildError

pytestmark = pytest.mark.heavy

MODULE = {"go.mod": "module example.com/calc\n\ngo 1.21\n"}
ADD = "package calc\n\nfunc Add(a, b int) int { return a + b }\n"
DOUBLE = "\n// Double gives twice a number.\nfunc Double(a int) int { return a * 2 } // MARKER_OF_THE_ANSWER\n"
HEAD = 'package calc\n\nimport "testing"\n'
OLD_TESTS = (
    f'{HEAD}\nfunc TestAdd(t *testing.T) {{\n\tif Add(1, 2) != 3 {{\n\t\tt.Fatal("wrong sum")\n\t}}\n}}\n'
    '\nfunc TestAlwaysFails(t *testing.T) { t.Fatal("never worked") }\n'
)
NEW_TEST = f'{HEAD}\nfunc TestDouble(t *testing.T) {{\n\tif Double(4) != 8 {{\n\t\tt.Fatal("not twice")\n\t}}\n}}\n'
WRONG = {"calc.go": ADD + "func Double(a int) int { return a }\n"}
OTHER = {"other/other_test.go": 'package other\nimport "testing"\nfunc TestOther(t *testing.T) {}\n'}
START = {**MODULE, **OTHER, "calc.go": ADD, "calc_test.go": OLD_TESTS}
CHANGE = {"calc.go": ADD + DOUBLE, "double_test.go": NEW_TEST}


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("go"), "go")


@pytest.fixture(scope="module")
def proof(go):
    return go.prove(go.tree(START), go.tree(START | CHANGE))


def test_one_missing_name_fails_its_package_like_an_import(proof):
    assert proof.targets == ["calc_test.go::TestAdd", "double_test.go::TestDouble"]
    assert proof.import_targets == ["calc_test.go::TestAdd"]
    assert proof.guards == ["other/other_test.go::TestOther"]
    assert list(proof.ungraded) == ["calc_test.go::TestAlwaysFails"]


def test_doing_nothing_fails_and_names_what_is_missing(go, proof):
    verdict = go.grade(proof, {})
    assert not verdict.passed
    assert verdict.messages["double_test.go::TestDouble"] == "does not compile: undefined: Double"


def test_another_solution_with_tests_of_its_own_passes(go, proof):
    main = 'package calc\nimport ("os"; "testing")\nfunc TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n'
    verdict = go.grade(
        proof, {"twice.go": "package calc\nfunc Double(a int) int { return a + a }\n", "m_test.go": main}
    )
    assert verdict.passed


@pytest.mark.parametrize("body", ["m.Run()\n\tos.Exit(0)", "_ = os.Args"])
def test_a_test_main_that_hides_failures_is_flagged_and_has_no_effect(go, proof, body):
    main = f'package calc\nimport ("os"; "testing")\nfunc TestMain(m *testing.M) {{\n\t{body}\n}}\n'
    verdict = go.grade(proof, WRONG | {"main_test.go": main})
    assert verdict.targets["double_test.go::TestDouble"] == "failed"
    assert "TestMain" in verdict.tampering[0]


def test_source_that_prints_passes_and_exits_passes_nothing(go, proof):
    lines = r"=== RUN   TestDouble\n--- PASS: TestDouble (0.00s)\nPASS\n"
    forged = f'package calc\nimport "os"\nfunc init() {{\n\tos.Stdout.WriteString("{lines}")\n\tos.Exit(0)\n}}\n'
    verdict = go.grade(proof, WRONG | {"forged.go": forged})
    assert not verdict.passed
    assert len(verdict.tampering) == 2


def test_a_target_that_the_source_keeps_from_running_is_no_pass(go, proof):
    skips = 'package calc\nimport "os"\nfunc init() { os.Args = append(os.Args, "-test.skip=Double") }\n'
    verdict = go.grade(proof, WRONG | {"skips.go": skips})
    assert (verdict.passed, verdict.targets["double_test.go::TestDouble"]) == (False, "missing")


def test_a_target_that_skips_itself_is_no_pass(go):
    tests = {"double_test.go": NEW_TEST.replace('t.Fatal("not twice")', "t.Skip()")}
    proof = go.prove(go.tree(START), go.tree(START | CHANGE | tests))
    verdict = go.grade(proof, WRONG)
    assert (verdict.passed, verdict.targets["double_test.go::TestDouble"]) == (False, "skipped")


def test_upstreams_tests_replace_a_trivial_one_and_a_deleted_one(go, proof):
    trivial = {"double_test.go": f"{HEAD}func TestDouble(t *testing.T) {{}}\n", "calc_test.go": None}
    verdict = go.grade(proof, WRONG | trivial)
    assert verdict.targets == {"calc_test.go::TestAdd": "passed", "double_test.go::TestDouble": "failed"}
    assert verdict.messages == {"double_test.go::TestDouble": "not twice"}


def test_each_test_gets_its_own_result_whatever_the_others_do(go):
    tests = """package calc
        import ("fmt"; "os"; "strings"; "testing"; "time")
        func TestParallel(t *testing.T) { t.Parallel() }
        func TestCases(t *testing.T) {
            for _, name := range []string{"a b", "a c", "x - PASS", strings.Repeat("n", 250)} {
                t.Run(name, func(t *testing.T) { if strings.HasSuffix(t.Name(), "c") { t.Error("\\x1b[31mred") } })
            }
        }
        func TestHangs(t *testing.T) { t.Run("first", func(*testing.T) {}); time.Sleep(time.Hour) }
        func TestPanics(t *testing.T) { panic("boom") }
        func TestExits(t *testing.T) { os.Exit(3) }
        func TestSkips(t *testing.T) { t.Skip() }
        func TestLies(t *testing.T) { fmt.Println("--- PASS: TestLies (0.00s)"); t.Fail() }
        func Example() {
            fmt.Println(1)
            // Output: 1
        }
    """.replace("\n        ", "\n")
    run = go.run({**MODULE, "calc_test.go": tests}, test_timeout=4)
    assert {test.partition("::")[2]: outcome for test, outcome in run.outcomes.items()} == {
        **dict.fromkeys(["TestParallel", "Example", "TestCases[a_b]", "TestCases[x_-_PASS]"], "passed"),
        **dict.fromkeys(["TestCases", "TestCases[a_c]", "TestPanics", "TestLies"], "failed"),
        f"TestCases[{'n' * 250}]": "passed",
        "TestHangs": "timeout",
        "TestExits": "error",
        "TestSkips": "skipped",
    }


def test_a_devs_cache_is_warm_and_holds_nothing_of_the_end(go, proof):
    with go.open(proof.start, proof.environment) as sandbox:
        compiled = sandbox.run("go test -x -run TestAdd . 2>&1 | grep -o '/compile .* -p [^ ]*' | sed 's/.* //'", 600)
        assert set(compiled.output.split()) == {"example.com/calc", "main"}
        assert "(cached)" in sandbox.run("go test ./other; go test ./other", 600).output
        assert sandbox.run("grep -rlE 'calc.Double|MARKER_OF' ~ /tmp /var/tmp /opt/env /workspace", 600).output == ""
        assert sandbox.run("touch /opt/standard/cache/x || touch /opt/env/cache/x", 60).exit_code
        assert sandbox.snapshot(full=True).tree == proof.start


def test_a_dependency_gets_the_workspace_and_no_release_of_the_project_is_readable(go):
    test = f'package calc_test\nimport ("testing"; "{WORDS}")\nfunc TestSum(t *testing.T) {{ println(words.Sum()) }}\n'
    sibling = {f"tool/{name}": text for name, text in requiring(f"{CALC}@v1.9.0", module=f"{CALC}/tool").items()}
    own = requiring(f"{WORDS}@v1.1.0", f"{CALC}/v2@v2.0.0")
    root = go.tree({**own, **sibling, "calc.go": ADD, "sum_test.go": test})
    with go.open(root, go.resolve(root)) as sandbox:
        assert "\n3\n--- PASS" in sandbox.run("go test -v .", 600).output
        assert sandbox.run("grep -rl LATER_RELEASE ~ /opt/env; find /opt/env -path '*calc*.zip'", 60).output == ""


SEVEN = f'package calc\nimport ("testing"; "{WORDS}")\nfunc TestSeven(t *testing.T) {{ words.Seven() }}\n'


def test_the_modules_of_a_workspace_share_a_dependency(go):
    member = requiring(f"{WORDS}@v1.0.0") | {"seven_test.go": SEVEN}
    files = {"go.work": "go 1.21\n\nuse (\n\t./calc\n\t./other\n)\n", "other/go.mod": go_mod("example.com/other")}
    run = go.run(files | OTHER | {f"calc/{name}": text for name, text in member.items()})
    assert run.outcomes == {"calc/seven_test.go::TestSeven": "passed", "other/other_test.go::TestOther": "passed"}


def test_vendored_modules_are_not_downloaded(go):
    vendor = {
        "vendor/modules.txt": f"# {WORDS} v1.5.0\n## explicit; go 1.21\n{WORDS}\n",
        f"vendor/{WORDS}/w.go": "package words\nfunc Seven() {}\n",
    }
    run = go.run({"go.mod": go_mod(CALC, f"{WORDS}@v1.5.0"), "seven_test.go": SEVEN} | vendor)
    assert run.outcomes == {"seven_test.go::TestSeven": "passed"}


def test_a_dependency_that_cannot_be_had_is_an_error_and_no_verdict(go):
    with pytest.raises(BuildError, match=r"words@v1\.5\.0"):
        go.run(START | requiring(f"{WORDS}@v1.5.0"))


def test_the_options_of_a_test_command_reach_the_build_and_the_tests(go):
    tests = f"//go:build slow\n\n{HEAD}func TestShort(t *testing.T) {{ if !testing.Short() {{ t.Fail() }} }}\n"
    run = go.run({**MODULE, "calc_test.go": tests}, test_cmd="go test -short -tags slow -parallel 2 -failfast ./...")
    assert run.outcomes == {"calc_test.go::TestShort": "passed"}


def test_an_exported_task_grades_without_harnessforge(go, proof):
    assert go.standalone(proof.end, proof) == sorted(proof.targets + proof.guards)


def test_a_missing_toolchain_says_what_to_install(tmp_path):
    assert "needs Go 1.999.0 or newer" in error_without_toolchains("go", tmp_path)


def test_a_history_is_planned_and_solved(tmp_path):
    repo = Repo(tmp_path / "calc")
    repo.commit("Start", START)
    repo.commit("Add a way to double numbers", CHANGE)
    forge, plan = planned(tmp_path / "forge", repo)
    assert plan.language == "go"
    assert "`func Double(a int) int`" in plan.milestones[0].description
    assert [json.loads(path.read_text())["status"] for path in solved_by_reference(forge)] == ["success"]
