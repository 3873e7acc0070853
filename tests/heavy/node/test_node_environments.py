"""Real installs by npm, pnpm and yarn."""

import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
from support.repos import Repo

from harnessforge.errors import BuildError

pytestmark = pytest.mark.heavy

LOCKS = {
    "pnpm-lock.yaml": ["--package=pnpm@9.15.9", "pnpm", "install", "--lockfile-only", "--ignore-scripts"],
    "package-lock.json": ["--package=npm@10.9.2", "npm", "install", "--package-lock-only", "--ignore-scripts"],
    "yarn.lock": ["--package=yarn@1.22.22", "yarn", "install", "--ignore-scripts"],
    "yarn.lock 4": ["--package=@yarnpkg/cli-dist@4.9.2", "yarn", "install", "--mode=update-lockfile"],
}
# `is-odd` 3.0.1 depends on `is-number`, which is the project here.
MONOREPO = {
    "package.json": json.dumps({"private": True, "workspaces": ["packages/*"], "scripts": {"test": "vitest"}}),
    "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
    "packages/number/package.json": json.dumps({"name": "is-number", "version": "99.0.0", "main": "index.js"}),
    "packages/number/index.js": 'module.exports = () => { throw new Error("from the workspace"); };\n',
    "packages/app/package.json": json.dumps({"name": "app", "version": "1.0.0", "dependencies": {"is-odd": "3.0.1"}}),
}


def locked(folder, files, kind):
    Repo(folder).commit("Start", files)
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()
    variables = {"YARN_NPM_REGISTRY_SERVER": registry} if kind == "yarn.lock 4" else {"YARN_REGISTRY": registry}
    variables |= {"YARN_ENABLE_TELEMETRY": "0", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"}
    subprocess.run(
        ["npx", "--yes", "--ignore-scripts", *LOCKS[kind]], cwd=folder, env=os.environ | variables, check=True
    )
    name = kind.split()[0]
    return files | {name: (folder / name).read_text()}


@pytest.mark.parametrize("kind", LOCKS)
def test_a_dependency_gets_the_workspace_and_no_published_copy_can_be_read(bench, tmp_path, kind):
    root = bench.tree(locked(tmp_path / "repo", MONOREPO, kind))
    with bench.open(root, bench.resolve(root)) as sandbox:
        assert "from the workspace" in sandbox.run("cd packages/app && node -e 'require(\"is-odd\")(1)'", 120).output
        copies = 'find /opt /usr/lib/node_modules -name package.json | xargs grep -l \'"name": *"is-number"\''
        assert sandbox.run(copies, 120).output == ""
        assert sandbox.run("find /opt/env -maxdepth 1 -type f; git status --short", 120).output == ""


def test_a_newer_release_of_the_project_is_the_workspace_under_any_name(bench):
    wanted = {"is-odd": "3.0.1", "newest": "npm:is-number@7.0.0"}
    manifest = {"name": "is-number", "version": "1.0.0", "scripts": {"test": "jest"}, "devDependencies": wanted}
    root = bench.tree({"package.json": json.dumps(manifest), "index.js": "module.exports = () => 'ours';\n"})
    with bench.open(root, bench.resolve(root)) as sandbox:
        script = 'require("newest")() + require("is-odd")("1")'
        assert sandbox.run(f"node -p '{script}'", 120).output == "ourstrue\n"
        assert sandbox.run("grep -rl 'is-number <https' /opt/env /opt/tools", 120).output == ""


def test_with_no_lock_file_versions_are_those_of_the_date(bench):
    root = bench.tree({"package.json": json.dumps({"scripts": {"test": "jest"}, "dependencies": {"is-number": "*"}})})
    environment = bench.resolve(root, datetime(2018, 1, 1, tzinfo=UTC))
    with bench.open(root, environment) as sandbox:
        assert sandbox.run("node -p 'require(\"is-number/package.json\").version'", 120).output == "4.0.0\n"


def test_a_dependency_that_needs_the_unbuilt_project_gets_its_source(bench):
    manifest = {"name": "is-number", "main": "dist/index.js", "scripts": {"test": "jest"}}
    files = {
        "package.json": json.dumps(manifest | {"devDependencies": {"is-odd": "3.0.1"}}),
        "src/index.ts": "export const marker: string = 'from the source';\n",
    }
    root = bench.tree(files)
    script = 'require(require.resolve("is-number", { paths: [require.resolve("is-odd")] })).marker'
    with bench.open(root, bench.resolve(root)) as sandbox:
        assert sandbox.run(f"node -p '{script}'", 120).output == "from the source\n"


def test_tests_of_built_files_run_after_the_build(bench):
    scripts = {"test": "vitest --globals", "build": "mkdir dist && cp src/calc.js dist/"}
    files = {
        "package.json": bench.manifest("vitest", scripts=scripts),
        "test/a.test.js": 'test("built", () => expect(require("../dist/calc.js").one).toBe(1));\n',
    }
    assert bench.run(files | {"src/calc.js": "exports.one = 1;\n"}).outcomes == {"test/a.test.js::built": "passed"}
    assert bench.run(files).unloadable["test/a.test.js"].startswith("the build step failed")


def test_a_missing_node_is_named_with_how_to_get_it(bench):
    manifest = {"engines": {"node": ">=99"}, "scripts": {"test": "jest"}}
    with pytest.raises(BuildError, match=r"needs Node\.js 100, .* `nvm install 100`"):
        bench.run({"package.json": json.dumps(manifest), "a.test.js": ""})


def test_setup_packages_and_a_junit_report_are_used(bench):
    files = {
        "package.json": bench.manifest("vitest"),
        "a.test.js": 'test("odd", () => expect(require("is-odd")(require("made"))).toBe(true));\n',
    }
    given = {
        "setup": ("mkdir -p node_modules/made; echo 'module.exports = 1' > node_modules/made/index.js",),
        "packages": ("is-odd@3.0.1",),
        "test_cmd": "npx vitest run --globals --reporter=junit --outputFile=report.xml",
        "report": "report.xml",
    }
    assert bench.run(files, **given).outcomes == {"a.test.js::odd": "passed"}
