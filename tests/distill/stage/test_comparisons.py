"""What takes two chains: long tasks against single ones, and risky repositories against safe ones."""

from support.chains import DISCOUNT, shop_forge
from support.logs import act, edit, read, record, submit

from harnessforge.api.distill import distill
from harnessforge.records.documents import write_yaml
from harnessforge.records.plan import read_plan, read_proof
from harnessforge.records.screening import Rating, Selection


def solve(forge, chain, episode, *turns):
    plan = read_plan(forge, chain)
    proof = read_proof(forge, chain, plan, plan.milestones[0])
    about = {"milestone_key": proof.key, "start_tree": proof.start, "witness_tree": proof.end}
    record(forge, f"{chain}/M1/{episode}", *turns, submit(), task=f"Add discounts to {chain}'s prices.", **about)


def test_long_tasks_are_matched_against_single_commits(tmp_path):
    forge, _ = (shop_forge(tmp_path / "forge", name) for name in ("long", "solo"))
    plan = read_plan(forge, "solo")
    plan.bundled = False
    write_yaml(forge.plan_path("solo"), plan)
    for chain, episodes in {"long": 3, "solo": 2}.items():
        for number in range(episodes):
            solve(forge, chain, number, read("shop/prices.py"), edit(code=f"x = {number}"))
    arms = distill(forge).ablations[0].arms
    assert [(arm.name, arm.rows) for arm in arms] == [("long", 2), ("single", 2)]
    assert b'"episode":"solo/' not in (forge.root / arms[0].file).read_bytes()


def test_go_no_go_compares_the_repositories_that_screening_rated_high_and_low(tmp_path):
    forge, _ = (shop_forge(tmp_path / "forge", name) for name in ("famous", "obscure"))
    solve(forge, "famous", "a", act(f"cat >> shop/prices.py <<END\n{DISCOUNT}END", touched=["shop/prices.py"]))
    solve(forge, "obscure", "a", read("shop/prices.py"), edit("shop/prices.py"))
    assert distill(forge).go_no_go[-1].met is None
    for risks, met in ((("high", "low"), True), (("low", "high"), False)):
        names = ("owner/famous", "pypi:obscure")
        ratings = [Rating(repo=n, accepted=True, contamination_risk=r) for n, r in zip(names, risks, strict=True)]
        write_yaml(forge.selected_repos_path, Selection(repos=ratings))
        assert distill(forge).go_no_go[-1].met is met
