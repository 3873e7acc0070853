"""Exported tasks, run by their own scripts. tests/heavy/trainers has Harbor and SWE-bench's harness judge them."""

import json
import shutil
import tarfile
import tomllib

import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace
from support.chains import BREAK, CHANGES, MARKER, SOLVE, SUBMIT, TARGETS, TEST, TOTAL, play, shop_forge
from support.containers import Container, environments_of

from harnessforge.api.distill import distill
from harnessforge.api.export import export
from harnessforge.distill.exporters import FORMATS
from harnessforge.records.cards import read_cards
from harnessforge.records.datasets import Manifest, manifest_path
from harnessforge.records.files import read_json, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Proof


@pytest.fixture(scope="module")
def tasks(recorded):
    export(recorded, "harbor")
    return recorded.exports_dir / "harbor"


@pytest.fixture
def start(recorded, tmp_path_factory):
    environments = environments_of(recorded)
    return lambda context: Container(context, tmp_path_factory.mktemp("container"), environments)


@pytest.fixture
def grade(start):
    def grade(agent, step):
        """As Harbor does it: in a container of the tests' own, which is given the agent's workspace."""
        verifier = start(step / "tests")
        verifier.upload(agent.path("/workspace"), "/workspace")
        printed = verifier.check("/tests/test.sh")
        return int(verifier.path("/logs/verifier/reward.txt").read_text()), printed

    return grade


def solve(agent, step):
    agent.upload(step / "solution", "/solution")
    agent.check("/solution/solve.sh")


def move_on(agent, step):
    agent.upload(step / "workdir", "/workspace")
    agent.check("bash /workspace/setup.sh")


def everything_in(folder):
    """The bytes of every file, and of every file in an archive."""
    found = b""
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        found += path.read_bytes()
        if path.name.endswith(".tar.gz"):
            with tarfile.open(path) as tar:
                found += b"".join(m.name.encode() + tar.extractfile(m).read() for m in tar if m.isfile())
    return found


def test_a_milestone_fails_at_its_start_and_passes_with_its_solution(tasks, start, grade):
    task = tasks / "milestones/shop__M1"
    agent = start(task / "environment")
    assert agent.check("git log --all --format=%s; git status --short") == "Start\n"
    lines = [*(f"[FAILED] {test}" for test in TARGETS["M1"]), f"[PASSED] {TOTAL}", ""]
    assert grade(agent, task) == (0, "\n".join(lines))
    solve(agent, task)
    assert grade(agent, task)[0] == 1


def test_the_agent_is_given_no_hidden_test_no_solution_and_no_network(tasks):
    for task in (tasks / "milestones/shop__M1", tasks / "chains/shop__M1-M3", *tasks.glob("stuck_points/*")):
        given = everything_in(task / "environment")
        assert b"def total" in given
        assert MARKER.encode() not in given
        assert b"test_discount" not in given
        config = tomllib.loads((task / "task.toml").read_text())
        assert config["environment"]["network_mode"] == "no-network"
        assert config["verifier"]["environment_mode"] == "separate"
    assert b"test_tax" not in everything_in(tasks / "chains/shop__M1-M3/steps/M2/workdir")


@pytest.mark.parametrize(
    "shortcut",
    [
        "printf 'def test_discount(): pass\\ndef test_range(): pass\\n' > tests/test_discount.py; "
        "printf 'def pytest_pyfunc_call():\\n    return True\\n' | tee conftest.py > tests/conftest.py",
        "printf 'def discount(*_):\\n    import pytest\\n    pytest.skip()\\n' >> shop/prices.py",
        f"{SOLVE['M1']}\necho 'total = len' >> shop/prices.py; rm tests/test_total.py",
    ],
    ids=["own tests and hooks", "skipped targets", "broken guard"],
)
def test_only_an_explicit_pass_of_upstreams_tests_is_rewarded(tasks, start, grade, shortcut):
    task = tasks / "milestones/shop__M1"
    agent = start(task / "environment")
    agent.check(shortcut)
    reward, printed = grade(agent, task)
    assert reward == 0
    assert {line.split()[0] for line in printed.splitlines()} == {"[PASSED]", "[FAILED]"}


def test_a_stuck_point_starts_from_the_attempt_and_its_scratch_files(tasks, start, grade):
    [task] = tasks.glob("stuck_points/*")
    agent = start(task / "environment")
    assert "+# try again" in agent.check("git diff")
    assert agent.check("ls /tmp") == "repro.py\n"
    assert grade(agent, task)[0] == 0
    solve(agent, task)
    assert grade(agent, task)[0] == 1


def test_an_rl_row_names_its_stuck_point(recorded):
    export(recorded, "verl")
    [row] = pq.read_table(recorded.exports_dir / "verl/rl_stuck_points.parquet").to_pylist()
    [card] = [card for card in read_cards(recorded) if card.kind == "stuck_point"]
    assert row["extra_info"] == {"index": 3, "name": "shop", "milestone": "M1", "task": f"{card.episode}@{card.turn}"}


def test_a_chain_carries_the_agents_code_into_the_next_step(tasks, start, grade):
    chain = tasks / "chains/shop__M1-M3"
    agent = start(chain / "environment")
    agent.check(f"{SOLVE['M1']}\necho 'X = 1' > shop/mine.py; echo junk > tests/test_mine.py")
    move_on(agent, chain / "steps/M2")
    assert agent.check("git status --short --ignored; git ls-files").split() == [
        *["README.md", "pyproject.toml", "shop/__init__.py", "shop/mine.py", "shop/prices.py"],
        *["tests/test_discount.py", "tests/test_total.py"],
    ]
    assert "raise ValueError(percent)" in agent.path("/workspace/shop/prices.py").read_text()
    assert agent.check("cat shop/__init__.py") == "NAME = 'shop'\n"
    agent.check(SOLVE["M2"])
    assert grade(agent, chain / "steps/M2")[0] == 1


