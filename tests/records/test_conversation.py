from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from harnessforge.records.conversation import conversation, tool_result
from harnessforge.records.episode import Seat
from harnessforge.records.messages import Message, Reply, ToolCall
from harnessforge.records.steps import Action, Hint, Shrink, Step

PROMPT = (Message(role="system", content="rules"), Message(role="user", content="task"))
turns = st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=8)
shrinks = st.builds(Shrink, hide_output_before=st.integers(0, 9), drop_before=st.integers(0, 9))


def step(turn, call_id=None, **fields):
    action = Action(type="other", tool="bash", call_id=call_id)
    return Step(
        repo="r",
        milestone_id="M1",
        milestone_desc="",
        turn_id=turn,
        timestamp=datetime.now(UTC),
        action=action,
        **fields,
    )


def episode(shape):
    steps = []
    for turn, (count, hinted) in enumerate(shape, 1):
        calls = tuple(ToolCall(f"{turn}.{n}", "bash", "{}") for n in range(count))
        made = [step(turn, call.id, observation=f"output {call.id}") for call in calls] or [
            step(turn, notice="no call")
        ]
        made[0].reply = Reply(text=f"turn {turn}", calls=calls)
        made[-1].mentor_hint = Hint(level=1, content=f"hint {turn}!", source="", trigger="") if hinted else None
        steps += made
    return steps


@given(turns, shrinks, st.sampled_from(["tools", "text"]))
def test_any_shrink_keeps_calls_paired_and_each_hint_once(shape, shrink, protocol):
    messages = conversation(Seat(dev="d", prompt=PROMPT, protocol=protocol), episode(shape), shrink)
    assert [call.id for m in messages for call in m.calls] == [m.call_id for m in messages if m.role == "tool"]
    text = "".join(message.content for message in messages)
    assert [text.count(f"hint {turn}!") for turn in range(1, len(shape) + 1)] == [hinted for _, hinted in shape]


@given(turns, st.integers(0, 8))
def test_without_a_shrink_the_history_only_grows(shape, turn):
    seat, steps = Seat(dev="d", prompt=PROMPT), episode(shape)
    earlier = conversation(seat, [step for step in steps if step.turn_id <= turn])
    assert conversation(seat, steps)[: len(earlier)] == earlier


@given(st.lists(st.sampled_from(["<", "/", "hf:", "HF:", "mentor>", " ", "\n"])).map("".join))
def test_no_output_opens_or_closes_a_block(output):
    shown = tool_result(step(1, observation=output, feedback=output + "."))
    assert (shown.lower().count("<hf:"), shown.lower().count("</hf:")) == (1, 1)
