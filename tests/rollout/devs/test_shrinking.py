from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from harnessforge.records.conversation import conversation
from harnessforge.records.episode import Seat
from harnessforge.records.messages import Message, Reply, ToolCall
from harnessforge.records.steps import Action, Hint, Shrink, Step
from harnessforge.rollout.devs.shrinking import halved

SEAT = Seat(dev="builtin", prompt=(Message(role="system", content="s"), Message(role="user", content="task")))


def history(turns):
    """Each turn is the length of its prose, and of each of its outputs. The first gets a hint."""
    steps = []
    for turn, (prose, outputs) in enumerate(turns, 1):
        calls = tuple(ToolCall(f"{turn}-{n}", "bash", "{}") for n in range(len(outputs)))
        for call, size in zip(calls, outputs, strict=True):
            action = Action(type="other", tool="bash", call_id=call.id)
            step = Step(
                repo="r", milestone_id="M1", milestone_desc="", turn_id=turn, timestamp=datetime.now(UTC), action=action
            )
            step.observation, step.reply = (
                "o" * size,
                Reply(text="p" * prose, calls=calls) if call is calls[0] else None,
            )
            steps.append(step)
    steps[0].mentor_hint = Hint(level=1, content="THE HINT", source="plan", trigger="asked")
    return steps


SIZES = st.integers(0, 3000)


@given(st.lists(st.tuples(SIZES, st.lists(SIZES, min_size=1, max_size=3)), min_size=1, max_size=20), st.booleans())
def test_each_cut_is_smaller_and_keeps_the_task_the_help_and_the_pairing(turns, drop_reasoning):
    steps, shrink, sizes = history(turns), Shrink(), []
    while shrink:
        messages = conversation(SEAT, steps, shrink)
        sizes.append(sum(len(m.content) + 2 * len(m.calls) for m in messages))
        assert [call.id for m in messages for call in m.calls] == [m.call_id for m in messages if m.role == "tool"]
        assert messages[1].content.startswith("task") and sum("THE HINT" in m.content for m in messages) == 1
        shrink = halved(SEAT, steps, shrink, drop_reasoning=drop_reasoning)
    assert sizes == sorted(set(sizes), reverse=True) and len(sizes) < 20


def test_old_output_goes_before_any_turn_does():
    shrink = halved(SEAT, history([(50, [2000])] * 20), None, drop_reasoning=False)
    assert shrink.drop_before == 0 and 10 <= shrink.hide_output_before <= 13
