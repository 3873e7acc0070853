"""One `plan` of the shop, looked at from every side."""

import subprocess

import pytest
from support.endpoint import Endpoint
from support.repos import cli, command_line

from harnessforge.api.plan import plan
from harnessforge.errors import BuildError, InputError, ProviderError
from harnessforge.grading import Grader
from harnessforge.records.hints import read_hints
from harnessforge.records.store import Store


def rejection(planned, commit):
    return next(rejected for rejected in planned.plan.rejected if commit[:12] in rejected.commits)


def everything_in(store, tree):
    return "\n".join(store.text(tree, path) for path in store.files(tree))


def test_work_on_one_theme_is_one_milestone_in_the_order_of_its_newest_commit(shop, mined):
    commits = [milestone.upstream_commits for milestone in mined[1].plan.milestones]
    assert commits == [[shop.named[name] for name in names] for names in (["slug"], ["discount", "bulk"], ["label"])]
    assert [milestone.source_lines for milestone in mined[1].plan.milestones] == [5, 8, 6]


def test_no_start_holds_its_own_or_a_later_milestone(mined):
    forge, planned = mined
    store = Store(forge.store_path("shop"))
    slug, discount = planned.proofs["M1"], planned.proofs["M2"]
    assert "make_slug" not in everything_in(store, slug.start)
    assert "discount" not in everything_in(store, slug.start) + everything_in(store, slug.end)
    assert "discount" not in everything_in(store, discount.start)
    assert "make_slug" in store.text(discount.start, "shop/text.py")
    assert store.repo[discount.start].parent_ids == []


def test_old_failures_are_not_graded_and_the_rest_of_the_suite_guards(mined):
    proof = mined[1].proofs["M2"]
    assert proof.targets == ["tests/test_cart.py::test_bulk_discount", "tests/test_cart.py::test_discount"]
    assert {"tests/test_cart.py::test_total", "tests/test_text.py::test_slug"} <= set(proof.guards)
    assert set(proof.ungraded) == {"tests/test_cart.py::test_old_failure", "tests/test_cart.py::test_other_old_failure"}


def test_an_old_test_that_only_fails_to_import_is_counted_apart(mined):
    proof = mined[1].proofs["M1"]
    assert proof.targets == ["tests/test_text.py::test_shout", "tests/test_text.py::test_slug"]
    assert proof.import_targets == ["tests/test_text.py::test_shout"]


def test_a_milestone_that_adds_a_dependency_has_it_pinned_for_its_date(mined):
    forge, planned = mined
    assert "six==1.17.0" in planned.proofs["M3"].environment.packages
    assert not any(package.startswith("six") for package in planned.proofs["M2"].environment.packages)
    assert "six==1.17.0" in forge.dockerfile_path("shop").read_text()
    assert "six==" not in forge.dockerfile_path("shop").with_name("M2.Dockerfile").read_text()


def test_the_reference_passes_and_doing_nothing_fails(mined):
    forge, planned = mined
    grader = Grader.for_chain(forge, "shop", "python")
    for proof in planned.proofs.values():
        assert grader.grade(proof.end, proof.start, proof).passed
        assert grader.grade(proof.start, proof.start, proof).targets_passed == 0


def test_each_dropped_candidate_has_its_reason(shop, mined):
    planned = mined[1]
    assert rejection(planned, shop.named["tidy"]).reason == "no failing test"
    assert rejection(planned, shop.named["broken"]).reason == "environment broken"
    assert "not_installed" in rejection(planned, shop.named["broken"]).detail
    assert rejection(planned, shop.named["unsteady"]).reason == "too small"


def test_the_funnel_adds_up(mined):
    plan = mined[1].plan
    assert plan.funnel.free == {"no source change": 1, "version bump": 1}
    assert (plan.funnel.commits, plan.funnel.candidates, plan.funnel.covered_lines) == (9, 7, 19)
    assert (plan.base_version, plan.target_version, plan.license) == ("v1.0", "v1.1", "MIT")


def test_every_milestone_has_hints(mined):
    forge, planned = mined
    for milestone in planned.plan.milestones:
        assert {2, 3, 4} <= {hint.level for hint in read_hints(forge, "shop", milestone)}


def test_the_forge_holds_no_path_of_this_machine(shop, mined):
    root = mined[0].root
    for path in root.rglob("*"):
        assert not path.is_file() or str(root.parent).encode() not in path.read_bytes(), path


