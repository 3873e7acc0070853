import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnessforge.errors import InputError
from harnessforge.records.episode import EpisodeInfo, Seat
from harnessforge.records.steps import Action, Step
from harnessforge.rollout.recorder import Recorder, begin

NOW = datetime(2025, 1, 1, tzinfo=UTC)
INFO = EpisodeInfo(id="r/M1/e", repo="r", milestone_id="M1", label="e", started=NOW, seat=Seat(dev="builtin"))


def step(turn, text):
    action = Action(type="other", tool="bash")
    return Step(
        repo="r", milestone_id="M1", milestone_desc="", turn_id=turn, timestamp=NOW, action=action, observation=text
    )


@given(st.lists(st.text() | st.just("中\n\u2028\r\0"), min_size=1, max_size=5), st.data())
def test_a_log_cut_at_any_byte_keeps_its_whole_lines_and_grows_on(texts, data):
    steps = [step(turn, text) for turn, text in enumerate(texts, 1)]
    with tempfile.TemporaryDirectory() as folder:
        trajectory = begin(Path(folder), INFO, steps)
        whole = trajectory.steps_path.read_bytes()
        cut = whole[: data.draw(st.integers(0, len(whole)))]
        trajectory.steps_path.write_bytes(cut)
        assert trajectory.steps() == steps[: cut.count(b"\n")]
        recorder = Recorder(trajectory)
        for rest in steps[len(recorder.steps) :]:
            recorder.append(rest)
        assert trajectory.steps_path.read_bytes() == whole


@pytest.mark.parametrize(
    ("old", "new", "cause"), [(b'"turn_id":2', b'"turn_id":', "line 2"), (b'"format":1', b'"format":99', "newer")]
)
def test_a_damaged_or_newer_log_is_refused_and_left_alone(tmp_path, old, new, cause):
    trajectory = begin(tmp_path, INFO, [step(1, "a"), step(2, "b"), step(3, "c")])
    damaged = trajectory.steps_path.read_bytes().replace(old, new)
    trajectory.steps_path.write_bytes(damaged)
    with pytest.raises(InputError, match=cause):
        Recorder(trajectory)
    assert trajectory.steps_path.read_bytes() == damaged
