import json
import os
import pty
import resource
import signal
import subprocess

import pytest
from support.chains import ASK, BREAK, CHANGES, SOLVE, SUBMIT, TEST, insert, play, shop_forge
from support.endpoint import Endpoint, Refusal, bash, by_turn, submit
from support.kills import outcome, script, started
from support.repos import cli, command_line

from harnessforge.api.run import estimate, fork, regrade, run
from harnessforge.errors import BusyError, ProviderError
from harnessforge.records.conversation import conversation
from harnessforge.records.documents import write_yaml
from harnessforge.records.files import write_json
from harnessforge.records.forge import Forge
from harnessforge.records.plan import read_plan, read_proof
from harnessforge.records.trajectory import find_trajectory, trajectories
from harnessforge.rollout.guidance import mentor_model

ONE = {"M1": CHANGES["M1"]}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    forge = shop_forge(tmp_path_factory.mktemp("unbroken"))
    with Endpoint(script) as endpoint:
        assert started(forge, endpoint).wait() == 0
    return outcome(forge)


def stop_at(forge, how):
    """Runs until the model is asked for turn 7 of M2, and sends the signal."""

    def stopping(request):
        if "Add tax.\n" in request.text and request.turn == 7:
            process.send_signal(how)
            process.wait()
        return script(request)

    with Endpoint(stopping) as endpoint:
        process = started(forge, endpoint, stderr=subprocess.PIPE, text=True)
        return process.communicate()[1], process.returncode


def finish(forge):
    with Endpoint(script) as endpoint:
        assert started(forge, endpoint).wait() == 0
    return outcome(forge)


def test_after_sigkill_with_half_a_line_written_the_rerun_equals_an_unbroken_run(tmp_path, unbroken):
    forge = shop_forge(tmp_path)
    stop_at(forge, signal.SIGKILL)
    first, second = trajectories(forge)
    untouched = {path: path.read_bytes() for path in first.folder.iterdir()}
    second.steps_path.write_bytes(second.steps_path.read_bytes()[:-200])
    assert finish(forge) == unbroken
    assert {path: path.read_bytes() for path in first.folder.iterdir()} == untouched


def test_ctrl_c_stops_cleanly_and_resumes(tmp_path, unbroken):
    forge = shop_forge(tmp_path)
    errors, status = stop_at(forge, signal.SIGINT)
    assert (status, "Traceback" in errors, "same command" in errors) == (130, False, True)
    assert finish(forge) == unbroken


def test_a_disk_that_takes_no_more_is_a_clean_stop_that_resumes(tmp_path, unbroken):
    forge = shop_forge(tmp_path)

    def filling(request):
        if "Add tax.\n" in request.text and request.turn == 7:
            size = trajectories(forge)[-1].steps_path.stat().st_size + 100
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
        return script(request)

    with Endpoint(filling) as endpoint:
        process = started(forge, endpoint, stderr=subprocess.PIPE, text=True)
        errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors, "same command" in errors) == (1, False, True)
    assert finish(forge) == unbroken


def test_a_provider_fault_is_an_error_that_the_next_run_retries(tmp_path):
    forge = shop_forge(tmp_path, changes=ONE)
    with Endpoint([bash(SOLVE["M1"]), Refusal(400, "no")]) as endpoint:
        ran = run(forge.configured(model=endpoint.settings()), ["shop"])
    assert isinstance(ran.errors["shop"], ProviderError)
    (trajectory,) = trajectories(forge)
    assert trajectory.result().status == "error"
    assert b"def discount" in trajectory.diff_path.read_bytes()
    with Endpoint([submit()]) as endpoint:
        run(forge.configured(model=endpoint.settings()), ["shop"])
    assert (trajectory.result().status, trajectory.result().total_turns) == ("success", 2)


