from datetime import UTC, datetime
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from harnessforge.records.hints import HintText
from harnessforge.records.steps import Action, Step
from harnessforge.rollout.mentor import Mentor
from harnessforge.settings.run import MentorSettings
from harnessforge.signals import Tracker

FAILURE = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n{}\n'
MOVES = {
    "edit": {"action": Action(type="edit_file", tool="bash", content="sed -i x a.py"), "files_touched": ("a.py",)},
    "fail": {
        "action": Action(type="run_test", tool="bash", content="pytest"),
        "observation": FAILURE.format("KeyError: 'a'"),
        "exit_code": 1,
    },
    "other": {
        "action": Action(type="run_test", tool="bash", content="pytest"),
        "observation": FAILURE.format("TypeError: b"),
        "exit_code": 1,
    },
    "look": {"action": Action(type="search", tool="bash", content="ls")},
    "ask": {"action": Action(type="ask_mentor", tool="ask_mentor", content="?")},
}
moves = st.lists(st.sampled_from(sorted(MOVES)), min_size=20, max_size=70)
levels = st.sets(st.integers(1, 4))


def advised(names, settings, available, restart_at=None):
    mentor = Mentor(settings, lambda: [HintText(level, f"hint {level}", "plan") for level in sorted(available)])
    steps, tracker = [], Tracker()
    for turn, name in enumerate(names, 1):
        if turn == restart_at:
            tracker = Tracker()
            for step in steps:
                tracker.add(step)
        steps.append(
            Step(
                repo="r", milestone_id="M1", milestone_desc="", turn_id=turn, timestamp=datetime.now(UTC), **MOVES[name]
            )
        )
        tracker.add(steps[-1])
        mentor.advise(steps, tracker)
    return [(step.turn_id, step.mentor_hint.level) for step in steps if step.mentor_hint]


@given(moves, levels, st.sampled_from(["rules", "failures"]))
def test_hints_come_after_the_silence_in_order_and_once_each(names, available, policy):
    hints = advised(names, MentorSettings(policy=policy), available)
    assert [level for _, level in hints] == sorted(available)[: len(hints)]
    assert all(turn > 8 for turn, _ in hints)


@given(moves, levels)
def test_under_the_rules_hints_are_five_turns_apart(names, available):
    assert all(b - a >= 5 for (a, _), (b, _) in pairwise(advised(names, MentorSettings(), available)))


@given(moves, st.integers(1, 70), st.sampled_from(["rules", "failures"]))
def test_a_resume_changes_no_hint(names, turn, policy):
    settings = MentorSettings(policy=policy)
    assert advised(names, settings, {1, 2, 3, 4}, restart_at=turn) == advised(names, settings, {1, 2, 3, 4})


@given(moves)
def test_off_releases_nothing(names):
    assert advised(names, MentorSettings(policy="off"), {1, 2, 3, 4}) == []


def test_a_dev_that_never_tests_gets_help_too():
    assert advised(["look"] * 30, MentorSettings(), {1, 3}) == [(12, 1), (17, 3)]
