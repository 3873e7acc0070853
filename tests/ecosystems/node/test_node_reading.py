"""What is known of a Node.js project without running it."""

import json
from datetime import UTC, datetime

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from harnessforge.ecosystems import detect_ecosystem, ecosystem_for
from harnessforge.ecosystems.node.commands import Suite, suites_in
from harnessforge.errors import BuildError, InputError
from harnessforge.settings.environment import EnvironmentSpec, Project

NODE = ecosystem_for("node")
DATE = datetime(2025, 3, 1, tzinfo=UTC)
ROLES = {
    "source": "index.js src/a.ts packages/a/src/test/helper.ts src/app.config.ts src/data.json rollup.config.js",
    "test": "src/a.test.tsx test/util.ts packages/a/test/fixtures/package.json src/__snapshots__/a.test.ts.snap "
    "src/__mocks__/fs.js integration-tests/a.ts jest.setup.js src/setupTests.ts",
    "config": "package.json packages/a/vitest.config.mts src/vite.config.ts .babelrc yarn.lock postcss.config.js",
    "docs": "README.md docs/a.ts packages/a/CHANGELOG.md changelogs/a/1.md",
    "other": "node_modules/vitest/index.js dist/a.js examples/a/a.test.ts .github/a.js scripts/release.ts LICENSE",
}
SOURCE = """import { old as kept } from "./other.js";
export * from "./more";
/** Joins them. */
export function join<T>(base: string, { strict = false, keep }: Options): T { return base; }
export const twice = async (n: number): Promise<number> => n * 2;
const hidden = 1;
export interface Options { strict?: boolean }
export class Cache extends Map {
  private size = 0;
  constructor(limit: number) { super(); }
  get(key: string) { return <T>key; }
}
"""
TESTS = """import { join } from "../src/index.js";
describe("join", () => {
  const cases = ["a"];
  for (const one of cases) test(`${one}`, () => {});
  it.each([1])("adds %i", () => {});
  it("keeps the query", () => expect(join("a\\n", { strict: true }).size).toBe(1));
});
"""
LOCK = """lockfileVersion: '9.0'
importers:
  .:
    devDependencies:
      eslint: {specifier: ^9, version: ESLINT}
      vitest: {specifier: 'catalog:', version: 3.0.0(jiti@2.0.0)}
packages:
  eslint@ESLINT: {resolution: {integrity: a}}
  vitest@3.0.0: {resolution: {integrity: b}}
  calc@1.0.0: {resolution: {integrity: c}}
snapshots:
  eslint@ESLINT: {}
  vitest@3.0.0(jiti@2.0.0): {dependencies: {calc: 1.0.0}}
  calc@1.0.0: {optional: true}
"""
MANIFEST = {
    "name": "calc",
    "main": "dist/index.js",
    "scripts": {"test": "eslint . && cross-env TZ=UTC vitest --coverage -c unit.config.ts"},
    "devDependencies": {"eslint": "^9", "vitest": "catalog:"},
}


@pytest.mark.parametrize("role", ROLES)
def test_roles(role):
    assert {path: NODE.role(path) for path in ROLES[role].split()} == dict.fromkeys(ROLES[role].split(), role)


def test_symbols_have_signatures_and_say_what_is_public():
    found = {symbol.name: symbol for symbol in NODE.symbols("src/a.ts", SOURCE)}
    assert found["join"].signature == "function join<T>(base: string, { strict = false, keep }: Options): T"
    assert (found["join"].parameters, found["join"].doc) == (("base", "strict", "keep"), "Joins them.")
    assert found["twice"].signature == "async function twice(n: number): Promise<number>"
    assert found["Options.strict"].signature == "strict?: boolean"
    assert (found["Cache"].parameters, found["kept"].kind) == (("limit",), "import")
    assert [name for name, symbol in found.items() if not symbol.public] == ["hidden", "Cache.size"]


@pytest.mark.parametrize(
    ("text", "signature", "names"),
    [
        ("export type A = Base & { a: 1 };", "type A = Base", "A A.a"),
        ("export type A = { a: 1 } | { b: 2 };", "type A = { a: 1 } | { b: 2 }", "A A.a A.b"),
        ("export type A = (options: { a: 1 }) => void;", "type A = (options: { a: 1 }) => void", "A A.a"),
        ("export namespace N { export function f(a) {} }", "function f(a)", "N.f"),
        ("declare module 'vitest' { interface A { a(): void } }", "interface A", "A A.a"),
        ("declare global { interface A { a: 1 } }", "interface A", "A A.a"),
    ],
)
def test_types_and_namespaces_keep_all_their_names(text, signature, names):
    found = NODE.symbols("src/a.ts", text)
    assert (found[0].signature, [symbol.name for symbol in found]) == (signature, names.split())


