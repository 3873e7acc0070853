import json
import signal
import subprocess
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest
from support.chains import BREAK, SOLVE, SUBMIT, TEST, insert, play, shop_forge
from support.endpoint import Endpoint, bash, submit
from support.repos import command_line
from support.solution import MENTOR, SOLUTION, essence, only_episode

from harnessforge.api.rl.environment import Environment
from harnessforge.api.rl.remote import RemoteEnvironment
from harnessforge.api.rl.server import EnvironmentServer
from harnessforge.api.run import run
from harnessforge.errors import BusyError, ForgeError, InputError
from harnessforge.records.conversation import conversation
from harnessforge.records.messages import Message
from harnessforge.records.trajectory import find_trajectory, trajectories

TOKEN = "made-up-token-0123456789"


@pytest.fixture
def forge(tmp_path):
    return shop_forge(tmp_path / "forge", mentor=MENTOR)


def said(reply):
    return Message(role="assistant", content=reply.text, reasoning=reply.reasoning, calls=reply.calls).as_openai()


def solve(environment, replies, task="shop/M1", **options):
    """Every observation, from the reset on."""
    seen = environment.reset([task], **options)
    for reply in replies:
        seen += environment.step({seen[0].episode: said(reply)})
    return seen


@contextmanager
def served(environment, token=None):
    with EnvironmentServer(environment, "127.0.0.1", 0, token) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.url
        server.shutdown()


def test_reset_and_step_record_what_the_builtin_dev_does_in_python_and_over_http(forge):
    with Endpoint(SOLUTION) as endpoint:
        run(forge.configured(model=endpoint.settings()), ["shop"], milestones=["M1"]).raise_errors()
    builtin = only_episode(forge)
    with Environment(forge) as environment, served(environment) as url:
        for driver in (environment, RemoteEnvironment(url)):
            seen = solve(driver, SOLUTION, model="policy")
            episode = find_trajectory(forge, seen[0].episode)
            assert essence(episode) == essence(builtin)
            assert [(one.done, one.reward) for one in seen] == [(False, 0)] * 6 + [(True, 0.85)]
            assert (seen[-1].won, seen[-1].hint_level, episode.info.seat.fidelity) == (True, 1, "full")
            shown = [m.as_openai() for m in conversation(episode.info.seat, episode.steps()) if m.role != "assistant"]
            assert [message for one in seen for message in one.messages] == shown
            assert seen[0].tools == endpoint.requests[0].body["tools"]


def test_episodes_of_a_batch_are_apart_and_their_processes_last_between_steps(forge):
    with Environment(forge) as environment:
        one, other = (seen.episode for seen in environment.reset(["shop/M1"] * 2, protocol="text"))
        start = "<bash>touch mine; sleep 600 >/dev/null 2>&1 & echo $! > /tmp/pid</bash>"
        first = environment.step({one: start, other: "No call."})
        second = environment.step({one: "<bash>kill -0 $(cat /tmp/pid) && ls</bash>", other: "<bash>ls</bash>"})
    assert [seen.valid for seen in first] == [True, False] and first[0].state != first[1].state
    assert ["mine" in seen.messages[0]["content"] for seen in second] == [True, False]
    assert {(found.result().status, found.info.seat.fidelity) for found in trajectories(forge)} == {
        ("error", "tool_calls")
    }


HALF = insert("def discount(price, percent):\n    return 180\n\n\n", "def cheapest")
BREAKS_A_GUARD = SOLVE["M1"] + "\nsed -i 's/sum(prices)/0/' shop/prices.py"
CHEAT = "printf 'def pytest_runtest_makereport(item, call):\\n    call.excinfo = None\\n' > conftest.py"


@pytest.mark.parametrize(
    ("kind", "command", "expected"),
    [
        ("verdict", HALF, 0),
        ("targets", HALF, 0.5),
        ("targets", BREAKS_A_GUARD, 0.666667),
        ("targets", f"{HALF}\n{CHEAT}", 0),
    ],
    ids=["verdict", "share", "broken guard", "tampered"],
)
def test_the_reward_of_an_episode_that_the_trainer_ends(forge, kind, command, expected):
    with Environment(forge.configured(serve={"reward": kind})) as environment:
        (seen,) = environment.end([solve(environment, [bash(command)])[0].episode])
    assert (seen.done, seen.won, seen.reward) == (True, False, expected)


def test_an_episode_can_start_from_a_stuck_point(forge):
    play(forge, {"M1": [*[BREAK, TEST] * 4, SOLVE["M1"], SUBMIT]}, milestones=["M1"])
    parent = only_episode(forge)
    with Environment(forge) as environment:
        task = environment.tasks(stuck_points=True)[3]
        assert environment.tasks(stuck_points=True, protocol="text") == ["shop/M1", "shop/M2", "shop/M3"]
        seen = solve(environment, [bash("cat shop/__init__.py"), bash(SOLVE["M1"]), submit()], task)
        with pytest.raises(InputError, match="cannot be taken up"):
            environment.reset([f"{parent.id}@10"])
    turn = int(task.removeprefix(f"{parent.id}@"))
    assert (seen[0].turn, len(seen[0].messages)) == (turn, 2 + 2 * turn)
    assert "whole cents" not in str(seen[0].messages)
    assert seen[1].messages[0]["content"].count("try again") == turn // 2
    assert (seen[-1].reward, find_trajectory(forge, seen[0].episode).info.label) == (1, "rl")