def test_flaky_and_hanging_tests_make_no_milestone(shop, forge):
    with pytest.raises(InputError, match=r"flaky or hanging tests: .*test_coin \(flaky\).*test_waits \(hangs\)"):
        plan(forge, str(shop.path), commits=[shop.named["unsteady"]])
    assert forge.chains() == []


def test_a_pinned_commit_is_a_milestone_whatever_its_size(shop, forge):
    planned = plan(forge.configured(plan={"min_lines": 80}), str(shop.path), commits=[shop.named["label"][:8]])
    assert [milestone.upstream_commits for milestone in planned.plan.milestones] == [[shop.named["label"]]]
    assert planned.plan.funnel.tested == 1


def test_a_limit_tests_only_the_best_candidates(shop, forge):
    planned = plan(forge.configured(plan={"bundle": False}), str(shop.path), limit=1)
    assert [milestone.upstream_commits for milestone in planned.plan.milestones] == [[shop.named["label"]]]
    assert planned.plan.funnel.tested < planned.plan.funnel.candidates
    assert not planned.plan.bundled


def test_a_range_of_small_changes_says_how_small(shop, forge):
    with pytest.raises(InputError, match=r"no usable milestone.*--min-lines: the largest has 8 lines"):
        plan(forge.configured(plan={"min_lines": 80}), str(shop.path), to_ref=shop.named["bulk"])


def test_a_range_whose_environment_is_broken_says_so(shop, forge):
    with pytest.raises(BuildError, match=r"(?s)\[environment\].*not_installed"):
        plan(forge, str(shop.path), from_ref=shop.named["tidy"], to_ref=shop.named["broken"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"from_ref": "v1.7"}, r"no tag, branch or commit named 'v1.7'.*v1.1"),
        ({"from_ref": "v1.1", "to_ref": "v1.0"}, "no commit after v1.1"),
        ({"from_ref": "main~1"}, r"no usable milestone.*version bump: 1"),
        ({"from_ref": "main~1", "commits": ["main~3"]}, "outside the range"),
        ({"limit": 0}, "--limit is 0"),
    ],
)
def test_a_bad_range_gets_one_clear_message(shop, forge, options, message):
    with pytest.raises(InputError, match=message):
        plan(forge, str(shop.path), **options)


def test_a_models_suggestion_joins_work_that_shares_nothing_else(shop, forge):
    with Endpoint(lambda request: '{"groups": [[1, 2]]}') as endpoint:
        guided = forge.configured(model=endpoint.settings(), plan={"min_lines": 8})
        planned = plan(guided, str(shop.path), to_ref=shop.named["slug"])
    assert planned.plan.milestones[0].upstream_commits == [shop.named["discount"], shop.named["slug"]]


def test_a_wrong_model_name_is_said_before_any_test_runs(shop, forge, caplog):
    caplog.set_level("INFO")
    with Endpoint() as endpoint, pytest.raises(ProviderError, match="other"):
        plan(forge.configured(model=endpoint.settings(name="openai/other")), str(shop.path))
    assert "Testing" not in caplog.text


def test_a_killed_command_goes_on_to_the_same_plan(shop, mined, forge):
    arguments = ["plan", shop.path, "--from", "v1.0", "--to", "v1.1", "--dir", forge.root]
    with subprocess.Popen(command_line(*arguments), stderr=subprocess.PIPE, text=True) as killed:
        assert any(line.startswith("Proving") for line in killed.stderr)
        killed.kill()
    assert plan(forge, str(shop.path), from_ref="v1.0", to_ref="v1.1").plan == mined[1].plan


def test_the_command_prints_the_chain_and_the_next_step(shop, copied):
    done = cli("plan", shop.path, "--from", "1.0", "--to", "1.1", "--dir", copied.root)
    assert done.returncode == 0, done.stderr
    assert "M3" in done.stdout
    assert "environment broken (1)" in done.stdout
    assert "Next: harnessforge run shop" in done.stdout


def test_the_command_refuses_a_missing_repository(tmp_path):
    done = cli("plan", tmp_path / "nowhere", "--dir", tmp_path / "forge")
    assert done.returncode == 2
    assert done.stderr.startswith("error: There is no repository at")
    assert not (tmp_path / "forge").exists()
