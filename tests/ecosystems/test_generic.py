"""A project in a language that is not built in, from a hand-written plan."""

import json

import pytest
from support.compiled import Project, solved_by_reference
from support.repos import Repo

from harnessforge.api.plan import check
from harnessforge.ecosystems import junit
from harnessforge.errors import InputError
from harnessforge.records.forge import Forge

RUNNER = """. ./calc.sh; mkdir -p out
for file in tests/test_*.sh; do
    (. "$file") && result= || result='<failure/>'
    echo "<testsuite><testcase classname='$file' name='works'>$result</testcase></testsuite>" > "out/${file#*/}.xml"
done
"""
ADD = "add() { echo $(($1 + $2)); }\n"
START = {"calc.sh": ADD, "tests/run.sh": RUNNER, "tests/test_add.sh": 'same "$(add 1 2)" 3\n'}
CHANGE = {"calc.sh": ADD + "double() { add $1 $1; }\n", "tests/test_double.sh": 'same "$(double 4)" 8\n'}
SETUP = """mkdir /opt/env/bin; echo '[ "$1" = "$2" ]' > /opt/env/bin/same; chmod +x /opt/env/bin/same"""
ENVIRONMENT = {"setup": (SETUP,), "test_cmd": "bash tests/run.sh", "report": "out/*.xml"}


def test_setup_a_test_command_and_a_report_are_enough(tmp_path):
    repo, forge = Repo(tmp_path / "calc"), Forge(tmp_path / "forge", github={"enabled": False}, plan={"repeats": 1})
    repo.commit("Start", START)
    milestone = {"id": "M1", "description": "Add `double N`.", "verify_commit": repo.commit("Double", CHANGE)}
    plan = {"repo": str(repo.path), "language": "generic", "environment": ENVIRONMENT, "milestones": [milestone]}
    forge.plan_path("small").parent.mkdir(parents=True)
    forge.plan_path("small").write_text(json.dumps(plan))
    check(forge, "small")
    (result,) = solved_by_reference(forge)
    assert json.loads(result.read_text())["status"] == "success"


def test_doing_nothing_fails_and_so_does_a_report_left_in_the_workspace(tmp_path):
    project = Project(tmp_path, "generic")
    proof = project.prove(project.tree(START), project.tree(START | CHANGE), **ENVIRONMENT)
    assert (proof.targets, proof.guards) == (["tests/test_double.sh::works"], ["tests/test_add.sh::works"])
    assert not project.grade(proof, {}).passed
    report = "<testsuite><testcase classname='tests/test_double.sh' name='works'/></testsuite>"
    verdict = project.grade(proof, {"out/all.xml": report, "calc.sh": "exit 0"})
    assert set(verdict.targets.values()) == {"error"}
    assert project.grade(proof, {"calc.sh": f'echo "{report}" > out/all.xml'}).tampering
    with pytest.raises(InputError, match=r"environment\.report"):
        project.resolve(proof.end, test_cmd="make")


def test_a_case_goes_to_its_file_if_that_can_be_told():
    report = b"<testsuite><testcase classname='a.BTest$Inner' name='x'/><testcase classname='c' name='y'/></testsuite>"
    run = junit.read_reports([report], ["core/src/test/java/a/BTest.java", junit.SUITE])
    assert list(run.outcomes) == ["core/src/test/java/a/BTest.java::Inner::x", "suite::c::y"]
