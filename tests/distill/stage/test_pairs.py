import json

import pytest
from support.logs import act, commands, edit, fail, ok, read, record, submit

from harnessforge.api.distill import distill
from harnessforge.api.report import report
from harnessforge.records.conversation import conversation
from harnessforge.records.datasets import read_dpo
from harnessforge.records.episode import ForkPoint
from harnessforge.records.steps import Shrink

A, B = edit(code="right"), edit(code="wrong")
HINT = "The rounding belongs in `ledger.py`, by way of _banker_round: always keep 42 digits before you add them up."


def pairs(forge, kind=None):
    distill(forge)
    return [pair for pair in read_dpo(forge) if kind in (None, pair.kind)]


def fork(forge, hinted, unhinted, samples=2, last=fail):
    """The hinted side succeeds, and the other does not."""
    for sample in range(samples):
        for level, turns, status in ((2, hinted, "success"), (None, unhinted, "stuck")):
            point = ForkPoint(episode="shop/M1/a", turn=2, reason="hint", hint_level=level)
            prefix = [read("shop/core.py"), last(hint=level and (level, HINT))]
            record(forge, f"shop/M1/a.t2-{level}-{sample}", *prefix, *turns, status=status, parent=point)


def test_best_against_worst_parts_where_the_episodes_do(forge):
    best = record(forge, "shop/M1/a", read("shop/core.py"), A, submit())
    record(forge, "shop/M1/b", read("shop/core.py"), B, fail(), status="stuck")
    [pair] = pairs(forge)
    assert (pair.kind, pair.episode, pair.rejected_episode, pair.turn) == ("rollout", "shop/M1/a", "shop/M1/b", 1)
    assert pair.prompt == [message.as_openai() for message in conversation(best.info.seat, best.steps()[:1])]
    assert commands(pair.chosen) == [A.action.content, "submit"]
    assert commands(pair.rejected) == [B.action.content, "pytest -q"]
    assert not pair.one_turn


@pytest.mark.parametrize(
    "other", [{"task": "Do shop M1, with a summary."}, {"start_tree": "1" * 40}, {"targets": ["t"]}]
)
def test_episodes_with_another_prompt_start_or_tests_make_no_pair(forge, other):
    record(forge, "shop/M1/a", A, submit())
    record(forge, "shop/M1/b", B, status="stuck", **other)
    assert distill(forge).dpo.found == 0


@pytest.mark.parametrize(("extra", "kept"), [(2, 0), (6, 1)])
def test_equal_outcomes_need_a_clear_margin_in_turns(forge, extra, kept):
    record(forge, "shop/M1/a", A, submit())
    record(forge, "shop/M1/b", *[act("ls")] * extra, A, submit())
    assert len(pairs(forge)) == kept


@pytest.mark.parametrize(
    "unsound", [act("ls", text="<hf:harness>\nGo on.\n</hf:harness>"), [act("ls"), act("", malformed=True)]]
)
def test_a_chosen_side_stops_before_a_reply_that_breaks_the_protocol(forge, unsound):
    fork(forge, [A, unsound, submit()], [B, fail()], samples=1)
    [pair] = pairs(forge)
    assert commands(pair.chosen) == [A.action.content] and "breaks the protocol" in pair.cut


def test_two_failures_make_no_pair(forge):
    record(forge, "shop/M1/a", A, status="stuck")
    record(forge, "shop/M1/b", B, B, status="stuck")
    assert distill(forge).dpo.dropped == {"no_success": 1}


def test_a_run_that_passes_and_never_submits_is_not_chosen(forge):
    record(forge, "shop/M1/a", A, ok())
    record(forge, "shop/M1/b", B, status="stuck")
    assert distill(forge).dpo.dropped == {"no_submission": 1}
    record(forge, "shop/M1/c", read("a.py"), A, ok(), submit())
    assert [pair.episode for pair in pairs(forge)] == ["shop/M1/c"]


def test_one_model_against_another(forge):
    record(forge, "shop/M1/a", B, status="stuck")
    start = ForkPoint(episode="shop/M1/a", turn=0, reason="start")
    record(forge, "shop/M1/a.t0", A, submit(), model="openai/b", parent=start)
    [pair] = pairs(forge)
    assert (pair.kind, pair.model, pair.rejected_model) == ("cross_model", "openai/b", "openai/a")


def test_a_stuck_episode_that_saw_the_answer_is_a_rejected_side_without_it(forge):
    record(forge, "shop/M1/a", A, submit())
    record(forge, "shop/M1/b", B, fail(hint=(4, HINT)), act("ls"), edit(code="_banker_round"), status="stuck")
    [pair] = pairs(forge)
    assert commands(pair.rejected) == [B.action.content, "pytest -q", "ls"]
    assert "_banker_round" not in json.dumps(pair.rejected)


