"""The real mini-swe-agent, OpenHarness and Claude Code in the Dev's seat."""

import json
import shlex

import pytest
from msgspec.structs import replace
from support.chains import SOLVE
from support.endpoint import Refusal, Stall, bash, call, submit, together
from support.solution import SOLUTION, essence, only_episode

from harnessforge.records.conversation import conversation
from harnessforge.records.messages import ToolCall
from harnessforge.records.trajectory import trajectories

pytestmark = pytest.mark.heavy
every = pytest.mark.parametrize("dev", ["mini-swe-agent", "openharness", "claude-code"])
FINISH = [bash(SOLVE["M1"]), submit()]
MARKER = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def spelt(dev, reply):
    """A reply as a model would write it under this scaffold."""

    def one(made):
        if dev == "claude-code" and made.name in ("bash", "submit", "ask_mentor"):
            return replace(made, name=f"mcp__harnessforge__{made.name}")
        if dev == "mini-swe-agent" and made.name in ("submit", "ask_mentor"):
            question = made.parsed().get("question")
            command = f"ask_mentor {shlex.quote(question)}" if question else f"echo {MARKER}"
            return ToolCall("", "bash", json.dumps({"command": command}))
        return made

    return replace(reply, calls=tuple(map(one, reply.calls))) if hasattr(reply, "calls") else reply