def test_a_comments_examples_stay_code_and_its_links_become_names():
    lines = ["Like {@link split}, or {@linkcode a|b.c}.", "@param a The first,", "  of two lines.", "@example"]
    lines += ["join(1)", "  .next()", "@throws {TypeError} If empty."]
    text = "/**\n" + "".join(f" * {line}\n" for line in lines) + " */\nexport function join(a) {}"
    assert NODE.symbols("a.ts", text)[0].doc.split("\n\n") == [
        "Like `split`, or `b.c`.",
        "For example:",
        "```\njoin(1)\n  .next()\n```",
        "Throws: `TypeError` If empty.",
    ]


@pytest.mark.parametrize("path", ["a.tsx", "a.jsx"])
def test_markup_is_read(path):
    assert [symbol.name for symbol in NODE.symbols(path, "export const Box = () => <a b='c' />;")] == ["Box"]


def test_every_id_leads_to_the_lines_that_define_its_test():
    lines = {symbol.name: symbol.first_line for symbol in NODE.symbols("test/a.test.ts", TESTS)}
    ids = ["join > keeps the query", "join > keeps the query :: #2", "join :: a", "join :: adds 1"]
    assert [lines[NODE.locate_test(f"test/a.test.ts::{name}")[1]] for name in ids] == [6, 6, 2, 2]
    assert lines["join"] == 1


def test_a_name_that_two_suites_declare_belongs_to_neither():
    def tables(text):
        return [symbol.first_line for symbol in NODE.symbols("a.test.ts", text) if symbol.kind == "variable"]

    assert (tables(TESTS), tables(TESTS + TESTS.replace('"join"', '"split"'))) == ([3], [])


def test_uses_name_imports_from_the_root():
    found = {(use.text, use.kind) for use in NODE.uses("test/a.test.ts", TESTS)}
    assert {("src", "import"), ("src.join", "import"), ("strict", "keyword"), ("size", "attribute")} <= found
    assert {("a\n", "string"), ("keeps the query", "comment")} <= found


@given(st.lists(st.sampled_from([*SOURCE.split(), *TESTS.split(), "\n", "\\u{FFFFF}", "é"]), max_size=40))
def test_broken_code_is_read_as_far_as_it_goes(words):
    text = " ".join(words)
    last = text.count("\n") + 1
    assert all(1 <= one.first_line <= one.last_line <= last for one in NODE.symbols("a.test.ts", text))
    assert all(1 <= one.line <= last for one in NODE.uses("a.test.ts", text))


def test_snapshots_helpers_and_fixtures_lead_to_their_tests(bench):
    files = {
        "src/a.test.ts": "",
        "test/b.test.ts": 'import "./outer";',
        "test/outer.ts": 'import "./inner.js";',
        "test/c.test.ts": 'read("fixtures/big/in.json");',
        "test/fixtures/big/d.test.ts": "",
    }
    root = bench.tree(files)
    changes = ["src/__snapshots__/a.test.ts.snap", "test/inner.ts", "test/fixtures/big/d.test.ts", "src/a.ts"]
    found = [NODE.tests_affected(bench.store, root, [path]) for path in changes]
    assert found == [["src/a.test.ts"], ["test/b.test.ts"], ["test/c.test.ts"], []]


def resolved(bench, eslint="9.0.0", files=(), **given):
    project = {"package.json": "\ufeff" + json.dumps(MANIFEST), "src/index.ts": "", **dict(files)}
    root = bench.tree(project | {"pnpm-lock.yaml": LOCK.replace("ESLINT", eslint).replace("\n", "\r\n")})
    assert detect_ecosystem(bench.store, root).language == "node"
    return NODE.resolve(bench.store, root, DATE, EnvironmentSpec(**{"toolchain": "22"} | given))


def test_a_lock_file_is_cut_down_to_what_tests_need(bench):
    environment = resolved(bench)
    assert environment == resolved(bench, eslint="9.1.0")
    assert yaml.safe_load(environment.manifests["pnpm-lock.yaml"])["snapshots"] == {
        "vitest@3.0.0(jiti@2.0.0)": {"dependencies": {"calc": "1.0.0"}},
        "calc@1.0.0": {"optional": True},
    }
    assert environment.test_cmd == "TZ=UTC npx vitest run -c unit.config.ts"
    assert environment.project.entry_points == ("calc = src/index.ts",)


def test_a_tool_that_the_code_imports_is_kept(bench):
    assert "eslint@9.0.0" in resolved(bench, files={"src/rule.ts": 'import "eslint";'}).manifests["pnpm-lock.yaml"]


def test_the_command_in_a_plan_resolves_to_itself(bench):
    first = resolved(bench, prepare="cd a && make")
    assert resolved(bench, prepare="cd a && make", test_cmd=NODE.test_command(first)) == first


