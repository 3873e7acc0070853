"""Planning again, over edits and over episodes."""

from datetime import UTC, datetime

import pytest
from support.repos import Repo

from harnessforge.api.plan import plan
from harnessforge.errors import BusyError, InputError
from harnessforge.records.episode import EpisodeInfo, Seat
from harnessforge.records.files import write_json


@pytest.fixture
def again(shop, copied):
    """Plans the copy again. With `min_lines=6` the first of its three milestones drops out."""

    def run(min_lines=None, **options):
        forge = copied.configured(plan={"min_lines": min_lines})
        return plan(forge, str(shop.path), from_ref="v1.0", **{"to_ref": shop.named["label"], **options})

    return run


def record_episode(forge, milestone, proof):
    info = EpisodeInfo(
        id=f"shop/{milestone}/e1",
        repo="shop",
        milestone_id=milestone,
        milestone_key=proof.key,
        label="run",
        started=datetime.now(UTC),
        seat=Seat(dev="reference"),
    )
    write_json(forge.trajectories_dir / info.id / "episode.json", info)


def edit(forge):
    path = forge.plan_path("shop")
    path.write_text("# Read on Tuesday.\n" + path.read_text())
    return path.read_text()


def test_the_same_command_leaves_an_edited_plan_alone(copied, again):
    edited = edit(copied)
    assert len(again(to_ref="v1.1").proofs) == 3
    assert copied.plan_path("shop").read_text() == edited


def test_another_command_replaces_an_edited_plan_only_when_forced_and_keeps_a_copy(copied, again):
    edited = edit(copied)
    with pytest.raises(InputError, match=r"edited by hand.*--force"):
        again()
    assert copied.plan_path("shop").read_text() == edited
    again(force=True)
    assert copied.plan_path("shop").read_text() != edited
    assert [path.read_text() for path in copied.root.glob("milestones/shop/replaced-*.yaml")] == [edited]


def test_an_untouched_plan_is_renumbered_and_leaves_nothing_stale(mined, copied, again):
    planned = again(min_lines=6)
    assert planned.proofs["M2"].key == mined[1].proofs["M3"].key
    assert not copied.proof_path("shop", "M3").exists()
    assert not copied.hints_dir("shop", "M3").exists()
    assert not any("slug" in path.read_text() for path in copied.hints_dir("shop", "M1").iterdir())


def test_a_milestone_with_episodes_keeps_its_id(mined, copied, again):
    record_episode(copied, "M3", mined[1].proofs["M3"])
    planned = again(min_lines=6)
    assert list(planned.proofs) == ["M1", "M3"]
    assert planned.proofs["M3"].key == mined[1].proofs["M3"].key


def test_episodes_never_pass_to_another_milestone(mined, copied, again):
    record_episode(copied, "M1", mined[1].proofs["M1"])
    with pytest.raises(InputError, match="has episodes of M1"):
        again(min_lines=6)
    assert list(again(min_lines=6, force=True).proofs) == ["M2", "M3"]
    assert again().proofs["M1"].key == mined[1].proofs["M1"].key


def test_the_users_hints_and_dockerfile_are_kept_with_their_milestone(mined, copied, again):
    note = copied.hints_dir("shop", "M2") / "L1-mine.md"
    note.write_text("Think of percentages.")
    copied.dockerfile_path("shop").write_text("FROM mine\n")
    planned = again(min_lines=6)
    assert planned.proofs["M2"].key == mined[1].proofs["M2"].key
    assert note.read_text() == "Think of percentages."
    assert copied.dockerfile_path("shop").read_text() == "FROM mine\n"


def test_a_lost_plan_comes_back_the_same(mined, copied, again):
    again()
    before = copied.plan_path("shop").read_text()
    copied.plan_path("shop").unlink()
    again()
    assert copied.plan_path("shop").read_text() == before


def test_another_source_cannot_take_the_name(copied, tmp_path):
    other = Repo(tmp_path / "other")
    other.commit("Start", {"a.py": ""})
    with pytest.raises(InputError, match=r"already has a chain 'shop'.*--name"):
        plan(copied, str(other.path), name="shop")


def test_a_second_command_says_why_it_cannot_go_on(copied, again):
    with copied.lock("plan shop"), pytest.raises(BusyError):
        again()
