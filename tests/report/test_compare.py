import json

import pytest
from support.archive import Archive
from support.repos import cli

from harnessforge.api.report import compare
from harnessforge.errors import InputError
from harnessforge.records.episode import ForkPoint


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "forge").plan("cache", 7)


def measures(archive, a="old", b="new"):
    return {measure.name: measure for measure in compare(archive.forge, a, b).measures}


def test_a_gain_on_every_milestone_is_clear_in_the_table_and_in_json(archive):
    for number in range(1, 8):
        archive.episode(f"cache/M{number}/old-1", "stuck", turns=8)
        archive.episode(f"cache/M{number}/new-1", turns=3 + number % 2, hints={2: 1} if number > 2 else {})
    found = measures(archive)
    assert (found["Solved"].a, found["Solved"].b, found["Solved"].clear) == (0, 1, True)
    assert found["Solved without hints"].b == pytest.approx(2 / 7)
    assert not found["Solved without hints"].clear
    assert -5 <= found["Turns"].low < found["Turns"].difference < found["Turns"].high <= -4
    assert found["Turns where both solved"].milestones == 0

    table = cli("compare", "old", "new", "--dir", archive.forge.root).stdout
    assert ["Solved", "*", "0%", "100%", "+100", "pts"] in [line.split()[:6] for line in table.splitlines()]
    printed = json.loads(cli("compare", "openai/old", "new", "--json", "--dir", archive.forge.root).stdout)
    assert printed["measures"][0]["low"] == found["Solved"].low


def test_rollouts_of_one_milestone_are_one_piece_of_evidence(archive):
    for rollout in range(1, 9):
        archive.episode(f"cache/M1/old-{rollout}", "stuck", turns=1)
        archive.episode(f"cache/M1/new-{rollout}", turns=1)
    archive.episode("cache/M2/old-1", turns=1)
    archive.episode("cache/M2/new-1", "stuck", turns=1)
    solved = measures(archive)["Solved"]
    assert (solved.milestones, solved.a, solved.b, solved.low) == (2, 0.5, 0.5, None)
    assert "needs 6 milestones" in compare(archive.forge, "old", "new").notes[0]


def test_errors_forks_and_unpaired_episodes_are_left_out_and_counted(archive):
    archive.episode("cache/M1/old-1")
    archive.episode("cache/M1/new-1")
    archive.episode("cache/M1/new-2", "error")
    archive.episode("cache/M1/new-3", None)
    archive.episode("cache/M1/new-4", "stuck", parent=ForkPoint(episode="cache/M1/new-1", turn=2, reason="stuck"))
    archive.episode("cache/M2/new-1", "stuck")
    archive.episode("cache/M2/old-1", "error")
    archive.episode("cache/M3/new-1", "already_solved", turns=0)
    archive.episode("cache/M3/old-1", "stuck")
    comparison = compare(archive.forge, "old", "new")
    assert (comparison.milestones, comparison.measures[0].a, comparison.measures[0].b) == (1, 1, 1)
    assert comparison.b.left_out == {"already_solved": 1, "error": 1, "fork": 1, "unfinished": 1, "unpaired": 1}


def test_one_id_for_different_work_is_no_pair(archive):
    archive.episode("cache/M1/old-1", milestone_key="from-an-earlier-plan")
    archive.episode("cache/M1/new-1")
    with pytest.raises(InputError, match="no milestone in common"):
        compare(archive.forge, "old", "new")


def test_one_unpriced_episode_makes_its_sides_cost_unknown(archive):
    archive.episode("cache/M1/old-1", turns=2)
    archive.episode("cache/M1/new-1", turns=2)
    archive.episode("cache/M1/new-2", turns=2, price=None)
    cost = measures(archive)["Cost"]
    assert (cost.a, cost.b, cost.difference) == (0.02, None, None)


def test_whatever_else_differs_between_the_sides_is_said(archive):
    archive.episode("cache/M1/old-1", origin="scripted")
    archive.episode("cache/M1/new-1", mentor="off", start_tree=archive.proofs["cache", "M2"].start)
    notes = " ".join(compare(archive.forge, "old", "new").notes)
    assert "scripted" in notes
    assert "Mentor differs: rules in A, off in B" in notes
    assert "started from different code" in notes


def test_bad_names_get_one_clear_message(archive):
    archive.episode("cache/M1/old-1")
    with pytest.raises(InputError, match=r"No run or model is named 'new' \(runs: old\)"):
        compare(archive.forge, "old", "new")
    with pytest.raises(InputError, match="share episodes"):
        compare(archive.forge, "old", "openai/old")
