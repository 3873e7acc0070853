"""Proofs in the corners, on a project with `unittest` tests, which are quick to run."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from support.repos import Repo, tree

from harnessforge.api.plan import plan
from harnessforge.errors import InputError
from harnessforge.grading import Grader
from harnessforge.grading.proof import UnprovedError
from harnessforge.planning.candidates import open_trial
from harnessforge.planning.cutting import Cut
from harnessforge.planning.guards import files_to_run
from harnessforge.planning.leaks import without_early_tests
from harnessforge.records.store import Store
from harnessforge.settings.plan import PlanSettings

FIRST = {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\n', "app/__init__.py": ""}


def cases(head="from app import a", **checks):
    methods = "".join(f"\n    def test_{name}(self):\n        assert {check}\n" for name, check in checks.items())
    return f"import unittest\n\n{head}\n\n\nclass Cases(unittest.TestCase):\n    pass\n{methods}"


def spaced(**values):
    return "".join(f"{name} = {value}\n#\n#\n#\n" for name, value in values.items())


@pytest.fixture
def trial(forge):
    """Opens a trial of one change."""
    store = Store(forge.store_path("app"), create=True)

    def run(before, change):
        start = tree(store, FIRST | before)
        grader, date = Grader.for_chain(forge, "app", "python"), datetime(2025, 3, 1, tzinfo=UTC)
        return open_trial(grader, start, tree(store, change, start), date, forge.settings.environment)

    return run


def test_a_test_that_arrived_between_a_bundles_commits_and_needs_it_leaves_the_start(forge, tmp_path):
    repo = Repo(tmp_path / "app")
    others = {"other": "a.other == 0", "early": "a.rate * 2 == 2"}
    repo.commit("Start", FIRST | {"app/a.py": spaced(rate=0, other=0, cap=0), "tests/test_rate.py": cases()})
    rate = {"app/a.py": spaced(rate=1, other=0, cap=0), "tests/test_rate.py": cases(rate="a.rate == 1")}
    repo.commit("Set the rate (#1)", rate)
    repo.commit("More tests (#2)", {"tests/test_more.py": cases(**others)})
    cap = {"app/a.py": spaced(rate=1, other=0, cap=1), "tests/test_rate.py": cases(rate="a.rate == 1", cap="a.cap")}
    repo.commit("Cap the rate (#3)", cap)
    proof = plan(forge.configured(plan={"min_lines": 4}), str(repo.path)).proofs["M1"]
    assert "tests/test_more.py::Cases::test_early" in proof.targets
    assert (
        Store(forge.store_path("app")).text(proof.start, "tests/test_more.py").strip()
        == cases(other=others["other"]).strip()
    )


def test_a_generated_test_that_arrived_in_between_leaves_the_start_too(forge, tmp_path):
    repo, helper = Repo(tmp_path / "app"), "import pytest\nfrom app import a\n\n\ndef make(test):\n    return test\n"
    first = {"app/a.py": spaced(rate=0, cap=0), "tests/test_rate.py": cases(), "tests/test_more.py": helper}
    repo.commit("Start", FIRST | first | {"tests/test_old.py": cases(old="a")})
    repo.commit("Set the rate (#1)", {"app/a.py": spaced(rate=1, cap=0), "tests/test_rate.py": cases(rate="a.rate")})
    repo.commit(
        "More tests (#2)", {"tests/test_more.py": f"{helper}\n\ntest_early = make(lambda: 1 / a.rate and None)\n"}
    )
    cap = {"app/a.py": spaced(rate=1, cap=1), "tests/test_rate.py": cases(rate="a.rate", cap="a.cap")}
    repo.commit("Cap the rate (#3)", cap)
    proof = plan(forge.configured(plan={"min_lines": 4}), str(repo.path)).proofs["M1"]
    assert "tests/test_more.py::test_early" in {*proof.targets, *proof.ungraded}
    assert Store(forge.store_path("app")).text(proof.start, "tests/test_more.py").strip() == helper.strip()


def test_a_commit_whose_test_fails_only_when_it_runs_alone_is_not_asked_for(forge, tmp_path):
    repo, tests = Repo(tmp_path / "app"), {"a_old": "__import__('app.rates')"}

    def commit(title, files):
        return repo.commit(title, files | {"tests/test_rate.py": cases("import app.a", **tests)})

    commit("Start", FIRST | {"app/a.py": spaced(rate=0), "app/rates.py": ""})
    tests["exported"] = "app.rates"
    commit(
        "Export the rates (#1)", {"app/__init__.py": "from app import rates\n", "CHANGES.md": "- Export the rates.\n"}
    )
    tests["rate"] = "app.a.rate"
    raised = commit("Raise the rates (#1)", {"app/a.py": spaced(rate=1, more=2), "CHANGES.md": "- Raise the rates.\n"})
    (milestone,) = plan(forge.configured(plan={"min_lines": 3}), str(repo.path)).plan.milestones
    assert milestone.upstream_commits == [raised]


def test_a_fix_for_a_fault_of_its_own_bundle_stays_in_it(forge, tmp_path):
    repo, commits = Repo(tmp_path / "app"), []
    repo.commit("Start", FIRST | {"app/a.py": spaced(rate=0, cap=1), "tests/test_rate.py": cases()})
    for title, cap, tests in (("Set the rate (#1)", 0, {}), ("Fix the rate's cap (#1)", 2, {"cap": "a.cap"})):
        files = {"app/a.py": spaced(rate=1, cap=cap), "tests/test_rate.py": cases(rate="a.rate", **tests)}
        commits.append(repo.commit(title, files))
    (milestone,) = plan(forge.configured(plan={"min_lines": 3}), str(repo.path)).plan.milestones
    assert milestone.upstream_commits == commits


def test_a_bundle_that_fails_its_proof_is_taken_apart(forge, tmp_path):
    repo = Repo(tmp_path / "app")
    repo.commit("Start", FIRST | {"app/a.py": spaced(rate=0, cap=0), "tests/test_rate.py": cases()})
    rate = {"app/a.py": spaced(rate="1\nflat_rate = 1", cap=0), "tests/test_rate.py": cases(rate="a.rate")}
    first = repo.commit("Set the rate (#1)", rate)
    repo.commit("Show it (#2)", {"examples/show.txt": "flat_rate\n"})
    cap = {"app/a.py": spaced(rate="1\nflat_rate = 1", cap=1), "tests/test_rate.py": cases(rate="a.rate", cap="a.cap")}
    repo.commit("Cap the rate (#3)", cap)
    planned = plan(forge.configured(plan={"min_lines": 3}), str(repo.path)).plan
    assert [milestone.upstream_commits for milestone in planned.milestones] == [[first]]
    assert [rejected.reason for rejected in planned.rejected] == ["start leaks the change", "too small"]


def test_work_that_another_milestone_needs_is_not_put_off_for_a_later_bundle(forge, tmp_path):
    repo = Repo(tmp_path / "app")
    repo.commit("Start", FIRST | {"app/a.py": spaced(rate=0, share=0, cap=0), "tests/test_rate.py": cases()})
    tests = {"rate": "a.rate == 1"}
    repo.commit("Set the rate (#1)", {"app/a.py": spaced(rate=1, share=0, cap=0), "tests/test_rate.py": cases(**tests)})
    share = "1 / (\n    rate\n)"
    files = {"app/a.py": spaced(rate=1, share=share, cap=0), "tests/test_share.py": cases(share="a.share")}
    needy = repo.commit("Divide things up (#2)", files)
    files = {"app/a.py": spaced(rate=1, share=share, cap=1), "tests/test_rate.py": cases(**tests, cap="a.cap")}
    repo.commit("Cap the rate (#3)", files)
    planned = plan(forge.configured(plan={"min_lines": 4}), str(repo.path)).plan
    assert [milestone.upstream_commits for milestone in planned.milestones] == [[needy]]


def test_a_commit_whose_only_test_is_unfair_leaves_its_bundle_before_any_run_is_repeated(forge, tmp_path, caplog):
    caplog.set_level("INFO")
    repo = Repo(tmp_path / "app")
    values, tests, commits = {"rate": 0, "floor": 0, "cap": 0}, {}, []
    repo.commit("Start", FIRST | {"app/a.py": spaced(**values), "tests/test_rate.py": cases()})
    for name, value, check in (
        ("rate", 1, "a.rate"),
        ("floor", "1\n_kept_floor = 1", "a._kept_floor"),
        ("cap", 1, "a.cap"),
    ):
        values[name], tests[name] = value, check
        files = {"app/a.py": spaced(**values), "tests/test_rate.py": cases(**tests)}
        commits.append(repo.commit(f"Set the {name}, for #70", files | {"CHANGES.md": f"- The {name} is set.\n"}))
    (milestone,) = plan(forge.configured(plan={"min_lines": 4}), str(repo.path)).plan.milestones
    assert milestone.upstream_commits == [commits[0], commits[2]]
    assert "floor" not in milestone.description
    steps = [
        message.split()[0] for message in caplog.messages if "Set the cap" in message and "source lines" in message
    ]
    assert steps == ["Proving", "Proving", "Repeating"]


def test_a_tidy_up_inside_a_bundle_is_not_asked_for(forge, tmp_path):
    repo = Repo(tmp_path / "app")
    repo.commit("Start", FIRST | {"app/a.py": spaced(rate=0, cap=0), "tests/test_rate.py": cases()})
    rate, tests = "1\nflat_rate = 1", {"rate": "a.flat_rate"}
    repo.commit("Set the rate (#1)", {"app/a.py": spaced(rate=rate, cap=0), "tests/test_rate.py": cases(**tests)})
    tidy = repo.commit("Move `flat_rate` into reach (#2)", {"app/b.py": "from app.a import flat_rate\n"})
    files = {"app/a.py": spaced(rate=rate, cap=1), "tests/test_rate.py": cases(**tests, cap="a.cap")}
    repo.commit("Cap the rate (#3)", files)
    (milestone,) = plan(forge.configured(plan={"min_lines": 4}), str(repo.path)).plan.milestones
    assert tidy in milestone.upstream_commits
    assert "Cap the rate" in milestone.description and "into reach" not in milestone.description


def test_a_bundle_is_measured_by_what_it_changes_in_the_end(forge, tmp_path):
    repo = Repo(tmp_path / "app")
    for rate in range(3):
        repo.commit(
            f"Set the rate (#{rate})",
            FIRST | {"app/a.py": f"rate = {rate}\n", "tests/test_a.py": cases(rate=f"a.rate == {rate}")},
        )
    with pytest.raises(InputError, match="too small"):
        plan(forge.configured(plan={"min_lines": 4}), str(repo.path))


def test_older_tests_that_fail_on_an_import_do_not_make_a_long_change_well_tested(forge, tmp_path):
    repo, older = Repo(tmp_path / "app"), {"one": "rate", "two": "rate + 1"}
    repo.commit(
        "Start", FIRST | {"app/a.py": "rate = 1\n", "tests/test_a.py": cases("from app.a import rate", **older)}
    )
    tests = cases("from app.a import cap, rate", **older, cap="cap")
    repo.commit("Rework it all", {"app/a.py": "rate = 1\n" + "cap = 1\n" * 400, "tests/test_a.py": tests})
    with pytest.raises(InputError, match="thinly tested"):
        plan(forge, str(repo.path))


def test_a_change_whose_only_test_is_skipped_is_no_milestone(forge, tmp_path):
    repo = Repo(tmp_path / "app")
    repo.commit("Start", FIRST | {"app/a.py": "rate = 0\n", "tests/test_a.py": cases(old="a")})
    pin = repo.commit("Set", {"app/a.py": "rate = 1\n", "tests/test_a.py": cases(old="a", new="self.skipTest('')")})
    with pytest.raises(InputError, match="no failing test"):
        plan(forge, str(repo.path), commits=[pin])


def test_work_whose_new_tests_are_mostly_skipped_here_is_a_milestone_only_if_pinned(forge, tmp_path):
    repo, elsewhere = Repo(tmp_path / "app"), {f"oracle_{n}": "self.skipTest('')" for n in range(5)}
    repo.commit("Start", FIRST | {"app/a.py": "rate = 0\n", "tests/test_a.py": cases(old="a")})
    tests = cases(old="a", rate="a.rate", **elsewhere)
    pin = repo.commit("Set the rate", {"app/a.py": "rate = 1\n" * 30, "tests/test_a.py": tests})
    with pytest.raises(InputError, match="thinly tested"):
        plan(forge, str(repo.path))
    assert plan(forge, str(repo.path), commits=[pin]).proofs["M1"].targets == ["tests/test_a.py::Cases::test_rate"]


def test_the_tests_of_a_module_that_skips_itself_count_as_skipped(trial):
    elsewhere = cases("import pytest\npytest.importorskip('psycopg')", **{f"query_{n}": "0" for n in range(5)})
    change = {"app/a.py": "rate = 1\n", "tests/test_a.py": cases(rate="a.rate"), "tests/test_postgres.py": elsewhere}
    with trial({"app/a.py": "rate = 0\n"}, change) as opened:
        look = opened.first_look()
    assert (look.written, look.skipped) == (6, 5)


def test_a_test_whose_name_comes_from_the_source_is_not_graded(trial):
    tests = cases(rate="a.rate") + "\n\nsetattr(Cases, f'test_{a.rate}', lambda self: None)\n"
    with trial({"app/a.py": "rate = 0\n"}, {"app/a.py": "rate = 1\n", "tests/test_a.py": tests}) as opened:
        proof = opened.prove(["tests/test_a.py"], 2)
    assert proof.targets == ["tests/test_a.py::Cases::test_rate"]
    assert list(proof.ungraded.values()) == ["is not collected at the start"]


def test_a_start_that_passes_none_of_its_own_tests_is_refused(trial):
    before = {"app/a.py": "import gone\n", "tests/test_a.py": cases(old="a")}
    change = {"app/a.py": "rate = 1\n", "tests/test_a.py": cases(old="a", rate="a.rate")}
    with trial(before, change) as opened, pytest.raises(UnprovedError, match="start broken"):
        opened.prove(["tests/test_a.py"], 1)


def test_one_small_target_does_not_hide_that_the_main_test_module_cannot_load(trial):
    change = {"app/a.py": "rate = 1\n", "tests/test_a.py": cases(rate="a.rate")}
    change["tests/test_main.py"] = cases("import not_installed", one="1", two="2")
    with trial({"app/a.py": "rate = 0\n"}, change) as opened, pytest.raises(UnprovedError, match="environment broken"):
        opened.first_look()


def test_a_large_suite_guards_with_its_related_part(trial):
    before = {
        "app/a.py": "rate = 0\n",
        "tests/test_prices.py": cases(price="a.rate >= 0"),
        "tests/test_colours.py": cases("", red="1"),
    }
    with trial(before, {"app/a.py": "rate = 1\n", "tests/test_new.py": cases(rate="a.rate")}) as opened:
        assert len(files_to_run(opened, PlanSettings())) == 3
        assert files_to_run(opened, PlanSettings(guard_lines=10)) == ["tests/test_new.py", "tests/test_prices.py"]


def test_a_later_bundles_test_that_a_revert_brought_back_leaves_the_start(trial):
    base = {"app/a.py": spaced(rate=0, share=0), "tests/test_a.py": cases(old="a")}
    start = base | {"tests/test_a.py": cases(old="a", later="a.share")}
    change = {"app/a.py": spaced(rate=1, share=0), "tests/test_a.py": cases(old="a", rate="a.rate")}
    with trial(start, change) as opened:
        store, proof = opened.grader.store, opened.prove(["tests/test_a.py"], 1)
        cut = Cut(opened.start, opened.end, untouched=tree(store, FIRST | base))
        mended = without_early_tests(opened.grader, cut, replace(proof, targets=[]))
    assert store.text(mended, "tests/test_a.py").strip() == cases(old="a").strip()


def test_a_large_change_with_one_failing_test_is_no_milestone_unless_it_is_pinned(forge, tmp_path):
    repo = Repo(tmp_path / "app")
    repo.commit("Start", FIRST | {"app/a.py": "rate = 0\n", "tests/test_a.py": cases(old="a")})
    source = "rate = 1\n" + "".join(f"other_{n} = {n}\n" for n in range(300))
    pin = repo.commit("Rework", {"app/a.py": source, "tests/test_a.py": cases(old="a", new="a.rate")})
    with pytest.raises(InputError, match="thinly tested"):
        plan(forge, str(repo.path))
    assert list(plan(forge, str(repo.path), commits=[pin]).proofs) == ["M1"]