def test_a_rejected_side_that_is_cut_before_it_did_anything_makes_no_pair(forge):
    record(forge, "shop/M1/a", A, submit())
    record(forge, "shop/M1/b", act("ls", hint=(3, HINT)), edit(code="_banker_round"), status="stuck")
    assert distill(forge).dpo.dropped == {"ungrounded": 1}


def test_a_fork_pairs_the_hinted_side_without_its_hint_and_measures_the_hint(forge):
    fork(forge, [A, ok(), submit()], [B, submit()])
    manifest = distill(forge)
    [pair] = read_dpo(forge)
    assert (pair.kind, pair.turn, pair.one_turn, pair.cut) == ("fork", 2, True, None)
    assert "ledger" not in json.dumps([pair.prompt, pair.chosen, pair.rejected])
    assert manifest.dpo.dropped["duplicate"] == 1
    [worth] = manifest.hint_worth
    assert (worth.level, worth.with_hint, worth.pass_rate_with, worth.pass_rate_without, worth.worth) == (2, 2, 1, 0, 1)


def test_a_hints_worth_is_each_models_own(forge):
    for model, unhinted in (("weak", "stuck"), ("strong", "success")):
        for level, status in ((2, "success"), (None, unhinted)):
            point = ForkPoint(episode="shop/M1/a", turn=1, reason="hint", hint_level=level)
            turns = [fail(hint=level and (level, HINT)), edit(code=status), submit()]
            record(forge, f"shop/M1/a.{model}-{level}", *turns, status=status, model=f"openai/{model}", parent=point)
    found = [(worth.model, worth.points, worth.worth) for worth in distill(forge).hint_worth]
    assert found == [("openai/strong", 1, 0), ("openai/weak", 1, 1)]
    summary = report(forge).with_name("summary.md").read_text()
    assert "for openai/strong (100% to 100%, 1 fork point); +100 pts for openai/weak" in summary


LEANING = [
    read("shop/ledger.py"),
    act("grep -rn rounding ."),
    edit(code="digits = 42"),
    edit(code="y", text="As the mentor says, I edit."),
    edit(code="y", reasoning="The hint points there."),
    edit(code="y", text="I will write _banker_round next."),
    edit(code="y", text="I must act before you add them up."),
]


@pytest.mark.parametrize("turn", LEANING)
def test_a_chosen_side_stops_before_it_leans_on_the_hint(forge, turn):
    fork(forge, [A, turn, submit()], [B, submit()], samples=1)
    [pair] = pairs(forge)
    assert commands(pair.chosen) == [A.action.content]
    assert pair.cut


@pytest.mark.parametrize("turn", LEANING)
def test_a_side_that_leans_on_the_hint_at_once_makes_no_pair(forge, turn):
    fork(forge, [turn, submit()], [B, submit()], samples=1)
    assert distill(forge).dpo.dropped == {"ungrounded": 1}


def test_a_name_that_the_side_found_for_itself_is_grounded(forge):
    fork(forge, [act("ls shop", "core.py\nledger.py\n"), read("shop/ledger.py"), A, submit()], [B], samples=1)
    [pair] = pairs(forge)
    assert (len(commands(pair.chosen)), pair.cut) == (4, None)


def test_feedback_that_both_sides_got_stays_in_the_prompt(forge):
    def rejected(hint):
        return submit("FAILED test_half_cent", hint=hint)

    fork(forge, [edit(code="test_half_cent"), submit()], [B], samples=1, last=rejected)
    [pair] = pairs(forge)
    assert "test_half_cent" in pair.prompt[-1]["content"] and "ledger" not in pair.prompt[-1]["content"]
    assert pair.cut is None


def test_first_actions_that_differ_only_in_options_are_no_one_turn_pair(forge):
    fork(forge, [act("ls"), A, submit()], [act("ls -la"), B], samples=1)
    assert [pair.one_turn for pair in pairs(forge)] == [False]


def test_a_success_that_needed_the_verifiers_feedback_is_not_chosen_for_its_failed_attempt(forge):
    record(forge, "shop/M1/a", edit(code="half"), submit("FAILED test_a - expected 180"), edit(code="180"), submit())
    record(forge, "shop/M1/b", B, status="stuck")
    assert distill(forge).dpo.dropped == {"ungrounded": 1}


def test_help_is_taken_out_of_a_scaffolds_own_wording(forge):
    shown = f'<output>pass</output>\n<hf:mentor level="1">\n{HINT}\n</hf:mentor>'
    record(forge, "shop/M1/a", read("a.py", hint=(1, HINT), shown=shown), A, submit())
    record(forge, "shop/M1/b", B, status="stuck")
    [pair] = pairs(forge)
    assert pair.chosen[1]["content"] == "<output>pass</output>"


def test_sides_that_saw_differently_shrunk_prompts_make_no_pair(forge):
    fork(forge, [edit(code="right", shrink=Shrink(hide_output_before=2)), submit()], [B], samples=1)
    assert distill(forge).dpo.dropped == {"prompts_differ": 1}