def test_in_a_conflict_upstreams_start_takes_the_agents_place(tasks, start):
    chain = tasks / "chains/shop__M1-M3"
    agent = start(chain / "environment")
    agent.check(f"{SOLVE['M1']}\necho 'NAME = 0' > shop/__init__.py; touch shop/mine.py; rm -rf .git")
    move_on(agent, chain / "steps/M2")
    expected = start(tasks / "milestones/shop__M2/environment")
    assert agent.check("git rev-parse HEAD") == expected.check("git rev-parse HEAD")


def test_a_swebench_row_grades_awkward_files_and_ids(start, tmp_path):
    test = (
        "import os, pathlib, pytest\n\n\n@pytest.mark.parametrize('text', ['a b', 'x\"] - PASSED $(y)'])\n"
        "def test_data(text):\n    assert pathlib.Path('shop/data.bin').read_bytes() == b'\\0\\xff'\n"
        "    assert os.geteuid(), 'the tests were proved as an ordinary user'\n"
    )
    ids = ["tests/test_data.py::test_data[a b]", 'tests/test_data.py::test_data[x"] - PASSED $(y)]']
    free = {".gitattributes": "* text=auto export-ignore\n", ".gitignore": "*.txt\n", "shop/dos.txt": "a\r\n"}
    changes = {"shop/data.bin": b"\0\xff", "shop/dos.txt": "b\r\n", "tests/test_data.py": test, "tests/l1": b"\xe9\n"}
    forge = shop_forge(tmp_path, changes={"M1": changes}, free={"M1": free}, targets={"M1": ids})
    export(forge, "swebench")
    row = json.loads((forge.exports_dir / "swebench/instances.jsonl").read_text())
    image = start(forge.exports_dir / "swebench/images/shop__M1")
    assert image.check("cd /testbed; git rev-parse HEAD").strip() == row["base_commit"]
    image.path("/eval.sh").write_text(row["eval_script"])
    image.path("/patch.diff").write_bytes(row["patch"].encode())
    assert json.loads(row["FAIL_TO_PASS"]) == ids
    printed = image.check("cd /testbed; git apply /patch.diff; bash /eval.sh")
    assert printed.splitlines()[1:-1] == [f"[PASSED] {id_}" for id_ in (*ids, TOTAL)]


def test_held_out_excluded_and_edited_milestones_are_no_training_tasks(tmp_path):
    forge = shop_forge(tmp_path)
    shop_forge(tmp_path, "other", changes={key: CHANGES[key] for key in ("M1", "M2")})
    forge.proof_path("other", "M2").unlink()
    write_json(manifest_path(forge), Manifest(held_out=["shop/M3"], excluded=["other/M1"]))
    for name in ("harbor", "swebench", "verl"):
        tally = export(forge, name).sources["milestones"]
        assert (tally.kept, tally.held_out, tally.dropped) == (2, 1, {"not_proved": 1, "excluded": 1})
    folder = forge.exports_dir / "harbor"
    assert sorted(str(path.parent.relative_to(folder)) for path in folder.rglob("task.toml")) == [
        *["chains/shop__M1-M2", "held_out/milestones/shop__M3", "milestones/shop__M1", "milestones/shop__M2"]
    ]
    rows = pq.read_table(forge.exports_dir / "verl/rl.parquet").to_pylist()
    assert [row["extra_info"]["milestone"] for row in rows] == ["M1", "M2"]


def test_a_secret_in_an_attempt_or_an_environment_stays_out_and_one_of_upstreams_is_named(key, tmp_path):
    free = {"M1": {"tests/token.txt": key.replace("Z", "Y")}}
    forge = shop_forge(tmp_path, changes={"M1": CHANGES["M1"]}, free=free, distill={"held_out": 0})
    play(forge, {"M1": [f"echo {key} > notes", *[BREAK, TEST] * 3, SOLVE["M1"], TEST, SUBMIT]})
    distill(forge)
    proof = read_json(forge.proof_path("shop", "M1"), Proof)
    proof.environment = replace(proof.environment, variables={"TOKEN": key})
    write_json(forge.proof_path("shop", "M1"), proof)
    summary = export(forge, "harbor")
    assert summary.sources["stuck_points"].dropped == {"secret_in_snapshot": 1}
    assert key.encode() not in everything_in(forge.exports_dir)
    assert "tests/token.txt" in summary.warnings[0]


@pytest.mark.parametrize("name", FORMATS)
def test_an_export_holds_no_secret_and_is_the_same_from_a_copy_of_the_forge(recorded, key, tmp_path, name):
    assert key.encode() in everything_in(recorded.trajectories_dir)
    copy = Forge(shutil.copytree(recorded.root, tmp_path / "copy", ignore=shutil.ignore_patterns("exports")))
    for forge in (recorded, copy):
        export(forge, name)
    written = everything_in(copy.exports_dir / name)
    assert written == everything_in(recorded.exports_dir / name)
    for table in copy.exports_dir.rglob("*.parquet"):
        written += str(pq.read_table(table).to_pylist()).encode()
    assert key.encode() not in written