def test_chains_that_cannot_be_built_or_read_do_not_stop_the_others(tmp_path):
    for name in "abcde":
        forge = shop_forge(tmp_path, name, changes=ONE)
    plan = read_plan(forge, "c")
    proof = read_proof(forge, "c", plan, plan.milestones[0])
    proof.environment = type(proof.environment)(toolchain=proof.environment.toolchain, setup=("exit 3",))
    write_json(forge.proof_path("c", "M1"), proof)
    done = cli("run", *"abcde", "--dev", "reference", "--dir", tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    chains = json.loads(cli("status", "--json", "--dir", tmp_path).stdout)
    assert [chain["episodes"][0]["status"] for chain in chains] == ["success", "success", "error", "success", "success"]


def test_a_second_run_of_one_label_says_why_not_and_another_label_works(tmp_path):
    forge = shop_forge(tmp_path, changes=ONE)
    with forge.lock("run shop run"):
        with pytest.raises(BusyError, match="Another command"):
            play(forge, {})
        assert play(forge.configured(run={"label": "other"}), {})


def test_after_l4_the_mentors_model_writes_guidance_from_the_reference(tmp_path):
    with Endpoint(["Mind the range."]) as endpoint:
        model = endpoint.settings()
        mentor = {"silent_turns": 0, "ask_gap": 0, "model": model["name"], "base_url": model["base_url"]}
        forge = shop_forge(tmp_path, changes=ONE, mentor=mentor)
        play(forge, {"M1": [ASK] * 5})
    (trajectory,) = trajectories(forge)
    assert [step.mentor_hint.level for step in trajectory.steps()] == [1, 2, 3, 4, 5]
    assert trajectory.steps()[-1].mentor_hint.content == "Mind the range."
    assert "percent out of range" in endpoint.requests[-1].text
    assert trajectory.result().usage.output > 0
    assert model["base_url"] not in trajectory.info_path.read_text()


def test_the_mentor_sends_the_devs_gateway_the_key_that_is_meant_for_it(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-provider")
    monkeypatch.setenv("GATEWAY_KEY", "for-the-gateway")
    model = {"name": "openai/small", "base_url": "http://127.0.0.1:9/v1", "key_env": "GATEWAY_KEY"}
    forge = Forge(tmp_path, model=model, mentor={"model": "openai/large"})
    assert mentor_model(forge).address.key == "for-the-gateway"


def test_a_replayed_run_runs_its_commands_and_grading_again(tmp_path):
    forge = shop_forge(tmp_path, changes=ONE)
    play(forge, {"M1": ["date +%N", SUBMIT, SOLVE["M1"], SUBMIT]})
    assert cli("run", "shop", "--dev", "replay", "--replies", "run", "--dir", tmp_path).returncode == 0
    first, again = (find_trajectory(forge, name) for name in ("run.1", "replay-run.1"))
    assert [step.reply for step in again.steps()] == [step.reply for step in first.steps()]
    assert again.steps()[0].observation != first.steps()[0].observation
    assert (again.info.seat.origin, again.result().status, again.result().failed_submissions) == (
        "replayed",
        "success",
        1,
    )


def test_forks_share_files_and_conversation_and_differ_only_in_the_hint(tmp_path):
    def model(request):
        if "whole cents" in request.text:
            return (
                submit() if "cat /tmp/note" in json.dumps(request.messages) else bash(f"cat /tmp/note; {SOLVE['M1']}")
            )
        return by_turn([bash("echo kept > /tmp/note"), submit()])(request)

    forge = shop_forge(tmp_path, changes=ONE, run={"max_turns": 6}, fork={"points": 1})
    with Endpoint(model) as endpoint:
        forge = forge.configured(model=endpoint.settings())
        run(forge, ["shop"])
        forked = fork(forge)
        asked = len(endpoint.requests)
        assert (fork(forge).results, len(endpoint.requests)) == (forked.results, asked)
    assert sorted((key.split(".")[-1], result.status) for key, result in forked.results.items()) == [
        ("t2-hinted-1", "success"),
        ("t2-hinted-2", "success"),
        ("t2-unhinted-1", "stuck"),
        ("t2-unhinted-2", "stuck"),
    ]
    hinted, unhinted = (find_trajectory(forge, key) for key in list(forked.results)[:2])
    with_hint, without = (conversation(side.info.seat, side.steps()[:2]) for side in (hinted, unhinted))
    assert with_hint[:-1] == without[:-1]
    assert with_hint[-1].content.startswith(without[-1].content + '\n<hf:mentor level="1">')
    assert hinted.steps()[2].observation == "kept\n"
    assert unhinted.result().usage.output == unhinted.steps()[2].token_usage.output


def test_regrade_follows_the_plans_tests(tmp_path):
    forge = shop_forge(tmp_path, changes=ONE)
    play(forge, {"M1": [insert("def discount(price, percent):\n    return 180\n\n\n", "def cheapest"), SUBMIT]})
    plan = read_plan(forge, "shop")
    plan.milestones[0].verify_tests = ["tests/test_discount.py::test_discount"]
    write_yaml(forge.plan_path("shop"), plan)
    refused = cli("regrade", "shop", "--dir", tmp_path)
    assert (refused.returncode, "harnessforge check shop" in refused.stderr) == (2, True)
    assert cli("check", "shop", "--dir", tmp_path).returncode == 0
    assert regrade(forge, "shop") == [("shop/M1/run.1", "stuck", "success")]


def test_shell_opens_the_files_of_any_turn(tmp_path):
    play(shop_forge(tmp_path, changes=ONE), {"M1": [BREAK, TEST, BREAK]})
    shown = [
        cli("shell", "M1/run.1", "--turn", turn, "--dir", tmp_path, input="wc -l < shop/__init__.py\n")
        for turn in (0, 2, 3, 4)
    ]
    assert [(done.returncode, done.stdout.strip()) for done in shown] == [(0, "0"), (0, "1"), (0, "2"), (2, "")]


def test_a_dry_run_prices_the_turns_and_records_nothing(tmp_path):
    shop_forge(tmp_path)
    priced = Forge(tmp_path, model={"name": "openai/hy3", "base_url": "http://127.0.0.1:9/v1"}, run={"rollouts": 2})
    (unknown,) = estimate(priced, ["shop"])
    (known,) = estimate(priced.configured(model={"prices": {"input": 1, "output": 10}}), ["shop"])
    assert (known.episodes, known.turns, unknown.usage.cost) == (6, 120, None)
    assert known.usage.cost == pytest.approx((known.usage.input + 10 * known.usage.output) / 1e6)
    assert not priced.trajectories_dir.exists()


def test_a_terminal_gets_a_live_table(tmp_path):
    shop_forge(tmp_path, changes=ONE)
    ours, theirs = pty.openpty()

    def waiting(request):
        while request.turn > 1 and b"L0" not in screen:
            screen.extend(os.read(ours, 4096))
        return by_turn([bash(SOLVE["M1"]), submit()])(request)

    screen = bytearray()
    with Endpoint(waiting) as endpoint:
        arguments = command_line("run", "shop", *endpoint.options(), "--dir", tmp_path)
        subprocess.run(arguments, stderr=theirs, env={**os.environ, "TERM": "xterm", "COLUMNS": "120"}, check=True)
    assert all(word in screen for word in (b"milestone", b"turn", b"hint", b"tests", b"tokens", b"cost", b"M1"))
