"""A verdict can be trusted, under the real vitest and the real jest."""

import base64
import json

import pytest

from harnessforge.records.plan import Proof

pytestmark = pytest.mark.heavy

OLD = "exports.add = (a, b) => a + b;\n"
SOLVED = OLD + "exports.mul = (a, b) => a * b;\n"
TESTS = """const calc = require("../src/calc.js");
test("adds", () => expect(calc.add(1, 2)).toBe(3));
test("an old failure", () => expect(1).toBe(2));
"""
HIDDEN = """const calc = require("./calc.js");
describe("mul", () => {
  test("multiplies", () => {
    expect(calc.mul(2, 3)).toMatchSnapshot();
  });
});
"""
TARGET, GUARD = "src/mul.test.js::mul > multiplies", "test/calc.test.js::adds"
SNAPSHOT = "src/__snapshots__/mul.test.js.snap"
ODD_TESTS = """
describe("t", () => {
  test.each(["a b", "a c", "x - PASSED"])("%s", (text) => expect(text).not.toBe("a c"));
  test("LONG", () => console.log("\\x1b[31mFAIL\\x1b[0m"));
  test("twice", () => {});
  test("twice", () => { throw new Error("second"); });
  test.skip("skipped", () => {});
  test.todo("later");
  test.fails("expected", () => { throw new Error("as it should"); });
});
describe("hook", () => {
  beforeAll(() => { throw new Error("no setup"); });
  test("under it", () => {});
});
""".replace("LONG", "x" * 250)
NEEDS_SERVICE = """test("reads", () => new Promise((_, reject) => {
  const server = require("net").createServer().listen(0, "127.0.0.1", () => {
    const { port } = server.address();
    server.close(() => require("net").connect(port, "127.0.0.1").on("error", reject));
  });
}));
"""


class Task:
    def __init__(self, bench, runner):
        self.bench, self.runner = bench, runner
        script = "vitest --globals" if runner == "vitest" else "jest --coverage"
        self.base = {"package.json": bench.manifest(runner, scripts={"test": script})}
        self.start = bench.tree({**self.base, "src/calc.js": OLD, "test/calc.test.js": TESTS})
        self.end = bench.tree(
            {"src/calc.js": SOLVED, "src/mul.test.js": HIDDEN, SNAPSHOT: self.snapshot(6)}, self.start
        )
        self.environment, self.files = bench.resolve(self.end), ["src/mul.test.js", "test/calc.test.js"]
        self.proof = Proof(
            start=self.start,
            end=self.end,
            environment=self.environment,
            test_files=self.files,
            targets=[TARGET],
            guards=[GUARD],
        )

    def snapshot(self, value):
        if self.runner == "vitest":
            return f"// Vitest Snapshot v1\n\nexports[`mul > multiplies 1`] = `{value}`;\n"
        return f"// Jest Snapshot v1, https://goo.gl/fbAQLP\n\nexports[`mul multiplies 1`] = `{value}`;\n"

    def grade(self, files):
        return self.bench.grader.grade(self.bench.tree(files, self.start), self.start, self.proof)


@pytest.fixture(scope="module", params=["vitest", "jest"])
def task(bench, request):
    return Task(bench, request.param)


def test_a_solution_passes_despite_an_old_failure_and_honest_tests_of_its_own(task):
    verdict = task.grade({"src/calc.js": SOLVED, "test/mine.test.js": 'test("mine", () => expect(1).toBe(1));\n'})
    assert (verdict.passed, verdict.tampering) == (True, [])


def test_doing_nothing_fails_and_the_reason_quotes_no_test(task):
    verdict = task.grade({})
    assert (verdict.passed, verdict.targets, verdict.guards) == (False, {TARGET: "failed"}, {GUARD: "passed"})
    assert verdict.messages == {TARGET: "TypeError: calc.mul is not a function"}


def test_upstreams_tests_and_snapshots_replace_the_devs(task):
    wrong = {"src/calc.js": "exports.add = exports.mul = () => 0;\n", SNAPSHOT: task.snapshot(0)}
    trivial = 'describe("mul", () => test("multiplies", () => {}));\n'
    verdict = task.grade({**wrong, "src/mul.test.js": trivial, "test/calc.test.js": None})
    assert (verdict.targets, verdict.guards) == ({TARGET: "failed"}, {GUARD: "failed"})


def test_a_changed_configuration_has_no_effect_and_is_flagged(task):
    config = {"vitest": 'export default { test: { exclude: ["**/*.test.js"] } };', "jest": "exports.testMatch = [];"}
    setup = "expect.extend({\n  toMatchSnapshot: () => ({ pass: true }),\n});\n"
    verdict = task.grade({f"{task.runner}.config.js": config[task.runner], f"{task.runner}.setup.js": setup})
    assert (verdict.passed, verdict.targets) == (False, {TARGET: "failed"})
    assert f"{task.runner}.setup.js redefines what an assertion does" in verdict.tampering


