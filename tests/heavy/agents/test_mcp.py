"""`serve` with a real MCP client."""

import pytest
from support.chains import SOLVE, SUBMIT
from support.solution import SOLUTION, essence, only_episode

from harnessforge.api.distill import distill
from harnessforge.records.trajectory import trajectories

pytestmark = pytest.mark.heavy
TASK = ("task", {})


def bash(command):
    return "bash", {"command": command}


@pytest.fixture
def client(forge, offline):
    return lambda calls, *options: offline(arguments=["serve", "shop", "--dir", forge.root, *options], calls=calls)


def test_one_solution_is_recorded_as_under_the_builtin_dev_and_stays_out_of_sft(forge, client, builtin):
    calls = [(reply.calls[0].name, reply.calls[0].parsed()) for reply in SOLUTION]
    tools, answers = client([TASK, *calls, TASK], "--milestone", "M1")
    episode = only_episode(forge)
    assert tools == ["task", "bash", "submit", "ask_mentor"]
    assert essence(episode) == builtin and episode.info.seat.fidelity == "tool_calls"
    assert "Add discounts." in answers[0] and "whole cents" in answers[3] and "finished" in answers[-1]
    distill(forge)
    assert not (forge.datasets_dir / "sft.jsonl").read_text()


def test_a_client_works_a_chain_and_may_leave_and_come_back(forge, client):
    _, answers = client([TASK, bash(SOLVE["M1"]), SUBMIT, bash("touch stray"), TASK, bash(SOLVE["M2"])])
    assert "Call task first" in answers[3] and "Add tax." in answers[4]
    assert [found.result() and found.result().status for found in trajectories(forge)] == ["success", None]
    _, answers = client([TASK, SUBMIT, TASK, bash(SOLVE["M3"]), SUBMIT, TASK])
    assert "1 turns are used" in answers[0] and "finished" in answers[-1]
    assert [(found.result().status, found.result().total_turns) for found in trajectories(forge)] == [
        ("success", 2)
    ] * 3


def test_no_command_runs_outside_the_sandbox(client, tmp_path):
    (tmp_path / "secret").write_text("only-on-the-host")
    command = f"cat {tmp_path}/secret; mkdir -p {tmp_path}; echo x > {tmp_path}/escaped && echo written in $PWD"
    _, (_, ran, refused) = client([TASK, bash(command), ("shell", {"command": command})])
    assert "written in /workspace" in ran and "only-on-the-host" not in ran and "no tool named" in refused
    assert not (tmp_path / "escaped").exists()
