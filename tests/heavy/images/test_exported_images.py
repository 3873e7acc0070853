"""Exported tasks, built and graded by a real Docker engine that has no network.

No image can be pulled there. In place of each language's official image stands a small Debian system with this
machine's toolchain, and with what the Dockerfile would download.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest
from support.engine import TOOLS, own_engine
from support.go_proxy import CALC, WORDS, go_mod, publish, requiring
from support.repos import Repo, cli
from uv import find_uv_bin

from harnessforge.api.export import export
from harnessforge.api.plan import plan
from harnessforge.ecosystems.node.building import tools_of
from harnessforge.ecosystems.recipes import write_files
from harnessforge.records.forge import Forge
from harnessforge.records.plan import read_proof
from harnessforge.records.trajectory import trajectories

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(os.geteuid() != 0, reason="only root can start an engine")]


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout.strip()


# Each of these fills a folder that is copied over the system's root, and gives the base image's other lines.
def go_base(root, _environment):
    shutil.copytree(output("go", "env", "GOROOT"), root / "usr/local/go")
    publish(root / "proxy")
    return "ENV PATH=/usr/local/go/bin:$PATH GOPROXY=file:///proxy"


def rust_base(root, environment):
    for part in ("bin", "lib"):
        shutil.copytree(Path(output("rustc", "--print", "sysroot"), part), root / "usr/local/rust" / part)
    shutil.copytree(TOOLS / "docker/linker", root / "linker")
    write_files(root / "project", environment.manifests)
    output("cargo", "fetch", cwd=root / "project", env={**os.environ, "CARGO_HOME": str(root / "opt/downloads")})
    return "RUN dpkg -i --force-depends /linker/*.deb\nENV PATH=/usr/local/rust/bin:$PATH CARGO_NET_OFFLINE=true"


def node_base(root, environment):
    shutil.copytree(Path(shutil.which("npm")).resolve().parents[1], root / "usr/local/lib/node_modules/npm")
    (root / "usr/local/bin").mkdir()
    shutil.copy(output("node", "-p", "process.execPath"), root / "usr/local/bin")
    (root / "usr/local/bin/npm").symlink_to("../lib/node_modules/npm/bin/npm-cli.js")
    project, cached = root.with_name("project"), ["--ignore-scripts", "--no-audit", "--cache", root / "npm"]
    write_files(project, environment.manifests)
    output("npm", "ci", *cached, cwd=project)
    output("npm", "install", *cached, *tools_of(environment), cwd=project)
    return f"ENV npm_config_cache=/npm npm_config_offline=true npm_config_registry={output('npm', 'get', 'registry')}"


def python_base(root, environment):
    download = ["download", "-q", "--no-deps", "--only-binary=:all:", "--python-version=3.11", "-d", root / "wheels"]
    output(sys.executable, "-m", "pip", *download, *environment.packages)
    (root / "usr/local/bin").mkdir(parents=True)
    shutil.copy(find_uv_bin(), root / "usr/local/bin")
    return "ENV UV_OFFLINE=1 UV_FIND_LINKS=/wheels"


class Case(NamedTuple):
    start: dict
    change: dict
    test_command: str
    base: Callable
    toolchain: str | None = None


GO_TEST = 'package calc\nimport "testing"\nfunc Test{0}(t *testing.T) {{ if {0}() != "7" {{ t.Fail() }} }}\n'
RUST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
RUST_ITEM = 'pub fn {0}() -> String {{ {1}.into() }}\n#[test]\nfn gives_{0}() {{ assert_eq!({0}(), "7") }}\n'
NODE_TEST = 'import {{ it, expect }} from "vitest"\nimport {{ {0} }} from "../src/{0}"\n'
NODE_TEST += 'it("gives {0}", () => {{ expect({0}()).toBe(7) }})\n'
PYTHON_TEST = "import calc\n\n\ndef test_{0}():\n    assert calc.{0}() == 7\n"
CASES = {
    "go": Case(
        {
            "go.mod": go_mod(CALC),
            "old.go": 'package calc\nfunc Old() string { return "7" }\n',
            "old_test.go": GO_TEST.format("Old"),
        },
        {
            **requiring(f"{WORDS}@v1.0.0"),
            "seven.go": f'package calc\nimport "{WORDS}"\nfunc Seven() string {{ return words.Seven() }}\n',
            "seven_test.go": GO_TEST.format("Seven"),
        },
        "go test ./...",
        go_base,
    ),
    "rust": Case(
        {"Cargo.toml": RUST, "src/lib.rs": RUST_ITEM.format("old", '"7"')},
        {
            "Cargo.toml": f'{RUST}[dependencies]\nitoa = "1"\n',
            "src/lib.rs": RUST_ITEM.format("old", '"7"') + RUST_ITEM.format("seven", "itoa::Buffer::new().format(7)"),
        },
        "cargo test",
        rust_base,
    ),
    "node": Case(
        {
            "package.json": json.dumps({"name": "calc", "devDependencies": {"vitest": "^3.0.0"}}),
            "src/old.ts": "export const old = () => 7\n",
            "test/old.test.ts": NODE_TEST.format("old"),
        },
        {"src/seven.ts": "export const seven = () => 7\n", "test/seven.test.ts": NODE_TEST.format("seven")},
        "npx vitest run",
        node_base,
    ),
    "python": Case(
        {
            "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n[tool.pytest.ini_options]\n',
            "calc/__init__.py": "def old():\n    return 7\n",
            "tests/test_old.py": PYTHON_TEST.format("old"),
        },
        {
            "calc/__init__.py": "def old():\n    return 7\n\n\ndef seven():\n    return 7\n",
            "tests/test_seven.py": PYTHON_TEST.format("seven"),
        },
        "python -m pytest",
        python_base,
        "3.11",
    ),
}


@pytest.fixture(scope="module")
def engine():
    with own_engine() as env:
        yield env


def planned(case, folder):
    repo = Repo(folder / "calc")
    repo.commit("Start", case.start)
    repo.commit("Add a function that gives seven", case.change)
    settings = {"plan": {"min_lines": 1, "repeats": 1}, "environment": {"toolchain": case.toolchain}}
    forge = Forge(folder / "forge", github={"enabled": False}, **settings)
    chain = plan(forge, str(repo.path), name="calc").plan
    return forge, read_proof(forge, "calc", chain, chain.milestones[0]).environment


@pytest.mark.parametrize("language", CASES)
def test_a_task_builds_and_rewards_only_its_solution(language, engine, tmp_path):
    def docker(*arguments):
        return output("docker", *arguments, env=engine)

    def reward(work):
        """After this work in the agent's image, in a login shell, the workspace goes to the verifier's."""
        volume, offline = f"{language}-{len(work)}", ("run", "--rm", "--network=none")
        shown = ("-v", f"{volume}:/out", "-v", f"{task}/solution:/solution")
        docker(*offline, *shown, "environment", "bash", "-lec", f"{work}; {case.test_command}; cp -a . /out")
        grade = "bash /tests/test.sh 2>&1; cat /logs/verifier/reward.txt"
        return docker(*offline, "-v", f"{volume}:/workspace", "tests", "bash", "-c", grade)

    case, context = CASES[language], tmp_path / "base"
    forge, environment = planned(case, tmp_path)
    lines = case.base(context / "root", environment)
    (context / "Dockerfile").write_text(f"FROM test-base\nCOPY root /\n{lines}\n")
    docker("build", "--network=none", "-t", language, context)
    shutil.rmtree(context)

    (forge.root / "harnessforge.toml").write_text(f'[sandbox]\nbase_image = "{language}"\n')
    export(Forge(forge.root), "harbor")
    (task,) = (path.parent for path in forge.root.glob("exports/harbor/**/task.toml"))
    for part in ("environment", "tests"):
        docker("build", "-t", part, task / part)
    assert (graded := reward("bash /solution/solve.sh")).endswith("\n1"), graded
    assert (graded := reward("true")).endswith("\n0"), graded

    done = cli("run", "calc", "--dev", "reference", "--sandbox", "docker", "--dir", forge.root, env=engine)
    assert [found.result().status for found in trajectories(forge)] == ["success"], done.stderr