@pytest.fixture
def work(forge, offline):
    def run(dev, script, command=("run", "shop", "--milestone", "M1"), status=0, model="claude-haiku-4-5", **options):
        done, requests = offline(
            arguments=[*command, *["--dev", dev] * (command[0] == "run"), "--dir", forge.root],
            script=[spelt(dev, reply) for reply in script],
            provider="anthropic" if dev == "claude-code" else "openai",
            model=model,
            **options,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return requests if status == 0 else done.stderr

    return run


def assert_recorded_as_sent(episode, request):
    """Claude Code puts two lines of its own before the system prompt."""
    messages = [m for m in conversation(episode.info.seat, episode.steps()) if m.turn < request.turn]
    before, found, after = request.text.partition("\n".join(m.content for m in messages if m.content))
    assert found and not after, request.text
    assert len(before.splitlines()) == (2 if episode.info.seat.dev == "claude-code" else 0)
    offered = [tool.get("function", tool)["name"] for tool in request.body["tools"]]
    assert offered == [tool.name for tool in episode.info.seat.tools]
    assert episode.info.seat.fidelity == "full"


@every
def test_one_solution_is_recorded_as_under_the_builtin_dev(forge, work, builtin, dev):
    requests = work(dev, SOLUTION)
    episode = only_episode(forge)
    assert essence(episode) == builtin and len(requests) == len(SOLUTION)
    assert_recorded_as_sent(episode, requests[-1])
    replies = [(step.reply.text, step.reply.reasoning) for step in episode.steps()]
    assert replies == [(reply.text, reply.reasoning) for reply in SOLUTION]
    assert episode.result().usage.input == sum(request.size // 4 for request in requests)
    own_words = {"mini-swe-agent": '"returncode": 1', "openharness": "You are OpenHarness", "claude-code": "Claude"}
    assert own_words[dev] in requests[-1].text


@every
def test_parallel_calls_long_output_and_replies_with_no_call(forge, work, dev):
    script = [together(bash("seq 20000"), bash(f"echo; echo {MARKER}")), "Let me think.", call("bash"), *FINISH]
    requests = work(dev, script)
    episode = only_episode(forge)
    assert [(step.turn_id, step.malformed) for step in episode.steps()][:4] == [(1, 0), (1, 0), (2, 1), (3, 1)]
    assert (episode.result().status, episode.result().failed_submissions) == ("success", 0)
    assert_recorded_as_sent(episode, requests[-1])


@every
def test_no_command_runs_outside_the_sandbox(forge, work, tmp_path, dev):
    secret, escaped = tmp_path / "secret", tmp_path / "escaped"
    secret.write_text("only-on-the-host")
    command = f"cat {secret}; mkdir -p {tmp_path}; echo x > {escaped} && echo written in $PWD"
    forge.hints_dir("shop", "M1").mkdir(parents=True)
    (forge.hints_dir("shop", "M1") / "L0-title").write_text(f"See @{secret}")
    own_tools = [
        call("Bash", command=command),
        call("Read", file_path=str(secret)),
        call("read_file", path=str(secret)),
        call("write_file", path=str(escaped), content="x"),
    ]
    requests = work(dev, [bash(command), together(*own_tools), *FINISH])
    steps = only_episode(forge).steps()
    assert "written in /workspace" in steps[0].observation and all(step.malformed for step in steps[1:5])
    assert not escaped.exists() and "only-on-the-host" not in requests[-1].text and f"@{secret}" in requests[0].text
    assert not [path for path in (tmp_path / "home").rglob("*") if path.is_file()]
    # Claude Code answers a call to an unknown tool in its own words, which the record does not hold.
    assert only_episode(forge).info.seat.fidelity == ("tool_calls" if dev == "claude-code" else "full")


@every
def test_a_provider_fault_is_an_error_and_the_run_goes_on_later(forge, work, dev):
    assert "out of order" in work(dev, [bash("echo kept > note"), *[Refusal(400, "out of order")] * 3], status=1)
    assert (only_episode(forge).result().status, len(only_episode(forge).steps())) == ("error", 1)
    later = [replace(reply, calls=(replace(reply.calls[0], id=f"later_{n}"),)) for n, reply in enumerate(FINISH)]
    requests = work(dev, later)
    episode = only_episode(forge)
    assert episode.result().status == "success" and b"+kept" in episode.diff_path.read_bytes()
    if dev == "claude-code":
        assert "$ echo kept > note" in requests[0].text and episode.info.seat.fidelity == "tool_calls"
    else:
        assert_recorded_as_sent(episode, requests[-1])


@every
def test_the_cost_limit_pauses_a_scaffold(forge, work, dev):
    settings = forge.root / "harnessforge.toml"
    settings.write_text(settings.read_text() + "[model.prices]\ninput = 0\noutput = 1000\n")
    command = ("run", "shop", "--max-cost", "2.5")
    assert "Paused" in work(dev, [bash("ls")] * 9, command, status=1, usage={"output": 1000})
    assert [step.token_usage.cost for step in only_episode(forge).steps()] == [1, 1, 1]


def test_a_fork_of_a_mini_swe_agent_episode_keeps_its_wording(forge, work):
    work("mini-swe-agent", SOLUTION)
    settings = forge.root / "harnessforge.toml"
    settings.write_text(settings.read_text() + "jobs = 1\ndev = 'mini-swe-agent'\n[fork]\nsamples = 1\npoints = 1\n")
    hinted, unhinted = work("mini-swe-agent", FINISH * 2, ("fork",))[::2]
    assert [found.result().status for found in trajectories(forge)] == ["success"] * 3
    assert "whole cents" in hinted.last and "whole cents" not in unhinted.last
    assert '"returncode"' in hinted.last and '"returncode"' in unhinted.last


def test_claude_code_is_stopped_if_it_offers_a_tool_of_its_own(forge, work, claude, tmp_path):
    wrapper = tmp_path / "claude-with-read"
    wrapper.write_text(f'#!/bin/sh\nexec {claude} "$@" --tools Read\n')
    wrapper.chmod(0o755)
    settings = forge.root / "harnessforge.toml"
    settings.write_text(settings.read_text().replace(str(claude), str(wrapper)))
    assert "outside the sandbox (Read)" in work("claude-code", FINISH, status=1)
    assert not only_episode(forge).steps()


def test_under_claude_code_a_reply_that_never_ends_never_runs(forge, work):
    settings = forge.root / "harnessforge.toml"
    settings.write_text(settings.read_text().replace("retries = 0", "retries = 0\ntimeout = 8"))
    assert "Claude Code stopped" in work("claude-code", [Stall(spelt("claude-code", bash("touch half")))], status=1)
    assert (only_episode(forge).result().status, only_episode(forge).steps()) == ("error", [])


def test_claude_code_spends_nothing_more_once_the_run_is_killed(forge, offline):
    arguments = ["run", "shop", "--dev", "claude-code", "--dir", forge.root]
    assert offline(arguments=arguments, reply=spelt("claude-code", bash("ls")), kill_at=3) == 3


def test_a_missing_claude_code_is_said_before_any_work(forge, work, claude, tmp_path):
    settings = forge.root / "harnessforge.toml"
    settings.write_text(settings.read_text().replace(str(claude), str(tmp_path / "none")))
    assert "npm install" in work("claude-code", [], status=2)
    assert not trajectories(forge)