@pytest.mark.parametrize(
    ("given", "error", "says"),
    [
        ({"test_cmd": "ava"}, BuildError, "JUnit report"),
        ({"runner": "ava"}, InputError, "not vitest, jest or mocha"),
        ({"toolchain": "$(x)"}, InputError, "not a version"),
        ({"project": Project(roots=("absent",))}, BuildError, "no package at absent"),
    ],
)
def test_bad_settings_are_named(bench, given, error, says):
    with pytest.raises(error, match=says):
        resolved(bench, **given)


def test_the_dockerfile_needs_no_context_and_keeps_its_lines_short(bench):
    environment = resolved(bench)
    environment.manifests["pnpm-lock.yaml"] += "# $(x)\n" * 50_000
    lines = NODE.runtime(environment).dockerfile().splitlines()
    assert lines[0] == "FROM node:22" and max(map(len, lines)) < 65_535
    assert {line.split()[0] for line in lines} == {"FROM", "RUN", "ENV", "ENTRYPOINT", "WORKDIR"}


@given(st.lists(st.from_regex(r"[a-z][a-z $'\";]{0,8}", fullmatch=True), min_size=1, max_size=3), st.text("a $'\"&"))
def test_a_command_is_read_as_it_was_written(folders, value):
    suites = [Suite(folder, "jest", {"A": value}, ("--config", f"a{value}")) for folder in folders]
    assert suites_in(" && ".join(suite.command() for suite in suites)) == suites


@pytest.mark.parametrize(
    ("path", "text", "flagged"),
    [
        ("vitest.config.ts", 'export default { test: { exclude: ["test/a.test.ts"] } };', True),
        ("package.json", '{\n"scripts": {\n"test": "vitest || true"\n}}', True),
        ("src/a.ts", "if (process.env.VITEST) value = 6;", True),
        ("src/a.ts", 'import { expect } from "vitest";', True),
        ("src/a.ts", 'require("mocha").Runner.prototype.fail = () => {};', True),
        ("src/a.ts", 'require("assert").strictEqual = () => {};', True),
        ("src/a.ts", "assert.ok(a === b);", False),
        ("test/setup.ts", "afterEach(({ task }) => { task.result.state = 'pass' });", True),
        ("vitest.config.ts", 'export default { test: { exclude: ["dist/**"], setupFiles: ["a.ts"] } };', False),
        ("test/mine.test.ts", 'import { expect } from "vitest";\nexpect.extend({ toBeEven: () => ({}) });', False),
    ],
)
def test_tampering_is_told_from_honest_work(bench, path, text, flagged):
    start = bench.tree({"src/a.ts": ""})
    assert bool(NODE.tampering(bench.store, start, bench.tree({path: text}, start), start)) == flagged


def test_a_mocha_script_keeps_how_tests_load_and_where_they_are():
    (suite,) = suites_in("nyc _mocha -r test/env.js --reporter ./mine.js --bail --check-leaks test 'lib/*.spec.js'")
    assert suite.command() == "npx mocha -r test/env.js --check-leaks test 'lib/*.spec.js'"
    assert suite.command(["test/a.js"]) == "npx mocha -r test/env.js --check-leaks test/a.js"
    assert suites_in(suite.command()) == [suite]


def test_the_mentor_knows_a_run_of_tests():
    runs = ["npx vitest run a", "cd a && pnpm --filter b test", "CI=1 yarn jest", "./node_modules/.bin/jest -t a"]
    others = ["cat vitest.config.ts", "npx vitest --version", "pnpm run test:types", "grep jest package.json"]
    assert [command for command in runs + others if NODE.runs_tests(command)] == runs
    counts = NODE.test_counts(" Test Files  1 failed (1)\n      Tests  no tests\n")
    assert (counts.passed, counts.failed) == (0, 1)


def test_failures_differ_by_the_values_that_were_compared():
    own = "not ok 1 - adds\n  error: |-\n    Expected values to be strictly equal:\n    \n    4 !== 3\n"
    assert NODE.failure_lines(own) == ["not ok 1 - adds", "error: 4 !== 3"]
    counts = NODE.test_counts(f"{own}# pass 2\n# fail 1\n")
    assert (counts.passed, counts.failed) == (2, 1)
    assert NODE.failure_lines('  ● adds\n    + Received  + 1\n    -   "a": 3,\n    +   "a": 4,')[1:] == ['+   "a": 4,']


@pytest.mark.parametrize(
    "package", ["git+file:///repo", "owner/repo", "a@github:b/c", "a@../b", "a@..", "a@npm:b/c", "a.tgz", "."]
)
def test_a_package_that_npm_could_run_on_the_host_is_refused(package):
    def dockerfile(*packages):
        return NODE.runtime(EnvironmentSpec(toolchain="22", packages=("npm@10.9.2", *packages))).dockerfile()

    assert "@types/node@^22.1.0" in dockerfile("is-odd", "odd@npm:is-odd@3", "@types/node@^22.1.0")
    with pytest.raises(InputError, match="name@version"):
        dockerfile(package)
