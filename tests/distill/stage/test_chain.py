"""Real episodes, run in the sandbox and graded by the hidden tests."""

import json
import shutil
from functools import partial

import pytest
from support.chains import CHANGES, OWN_DISCOUNT, SOLVE, SUBMIT, TEST, insert, play, shop_forge
from support.endpoint import Endpoint, bash, submit
from support.logs import commands, outputs, trained_turns
from support.repos import cli

from harnessforge.api.distill import distill
from harnessforge.api.export import export
from harnessforge.api.run import fork, run
from harnessforge.errors import InputError, RefusedError
from harnessforge.records.cards import read_analyses, read_cards
from harnessforge.records.datasets import read_dpo, read_sft
from harnessforge.records.documents import write_yaml
from harnessforge.records.files import write_json
from harnessforge.records.forge import Forge
from harnessforge.records.plan import read_plan, read_proof
from harnessforge.records.store import Store


def rewrite(body):
    """Puts `discount` at the end of the module, in the place of any earlier try."""
    return f"git checkout -q shop/prices.py; printf '\\n\\ndef discount(price, percent):\\n{body}' >> shop/prices.py"


READ = "cat shop/prices.py"
CHECK = "python -c 'import shop.prices as p; assert p.discount(200, 10) == 180, \"wrong\"'"
HALF = rewrite("    return price - price * percent // 100\\n")
RANGE = "sed -i '/^def discount/a\\    if percent > 100: raise ValueError' shop/prices.py"
JUNK = [f"echo 'rate_{n} = {n}' >> shop/__init__.py" for n in range(3)]
STUCK_THEN_SOLVED = [
    *(READ, "ls", "ls shop"),
    *(turn for junk in JUNK for turn in (junk, CHECK)),
    "git checkout shop/__init__.py",
    *(rewrite("    return price\\n"), CHECK, HALF, CHECK, RANGE, SUBMIT),
]


def continuation(request):
    """Only a fork that was given the hint finds the solution."""
    steps = [bash(SOLVE["M1"] if "whole cents" in request.text else "touch shop/guess.py"), submit()]
    return steps[min(request.turn - 10, 1)]


@pytest.fixture(scope="module")
def distilled(tmp_path_factory):
    forge = shop_forge(tmp_path_factory.mktemp("chain") / "forge", fork={"samples": 1, "points": 1})
    play(forge, {"M1": STUCK_THEN_SOLVED, "M2": [READ, SOLVE["M2"], SUBMIT], "M3": [READ, TEST]})
    with Endpoint(continuation, model="script") as endpoint:
        fork(forge.configured(model=endpoint.settings())).raise_errors()
    return forge, distill(forge)


@pytest.fixture
def copy(distilled, tmp_path):
    return Forge(shutil.copytree(distilled[0].root, tmp_path / "copy"))


def cards_of(forge):
    return {(card.milestone_id, card.kind): card for card in read_cards(forge)}


def test_a_card_tells_the_story_of_its_best_episode(distilled):
    forge, _ = distilled
    card = cards_of(forge)["M1", "milestone"]
    assert (card.task_id, card.license, card.total_turns, card.hints_received) == (
        "shop-M1-add-discounts",
        "MIT",
        16,
        1,
    )
    assert [(point.turn, point.passed) for point in card.progress if point.turn > 9] == [
        (10, 0),
        (11, 0),
        (13, 1),
        (15, 2),
    ]
    moments = {moment.type: moment.turn for moment in card.key_moments}
    assert moments == {"first_test_run": 5, "stuck": 9, "hint_received": 9, "direction_change": 11, "all_pass": 15}
    assert [(s.start, s.end, s.hint_level, s.resolution) for s in card.stuck_segments] == [(3, 12, 1, "hint")]
    assert (card.rl_value, card.difficulty.lowest_hint_level, card.difficulty.episodes) == ("high", 1, 1)
    formats = card.training_formats
    files = [card.trajectory_file, formats.sft, formats.dpo_chosen, formats.dpo_rejected, formats.stuck_segment]
    assert all((forge.root / file).stat().st_size for file in files)
    assert next(read_analyses(forge)).gradual


def test_tasks_are_graded_by_what_they_took(distilled):
    forge, manifest = distilled
    cards = cards_of(forge)
    quick, unsolved = cards["M2", "milestone"], cards["M3", "milestone"]
    assert (quick.rl_value, quick.difficulty.level, unsolved.rl_value, unsolved.difficulty.level) == (
        "low",
        1,
        "medium",
        5,
    )
    assert unsolved.training_formats.sft is None
    assert manifest.useful_tasks == 3
    assert [criterion.met for criterion in manifest.go_no_go] == [False, True, None, None]


