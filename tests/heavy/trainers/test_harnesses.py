"""Harbor and SWE-bench's harness judge the demo's exported episodes and tasks."""

import json
from pathlib import Path

import pytest
from support.containers import Container, environments_of
from support.trainers import CHECKOUT, run_offline

from harnessforge.api.export import export

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]

VALIDATE = """
import pathlib, sys
from harbor.utils.trajectory_validator import TrajectoryValidator
for path in pathlib.Path(sys.argv[1]).glob("**/episodes/**/*.json"):
    validator = TrajectoryValidator()
    assert validator.validate(path), validator.errors
    print(path)
"""
JUDGE = """
import json, sys
from swebench.harness.grading import get_eval_report
from swebench.harness.utils import load_swebench_dataset, make_test_spec
for row in load_swebench_dataset(sys.argv[1]):
    name, spec = row["instance_id"], make_test_spec(row)
    if sys.argv[2] == "script":
        open(f"{name}.sh", "w").write(spec.eval_script)
    else:
        guess = row | {"model_patch": row["patch"]}
        reports = [get_eval_report(spec, guess, f"{name}.{log}", True) for log in ("start", "gold")]
        print(json.dumps([report[name] for report in reports]))
"""


def test_harbor_validates_every_atif_file(demo_forge, tmp_path):
    tally = export(demo_forge, "atif").sources["episodes"]
    printed = run_offline("python", "-c", VALIDATE, demo_forge.exports_dir / "atif", home=tmp_path)
    assert len(printed.splitlines()) == tally.found > 0


@pytest.fixture(scope="module")
def tasks(demo_forge):
    assert set(export(demo_forge, "harbor").sources) == {"milestones", "stuck_points", "chains"}
    return demo_forge.exports_dir / "harbor"


@pytest.mark.parametrize(("agent", "reward"), [("nop", 0), ("oracle", 1)])
@pytest.mark.parametrize("dataset", ["milestones", "stuck_points", "chains"])
def test_harbor_gives_no_reward_at_the_start_and_all_for_the_solution(
    demo_forge, tasks, tmp_path, dataset, agent, reward
):
    (tmp_path / "environments.json").write_text(json.dumps(environments_of(demo_forge)))
    run_offline(
        *("harbor", "run", "-p", tasks / dataset, "-a", agent, "-e", "bubblewrap_environment:Bubblewrap", "-n", "1"),
        home=tmp_path,
        PYTHONPATH=f"{Path(__file__).parent / 'inside'}:{CHECKOUT / 'tests'}",
        ENVIRONMENTS_FILE=str(tmp_path / "environments.json"),
    )
    trials = [json.loads(path.read_text()) for path in tmp_path.glob("jobs/*/*/result.json")]
    assert [trial["exception_info"] for trial in trials] == [None] * len(list((tasks / dataset).iterdir()))
    assert {trial["verifier_result"]["rewards"]["reward"] for trial in trials} == {reward}
    # A reward of 0 must come from failing targets, and not from a broken script.
    logs = [path.read_text() for path in tmp_path.glob("jobs/**/test-stdout.txt")]
    assert {("[PASSED] " in log, "[FAILED] " in log) for log in logs} == {(True, not reward)}
    if (dataset, agent) == ("chains", "oracle"):
        assert len(logs) == len(list(tasks.glob("chains/*/steps/*")))


def test_swebench_resolves_each_instance_with_its_patch_and_none_without(demo_forge, tmp_path):
    export(demo_forge, "swebench")
    folder, environments = demo_forge.exports_dir / "swebench", environments_of(demo_forge)
    rows = [json.loads(line) for line in (folder / "instances.jsonl").read_text().splitlines()]
    run_offline("python", "-c", JUDGE, folder / "instances.jsonl", "script", home=tmp_path)
    for row in rows:
        name = row["instance_id"]
        for log, first in (("start", "true"), ("gold", "git apply /tmp/patch.diff")):
            image = Container(folder / "images" / name, tmp_path / f"{name}-{log}", environments)
            image.path("/tmp/patch.diff").write_bytes(row["patch"].encode())
            image.path("/eval.sh").write_bytes((tmp_path / f"{name}.sh").read_bytes())
            (tmp_path / f"{name}.{log}").write_text(image.check(f"cd /testbed && {first} && bash /eval.sh 2>&1"))
    printed = run_offline("python", "-c", JUDGE, folder / "instances.jsonl", "judge", home=tmp_path)
    reports = [json.loads(line) for line in printed.splitlines()]
    assert [[report["resolved"] for report in pair] for pair in reports] == [[False, True]] * len(rows) != []
    assert not any(start["tests_status"]["FAIL_TO_PASS"]["success"] for start, _ in reports)
    assert not any(start["tests_status"]["PASS_TO_PASS"]["failure"] for start, _ in reports)
