import pytest
import yaml
from support.repos import Repo, cli

from harnessforge.api.screen import screen
from harnessforge.planning.screening import contamination_risk
from harnessforge.records.forge import Forge

LIMITS = {"min_tests": 2, "min_recent_commits": 3, "min_lines": 100, "min_tags": 2}


def library(path, tags=(None, None, None), **extra):
    repo = Repo(path)
    files = {"pyproject.toml": '[project]\nname = "calc"\n', ".github/workflows/ci.yml": "", **extra}
    tests = "import unittest, calc\nclass T(unittest.TestCase):\n"
    for number, tag in enumerate(tags):
        tests += f"    def test_{number}(self): assert calc.n{number}_0 == 0\n"
        source = "".join(f"n{n}_{line} = {line}\n" for n in range(number + 1) for line in range(90))
        repo.commit(f"Add {number}", {**files, "calc.py": source, "tests/test_calc.py": tests}, tag)
    return str(path)


def rate(tmp_path, source, **settings):
    return screen(Forge(tmp_path / "forge", screen=LIMITS, github={"enabled": False}, **settings), [source])[0]


def test_a_healthy_repository_is_accepted_in_its_own_idiom(tmp_path):
    source = library(tmp_path / "calc", tags=("release-1_0", "nightly", "calc@1.1.0"))
    rating = rate(tmp_path, source, distill={"model_cutoff": "2025-01-01"}, plan={"min_lines": 80})
    found = {name: check.found for name, check in rating.checks.items()}
    assert found == {
        "ci": "yes",
        "tests": "3",
        "activity": "3",
        "size": "270",
        "releases": "2",
        "locked": "by date",
        "environment": "3/3",
    }
    assert rating.accepted and (rating.milestones_per_year, rating.contamination_risk) == (2, "low")


def test_work_on_other_branches_counts_as_activity(tmp_path):
    repo = Repo(tmp_path / "calc")
    repo.commit("Start", {"pyproject.toml": '[project]\nname = "calc"\n', "calc.py": ""})
    repo.git("switch", "-qc", "beta")
    for number in range(3):
        repo.commit(f"Step {number}", {"calc.py": f"n = {number}\n"})
    repo.git("switch", "-q", "main")
    activity = rate(tmp_path, str(repo.path)).checks["activity"]
    assert (activity.passed, activity.found) == (True, "4 (all branches)")
    assert activity.detail.startswith("1 commits on the default branch")


def test_a_mirror_without_tags_is_judged_by_its_release_notes(tmp_path):
    source = library(tmp_path / "calc", **{"CHANGELOG.md": "## 1.1.0\n- b\n\n## 1.0.0\n- a\n"})
    assert rate(tmp_path, source).checks["releases"].passed


def test_an_environment_that_cannot_be_built_is_a_failed_check(tmp_path):
    rating = rate(tmp_path, library(tmp_path / "calc"), environment={"setup": ["echo no compiler; false"]})
    assert not rating.accepted and "no compiler" in rating.checks["environment"].detail


def test_one_bad_source_stops_no_other_and_earlier_ratings_are_kept(tmp_path):
    rate(tmp_path, library(tmp_path / "first", tags=("v1.0", "v1.1", "v1.2")))
    done = cli("screen", tmp_path / "missing", library(tmp_path / "second"), "--dir", tmp_path / "forge")
    assert done.returncode == 1 and "no repository at" in done.stderr and "Traceback" not in done.stderr
    assert "rejected" in done.stdout and "! second, size: 270 lines" in done.stdout
    text = (tmp_path / "forge/repos/selected-repos.yaml").read_text()
    assert [(one["name"], one["accepted"]) for one in yaml.safe_load(text)["repos"]] == [
        ("first", True),
        ("second", False),
    ]
    assert str(tmp_path) not in text


def test_two_repositories_of_one_name_keep_their_own_ratings(tmp_path):
    sources = [library(tmp_path / "a/calc", tags=("v1.0",)), library(tmp_path / "b/calc", tags=("v1.0", "v1.1"))]
    screen(Forge(tmp_path / "forge"), sources)
    repos = yaml.safe_load((tmp_path / "forge/repos/selected-repos.yaml").read_text())["repos"]
    assert sorted(one["checks"]["tests"]["found"] for one in repos) == ["1", "2"]


@pytest.mark.parametrize(
    ("share", "stars", "risk"),
    [(0.1, 9000, "low"), (1, 9000, "high"), (1, 10, "medium"), (None, 9000, "high"), (None, None, "unknown")],
)
def test_contamination_risk(share, stars, risk):
    assert contamination_risk(share, stars, 1000) == risk
