import pytest
from support.repos import cli

from harnessforge.api.plan import check
from harnessforge.errors import InputError
from harnessforge.records.hints import read_hints
from harnessforge.records.plan import read_plan, read_proof
from harnessforge.records.store import Store

LABELS = "Add `shop.labels.as_label(data)`, which turns bytes into a title."
DISCOUNTS = "Add `apply_discount(price, percent)` and `bulk_discount(prices)` to `shop.cart`."


@pytest.fixture
def write(shop, forge):
    """Writes a plan by hand, with one milestone whose fields start on line 3."""

    def run(**fields):
        lines = [f"{name}: {value}" for name, value in {"id": "M1", **fields}.items()]
        path = forge.plan_path("mine")
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"repo: {shop.path}\nmilestones:\n  - " + "\n    ".join(lines) + "\n")
        return path

    return run


def test_an_id_a_description_and_a_commit_are_enough(shop, forge, write):
    path = write(description=LABELS, verify_commit=shop.named["label"][:7])
    text = path.read_text()
    planned = check(forge, "mine")
    assert planned.proofs["M1"].targets == ["tests/test_labels.py::test_label"]
    assert planned.proofs["M1"].start == shop.named["bulk"]
    assert {3, 4} <= {hint.level for hint in read_hints(forge, "mine", planned.plan.milestones[0])}
    assert forge.dockerfile_path("mine").exists()
    assert path.read_text() == text


def test_listed_commits_are_reverted_from_the_start(shop, forge, write):
    write(description=DISCOUNTS, verify_commit=shop.named["bulk"], upstream_commits=shop.named["discount"])
    proof, store = check(forge, "mine").proofs["M1"], Store(forge.store_path("mine"))
    assert len(proof.targets) == 2
    assert "discount" not in store.text(proof.start, "shop/cart.py")
    assert "make_slug" in store.text(proof.start, "shop/text.py")


def test_verify_tests_narrow_the_targets(shop, forge, write):
    wanted = "tests/test_cart.py::test_discount"
    write(description=DISCOUNTS, verify_commit=shop.named["bulk"], base_commit="v1.0", verify_tests=wanted)
    assert check(forge, "mine").proofs["M1"].targets == [wanted]


def test_a_commit_whose_tests_already_pass_is_refused(shop, forge, write):
    write(description="Rename a parameter.", verify_commit=shop.named["docs"])
    done = cli("check", "mine", "--dir", forge.root)
    assert done.returncode == 2
    assert "line 5, milestones[0].verify_commit: no test fails at the start" in done.stderr
    assert not forge.proof_path("mine", "M1").exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"verify_commit": "0012345"}, r"line 5, milestones\[0\].verify_commit: .*'0012345'"),
        ({"base_commit": "v1.1"}, r"line 6, milestones\[0\].base_commit: it comes after"),
        ({"verify_commit": "v1.0"}, "no commit comes before it"),
        ({"verify_tests": "tests/test_lables.py"}, r"line 6, milestones\[0\].verify_tests\[0\]: no test is named"),
        ({"verify_tests": "tests/test_text.py"}, "none fails at the start"),
        ({"description": "Add labels."}, r"(?s)line 4, milestones\[0\].description: .*as_label"),
        ({"description": '" "'}, "it is empty"),
    ],
)
def test_a_fault_is_named_by_line_and_field(shop, forge, write, fields, message):
    write(**{"description": LABELS, "verify_commit": shop.named["label"], **fields})
    with pytest.raises(InputError, match=message):
        check(forge, "mine")


def test_older_tests_that_only_fail_to_import_are_not_enough(shop, forge, write):
    write(
        description="Add `make_slug`.", verify_commit=shop.named["slug"], verify_tests="tests/test_text.py::test_shout"
    )
    with pytest.raises(InputError, match=r"line 3, milestones\[0\]: no fair test"):
        check(forge, "mine")


def test_a_repository_that_cannot_be_found_is_named(forge, write):
    path = write(description=LABELS, verify_commit="main")
    path.write_text(path.read_text().replace("repo: /", "repo: /nowhere/"))
    with pytest.raises(InputError, match="line 1, repo: There is no repository"):
        check(forge, "mine")


def test_an_edited_milestone_needs_a_new_proof_and_stays_the_same_work(mined, copied):
    path = copied.plan_path("shop")
    path.write_text(path.read_text().replace("one percent off", "a hundredth off"))
    plan = read_plan(copied, "shop")
    with pytest.raises(InputError, match="harnessforge check shop"):
        read_proof(copied, "shop", plan, plan.milestones[1])
    before, after = mined[1].proofs["M2"], check(copied, "shop").proofs["M2"]
    assert (after.key, after.targets, after.guards) == (before.key, before.targets, before.guards)