def test_a_stuck_point_is_a_task_that_starts_from_its_snapshot(distilled):
    forge, _ = distilled
    card = cards_of(forge)["M1", "stuck_point"]
    assert (card.turn, card.rl_value, card.difficulty.episodes) == (9, "high", 3)
    assert "rate_2 = 2" in Store(forge.store_path("shop")).text(card.snapshot, "shop/__init__.py")


def test_a_hint_that_a_fork_was_handed_does_not_make_its_stuck_point_harder(tmp_path):
    forge = shop_forge(tmp_path / "forge", changes={"M1": CHANGES["M1"]}, fork={"samples": 1})
    play(forge, {"M1": [f"{junk}; {CHECK}" for junk in JUNK]})
    with Endpoint(lambda request: bash(SOLVE["M1"]) if request.turn == 4 else submit(), model="script") as endpoint:
        fork(forge.configured(model=endpoint.settings())).raise_errors()
    distill(forge)
    found = cards_of(forge)["M1", "stuck_point"].difficulty
    assert (found.episodes, found.unaided_pass_rate, found.level) == (3, 0.5, 1)


def test_reverted_work_is_a_negative_sample_and_not_trained(distilled):
    forge, _ = distilled
    [dead_end] = read_sft(forge, "dead_ends")
    assert trained_turns(dead_end) == [4, 6, 8]
    assert trained_turns(next(read_sft(forge))) == [1, 2, 3, 5, *range(10, 17)]


@pytest.mark.parametrize(
    ("ending", "trained"),
    [
        (["echo 'discount = min' >> shop/prices.py", HALF, CHECK, RANGE], [False, True, True, True]),
        ([HALF, RANGE, CHECK], [True, True, True]),
        ([HALF, "sed -i /^rate_0/d shop/__init__.py", CHECK, rewrite("    pass\\n"), HALF, RANGE], [True, True, True]),
    ],
)
def test_a_last_try_that_was_written_over_before_the_loop_ended_is_not_trained(tmp_path, ending, trained):
    forge, loop = shop_forge(tmp_path / "forge"), [turn for junk in JUNK for turn in (junk, CHECK)]
    play(forge, {"M1": [READ, *loop, *ending, SUBMIT]}, milestones=["M1"])
    distill(forge.configured(distill={"grading_seconds": 0}))
    [row], [segment] = read_sft(forge), read_sft(forge, "segments")
    turns = range(8, 8 + len(trained))
    assert [turn in trained_turns(row) for turn in turns] == trained
    assert (8 in trained_turns(segment)) == trained[0]


def test_real_forks_give_a_pair_and_the_hints_worth(distilled):
    forge, manifest = distilled
    [pair] = [pair for pair in read_dpo(forge) if pair.kind == "fork"]
    assert (commands(pair.chosen)[0], commands(pair.rejected)[0]) == (SOLVE["M1"], "touch shop/guess.py")
    assert pair.one_turn and "whole cents" not in json.dumps(pair.prompt)
    assert [(worth.level, worth.worth) for worth in manifest.hint_worth] == [(1, 1.0)]


def test_a_correction_is_graded_from_the_failed_edits_own_snapshot(distilled):
    forge, _ = distilled
    [pair] = [pair for pair in read_dpo(forge) if pair.kind == "correction"]
    assert (commands(pair.chosen), commands(pair.rejected)) == ([HALF], [STUCK_THEN_SOLVED[10]])
    assert (pair.turn, pair.one_turn, pair.chosen[0]["content"]) == (10, True, "")


def test_a_correction_in_a_fork_names_the_model_that_made_the_failed_edit(tmp_path):
    forge = shop_forge(tmp_path / "forge", changes={"M1": CHANGES["M1"]}, fork={"samples": 1, "points": 1})
    tries = [turn for n in range(3) for turn in (rewrite(f"    return price + {n}\\n"), CHECK)]
    [parent] = play(forge, {"M1": tries})
    mending = {7: bash(HALF), 8: bash(CHECK)}
    with Endpoint(lambda request: mending.get(request.turn, submit()), model="other") as endpoint:
        fork(forge.configured(model=endpoint.settings())).raise_errors()
    distill(forge)
    [pair] = [pair for pair in read_dpo(forge) if pair.kind == "correction"]
    assert (pair.model, pair.rejected_episode) == ("openai/other", parent)
    assert pair.rejected_model != pair.model


def test_a_correction_under_the_text_protocol_is_the_bare_call(tmp_path):
    forge = shop_forge(tmp_path / "forge", changes={"M1": CHANGES["M1"]}, run={"max_turns": 4})
    wrong = rewrite("    return price\\n")
    calls = [f"<bash>\n{command}\n</bash>" for command in (wrong, CHECK, HALF, CHECK)]
    with Endpoint([f"It said:\n```\nno\n```\n{call}" for call in calls]) as endpoint:
        run(forge.configured(model=endpoint.settings(protocol="text")), ["shop"]).raise_errors()
    distill(forge)
    [pair] = read_dpo(forge)
    assert [message["content"] for message in (*pair.rejected, *pair.chosen)] == calls[::2]