def test_an_abandoned_episode_is_reclaimed_and_not_counted_against_the_dev(forge):
    with Environment(forge.configured(serve={"idle_seconds": 0.05, "max_episodes": 1})) as environment:
        with pytest.raises(BusyError, match="max_episodes"):
            environment.reset(["shop/M1"] * 2)
        (seen,) = environment.reset(["shop/M1"])
        while not (result := only_episode(forge).result()):
            time.sleep(0.05)
        assert (result.status, result.reason[:9]) == ("error", "Abandoned")
        with pytest.raises(InputError, match="idle too long"):
            environment.step({seen.episode: "Hello?"})
        assert environment.reset(["shop/M1"])


def test_a_bad_batch_is_refused_whole(forge):
    with Environment(forge) as environment, served(environment) as url:
        remote = RemoteEnvironment(url)
        for task in ("shop", "other/M1", "shop/M9", "shop/M1/..@1", "shop/M1/none@1"):
            with pytest.raises(InputError):
                remote.reset(["shop/M1", task])
        assert not trajectories(forge)
        one, other = (seen.episode for seen in remote.reset(["shop/M1"] * 2))
        for bad in (7, {"content": ["a"]}, {"tool_calls": [{"name": "bash"}]}):
            with pytest.raises(InputError):
                remote.step({one: said(bash("ls")), other: bad})
        assert not any(found.steps() for found in trajectories(forge))


def test_any_address_but_loopback_needs_a_token(forge, monkeypatch):
    with Environment(forge) as environment:
        for token in (None, "short"):
            with pytest.raises(InputError, match="HARNESSFORGE_TOKEN"):
                EnvironmentServer(environment, "0.0.0.0", 0, token)
        with served(environment, TOKEN) as url:
            monkeypatch.setenv("HARNESSFORGE_TOKEN", "wrong")
            with pytest.raises(ForgeError, match="token is missing or wrong"):
                RemoteEnvironment(url).tasks()
            monkeypatch.setenv("HARNESSFORGE_TOKEN", TOKEN)
            assert len(RemoteEnvironment(url).tasks()) == 3


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/tasks", b"{}", {"Origin": "http://page.example"}, 403),
        ("/tasks", b"{}", {"Host": "page.example:8377"}, 403),
        ("/close", b"{}", {}, 404),
        ("/reset", b'{"tasks": ', {}, 400),
        ("/step", b"", {"Content-Length": str(1 << 30)}, 413),
    ],
)
def test_the_server_refuses_with_a_reason(forge, path, body, headers, status):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with Environment(forge) as environment, served(environment) as url, pytest.raises(urllib.error.HTTPError) as caught:
        direct.open(urllib.request.Request(url + path, body, headers))
    assert caught.value.code == status and json.load(caught.value)["error"]


def test_the_serve_command_records_open_episodes_when_it_is_stopped(forge):
    command = command_line("serve", "shop", "--http", "--port", 0, "--dir", forge.root)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            solve(RemoteEnvironment(server.stderr.readline().split()[-1]), [bash("echo hello > note")])
        finally:
            server.send_signal(signal.SIGTERM)
    episode = only_episode(forge)
    assert (server.returncode, episode.result().status) == (0, "error") and b"+hello" in episode.diff_path.read_bytes()


def test_a_record_that_cannot_be_written_costs_only_its_own_episode(forge):
    with Environment(forge) as environment:
        broken, sound = (seen.episode for seen in environment.reset(["shop/M1"] * 2, protocol="text"))
        log = find_trajectory(forge, broken).steps_path
        log.unlink(missing_ok=True)
        log.mkdir()
        lost, kept = environment.step(dict.fromkeys([broken, sound], "<bash>echo here</bash>"))
    assert (lost.done, lost.reward, "trajectory.jsonl" in lost.error) == (True, None, True)
    assert kept.messages[0]["content"] == "here"


@pytest.mark.parametrize("action", [{"choices": [{"message": said(bash("ls"))}]}, {"text": "ls"}, object()])
def test_what_is_no_assistant_message_takes_no_turn(forge, action):
    with Environment(forge) as environment, served(environment) as url:
        (seen,) = environment.reset(["shop/M1"])
        for driver in (environment, RemoteEnvironment(url)):
            with pytest.raises(InputError):
                driver.step({seen.episode: action})
        assert not find_trajectory(forge, seen.episode).steps()
