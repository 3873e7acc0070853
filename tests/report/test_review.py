import shutil

import pytest
from support.archive import Archive
from support.repos import cli

from harnessforge.api.report import review, review_sample
from harnessforge.errors import InputError
from harnessforge.records.reviews import read_reviews

KEY = "sk-" + "a1B2c3D4" * 4


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "forge", extra=f" [bold]中文[/bold] \x1b]0;title\x07\x1b[2J {KEY}").plan("cache")


def judged(archive):
    return {episode: (found.keep, found.note) for episode, found in read_reviews(archive.forge).items()}


def test_a_small_sample_holds_the_rare_outcomes_and_no_unfinished_episode(archive):
    for rollout in range(1, 13):
        archive.episode(f"cache/M1/run-{rollout}", turns=1)
    archive.episode("cache/M2/run-1", "stuck", turns=1)
    archive.episode("cache/M2/run-2", hints={1: 3}, turns=2)
    archive.episode("cache/M3/run-1", "error", turns=1)
    archive.episode("cache/M3/run-2", None, turns=1)
    assert {"cache/M2/run-1", "cache/M2/run-2"} < set(review_sample(archive.forge, 3))
    review(archive.forge, "M2/run-1", keep=False)
    rest = review_sample(archive.forge, 100)
    assert len(rest) == len(set(rest)) == 13
    assert "cache/M2/run-1" not in rest


def test_each_answer_is_saved_at_once_and_recorded_text_cannot_steer_the_terminal(archive):
    for milestone in ("M1", "M2", "M3"):
        archive.episode(f"cache/{milestone}/run-1", turns=4)
    first, _, third = review_sample(archive.forge)
    done = cli("review", "--dir", archive.forge.root, input="what\nf\nd\n抄了答案\nskip\nk\n\n")
    assert done.returncode == 0, done.stderr
    assert judged(archive) == {first: (False, "抄了答案"), third: (True, "")}
    assert "Kept 1, dropped 1." in done.stdout
    assert "[bold]中文[/bold]" in done.stdout
    assert "\x1b" not in done.stdout
    assert KEY[-12:] not in done.stdout

    cut_off = cli("review", "--dir", archive.forge.root, input="")
    assert (cut_off.returncode, len(judged(archive))) == (0, 2)


def test_a_named_episode_is_judged_without_a_question_and_can_be_judged_again(archive):
    archive.episode("cache/M1/run-1.t3-hinted-1")
    review(archive.forge, "run-1.t3-hinted-1", keep=True)
    assert cli("review", "run-1.t3-hinted-1", "--drop", "--note", "no", "--dir", archive.forge.root).returncode == 0
    assert judged(archive) == {"cache/M1/run-1.t3-hinted-1": (False, "no")}
    assert cli("review", "--drop", "--dir", archive.forge.root).returncode == 2


def test_a_review_does_not_pass_to_a_later_episode_of_the_same_name(archive):
    trajectory = archive.episode("cache/M1/run-1")
    review(archive.forge, trajectory.id, keep=False)
    shutil.rmtree(trajectory.folder)
    archive.episode("cache/M1/run-1")
    assert judged(archive) == {}


def test_what_cannot_be_reviewed_gets_one_clear_message(archive):
    archive.episode("cache/M1/run-1", None)
    with pytest.raises(InputError, match="not finished"):
        review(archive.forge, "run-1", keep=True)
    with pytest.raises(InputError, match="no episode of run 'other'"):
        review_sample(archive.forge, label="other")