def test_a_copy_with_no_sandbox_and_no_cache_gives_the_same_bytes(distilled, copy, tmp_path):
    shutil.rmtree(copy.datasets_dir)
    bare = {"PATH": str(tmp_path), "HARNESSFORGE_CACHE": str(tmp_path / "cache")}
    done = cli("distill", "--dir", copy.root, env=bare)
    assert done.returncode == 0, done.stderr
    assert outputs(copy) == outputs(distilled[0])

    shutil.rmtree(copy.root / "grades")
    done = cli("distill", "--dir", copy.root, env=bare)
    assert (done.returncode, "snapshots are not graded" in done.stderr) == (0, True)
    assert ("M1", "stuck_point") not in cards_of(copy)


def test_a_refused_store_stops_distill_and_export_and_costs_no_dataset(copy):
    before = outputs(copy)
    (copy.root / "repos/shop.git/hooks").mkdir(exist_ok=True)
    (copy.root / "repos/shop.git/hooks/.DS_Store").touch()
    assert Store(copy.store_path("shop")).repo.is_bare
    (copy.root / "repos/shop.git/hooks/pre-auto-gc").touch()
    for work in (distill, partial(export, name="harbor")):
        with pytest.raises(RefusedError, match="pre-auto-gc"):
            work(copy)
    assert outputs(copy) == before


def test_an_untrusted_sandbox_stops_distill_and_costs_no_card(copy):
    before = outputs(copy)
    shutil.rmtree(copy.root / "grades")
    (settings := copy.root / "harnessforge.toml").write_text('[sandbox]\nkind = "none"\n')
    with pytest.raises(RefusedError, match="harnessforge trust"):
        distill(Forge(copy.root))
    assert outputs(copy) == before
    settings.unlink()
    distill(copy)
    assert outputs(copy) == before


def test_an_episode_gets_grading_time_once_unless_more_is_asked_for(copy):
    shutil.rmtree(copy.root / "grades")
    ungraded = distill(copy.configured(distill={"grading_seconds": 1e-9})).snapshots.dropped["not_graded"]
    assert distill(copy).snapshots.dropped == {"not_graded": ungraded}
    assert distill(copy, grade_more=True).snapshots.dropped == {}


def test_an_episode_is_not_given_the_card_of_other_work(copy):
    plan = read_plan(copy, "shop")
    second, third = plan.milestones[1:]
    write_json(copy.proof_path("shop", "M2"), read_proof(copy, "shop", plan, third))
    third.id = second.id
    plan.milestones[1:] = [third]
    write_yaml(copy.plan_path("shop"), plan)
    manifest = distill(copy)
    assert {card.milestone_id for card in read_cards(copy)} == {"M1"}
    assert [row.task_id for row in read_sft(copy) if "/M2/" in row.episode] == [None]
    assert any("2 episodes were run on milestones" in warning for warning in manifest.warnings)


def test_one_repository_holds_out_its_latest_milestones(copy):
    manifest = distill(copy.configured(distill={"held_out": 0.6}))
    assert manifest.held_out == ["shop/M2", "shop/M3"]
    assert [row.task_id for row in read_sft(copy, split="held_out")] == ["shop-M2-add-tax"]
    assert cards_of(copy)["M2", "milestone"].training_formats.sft == "datasets/held_out/sft.jsonl"


def test_an_exclusion_list_keeps_a_benchmarks_commits_out(copy):
    listed, before_fix = copy.root / "bench.txt", read_plan(copy, "shop").milestones[0].base_commit
    listed.write_text(f"# instances\r\n{before_fix[:9]}\r\ndjango__django-11163\r\n", encoding="utf-16")
    forge = copy.configured(distill={"exclude_commits": "bench.txt"})
    assert distill(forge).excluded == ["shop/M1"]
    assert [row.task_id for row in [*read_sft(forge), *read_dpo(forge)]] == ["shop-M2-add-tax"]
    assert {card.milestone_id for card in read_cards(forge)} == {"M2", "M3"}
    listed.write_text("main\n")
    with pytest.raises(InputError, match="line 1: 'main' is neither"):
        distill(forge)


def test_a_dev_stuck_on_its_own_check_with_the_work_done_makes_no_task(tmp_path):
    forge = shop_forge(tmp_path / "forge", changes={"M1": CHANGES["M1"]})
    wrong = "python -c 'raise KeyError(1)'"
    play(forge, {"M1": [READ, insert(OWN_DISCOUNT, "def cheapest"), wrong, JUNK[0], wrong, JUNK[1], wrong, SUBMIT]})
    assert distill(forge).tasks.dropped == {"passes_already": 1}
