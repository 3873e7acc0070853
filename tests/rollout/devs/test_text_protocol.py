import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnessforge.records.messages import Reply
from harnessforge.rollout.devs.text_protocol import with_call
from harnessforge.rollout.tools import tools_for


def read(text):
    return [(call.name, call.parsed()) for call in with_call(Reply(text=text), tools_for("v0"), 1).calls]


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        ("Look.\n<bash>\nls\n</bash>", [("bash", {"command": "ls"})]),
        ("Let me look: <bash>ls</bash>", [("bash", {"command": "ls"})]),
        ("<bash>\r\nls\r\n</bash>\r\n", [("bash", {"command": "ls"})]),
        ("```\n<submit />\n```", [("submit", {})]),
        ("<ask_mentor>Why?</ask_mentor>", [("ask_mentor", {"question": "Why?"})]),
        ("I will call <submit/> later.", []),
        ("<bash>\nrm -r build/ca", [("bash", None)]),
        ("<think>\n<submit/>\n</think>\n<bash>ls</bash>", [("bash", {"command": "ls"})]),
        ("Perhaps\n<submit/>\n</think>\n<bash>ls</bash>", [("bash", {"command": "ls"})]),
        ("<think>\n<bash>ls</bash>", []),
        ("<bash>ls</bash>\nAll tests pass.\n<submit/>", [("bash", {"command": "ls"})]),
        (
            "<bash>\necho '</bash>' '</think>'\n<submit/>\n</bash>",
            [("bash", {"command": "echo '</bash>' '</think>'\n<submit/>"})],
        ),
    ],
)
def test_the_first_call_outside_thinking_counts(text, calls):
    assert read(text) == calls


@given(st.text(min_size=1).filter(str.strip), st.data())
def test_any_command_arrives_unchanged_and_no_cut_off_reply_runs(command, data):
    text = f"Next.\n<bash>\n{command}\n</bash>"
    assert read(text) == [("bash", {"command": command.strip()})]
    assert read(text[: data.draw(st.integers(0, len(text) - 1))]) in ([], [("bash", None)])