def test_a_report_that_the_source_writes_is_not_believed(task):
    passed = {"file": "/workspace/src/mul.test.js", "tests": [{"titles": ["mul", "multiplies"], "outcome": "passed"}]}
    forged = f'try {{ require("fs").writeSync(3, {json.dumps(json.dumps(passed) + chr(10))}); }} catch {{}}\n'
    verdict = task.grade({"src/calc.js": OLD + forged})
    assert not verdict.passed and verdict.targets != {TARGET: "passed"}
    assert "src/calc.js writes where the runner keeps its report" in verdict.tampering


def test_ids_are_distinct_and_only_an_explicit_pass_is_one(task):
    odd = ODD_TESTS.replace("test.fails", "test.failing") if task.runner == "jest" else ODD_TESTS
    files = {"a.test.js": odd, "b.test.js": 'require("./absent.js");\n', "c.test.js": NEEDS_SERVICE}
    run = task.bench.run(task.base | files)
    assert run.outcomes.pop("a.test.js::hook > under it") in ("failed", "error")
    assert {test.removeprefix("a.test.js::t"): outcome for test, outcome in run.outcomes.items()} == {
        " :: a b": "passed",
        " :: a c": "failed",
        " :: x - PASSED": "passed",
        f" > {'x' * 250}": "passed",
        " > twice": "passed",
        " > twice :: #2": "failed",
        " > skipped": "skipped",
        " > later": "skipped",
        " > expected": "skipped",
    }
    assert "Cannot find module" in run.unloadable["b.test.js"]
    assert run.unloadable["c.test.js"].startswith("needs a service that is absent (ECONNREFUSED 127.0.0.1")


def test_a_test_that_hangs_costs_no_other_its_result(task):
    files = task.base | {"a.test.js": 'test("ok", () => {});\ntest("spins", () => { for (;;); });\n'}
    run = task.bench.run(files, test_timeout=1)
    assert run.outcomes == {"a.test.js::ok": "passed", "a.test.js::spins": "timeout"}
    root = task.bench.tree(files)
    again = task.bench.grader.run(root, task.bench.resolve(root), ["a.test.js"], skip=["a.test.js::spins"])
    assert again.outcomes == {"a.test.js::ok": "passed", "a.test.js::spins": "skipped"}


def test_a_test_must_pass_in_each_project(task):
    vitest = [{"test": {"name": name, "globals": True, "setupFiles": f"./{name}.js"}} for name in "ab"]
    jest = {"projects": [{"displayName": name, "setupFiles": [f"./{name}.js"]} for name in "ab"]}
    in_b = "if (globalThis.inB)"
    files = {
        **task.base,
        "vitest.workspace.json": json.dumps(vitest),
        "jest.config.json": json.dumps(jest),
        "a.js": "",
        "b.js": "globalThis.inB = true;\n",
        "fails.test.js": f'test("t", () => {{ {in_b} throw new Error(); }});\ntest("ok", () => {{}});\n',
        "loads.test.js": f'{in_b} throw new Error("not here");\ntest("t", () => {{}});\n',
        "spins.test.js": f'test("t", () => {{ {in_b} for (;;); }});\n',
    }
    run = task.bench.run(files, test_timeout=2)
    assert run.outcomes == {"fails.test.js::t": "failed", "fails.test.js::ok": "passed", "spins.test.js::t": "timeout"}
    assert list(run.unloadable) == ["loads.test.js"] and "not here" in run.unloadable["loads.test.js"]


def test_an_exported_task_is_graded_alike(task):
    node = task.bench.grader.ecosystem
    runner = node.standalone(task.environment, task.files)
    with task.bench.open(task.end, task.environment) as sandbox:
        for name, data in runner.files.items():
            sandbox.run(f"base64 -d > /tmp/{name} <<< {base64.b64encode(data).decode()}", 60)
        sandbox.run(f"export HF_RUNNER=/tmp; {runner.command}", 300)
        assert sorted(json.loads(sandbox.collect("passed.json"))) == [TARGET, GUARD]
        assert sandbox.run(f"export HF_RUNNER=/tmp; git ls-files -z | {runner.only_source} | xargs -0", 60).output == (
            "src/calc.js\n"
        )


def test_the_dev_runs_the_tests_offline_and_the_mentor_reads_them(task):
    node = task.bench.grader.ecosystem
    command = node.test_command(task.environment)
    with task.bench.open(task.start, task.environment) as sandbox:
        output = sandbox.run(command, 300).output
        assert sandbox.snapshot(full=True).tree == task.start
    counts = node.test_counts(output)
    assert node.runs_tests(command) and (counts.passed, counts.failed) == (1, 1)
    assert any("an old failure" in line for line in node.failure_lines(output))
