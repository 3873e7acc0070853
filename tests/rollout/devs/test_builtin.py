"""The built-in Dev, over real HTTP on loopback."""

import json
from itertools import pairwise

import pytest
from support.chains import SOLVE, shop_forge
from support.endpoint import PROVIDERS, CutOff, Endpoint, Refusal, Stall, bash, by_turn, signature, submit, together
from support.repos import cli
from support.solution import MENTOR, SOLUTION, only_episode

from harnessforge.api.run import fork, run
from harnessforge.errors import ContextFullError, InputError, PausedError, ProviderError
from harnessforge.records.conversation import conversation
from harnessforge.records.messages import Reply, ToolCall
from harnessforge.records.trajectory import trajectories

both = pytest.mark.parametrize("provider", PROVIDERS)
FINISH = [bash(SOLVE["M1"]), submit()]
A_DOLLAR_A_REPLY = {"input": 0, "output": 1000}


@pytest.fixture
def forge(tmp_path):
    return shop_forge(tmp_path / "forge", mentor=MENTOR)


def work(forge, endpoint, provider="openai", *, limits=None, **settings):
    """The error that stopped the run, if any."""
    configured = forge.configured(model=endpoint.settings(provider, **settings), run=limits or {})
    return run(configured, ["shop"], milestones=["M1"]).errors.get("shop")


def seen_at(trajectory, turn):
    """What the record says that the model was sent."""
    steps = [step for step in trajectory.steps() if step.turn_id <= turn]
    return [message for message in conversation(trajectory.info.seat, steps) if message.turn < turn]


@both
def test_a_hint_a_failed_submission_and_a_success(forge, provider, monkeypatch):
    key = "made-up-key-0123456789"
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", key)
    with Endpoint([*SOLUTION[:-1], together(bash("env"), submit())], key=key) as endpoint:
        assert work(forge, endpoint, provider, temperature=0.5) is None
    episode = only_episode(forge)
    result, requests = episode.result(), endpoint.requests
    assert (result.status, result.total_turns, result.max_hint_level, result.failed_submissions) == ("success", 6, 1, 1)
    assert "Amounts are whole cents." in requests[3].last and "0 of 2 target tests pass" in requests[4].last
    assert requests[-1].text == "\n".join(m.content for m in seen_at(episode, 6) if m.content)
    assert all(later.text.startswith(earlier.text) for earlier, later in pairwise(requests))
    assert (episode.info.seat.sampling["temperature"], result.usage.cost) == (0.5, None)
    assert result.usage.input == sum(request.size // 4 for request in requests)
    assert not any(key.encode() in path.read_bytes() for path in forge.root.rglob("*") if path.is_file())


def long_script(turns):
    """Ends after so many answered requests, however the history is cut."""
    return [*(bash(f"seq {n}000 {n}400", reasoning=f"thought {n}") for n in range(1, turns + 1)), *FINISH]


@both
def test_a_refused_history_shrinks_in_a_few_steps_and_is_never_resent(forge, provider):
    with Endpoint(long_script(24), limit=7000) as endpoint:
        assert work(forge, endpoint, provider) is None
    episode = only_episode(forge)
    accepted = [request for request in endpoint.requests if request.size // 4 <= 7000]
    assert episode.result().status == "success" and len(accepted) == 26
    assert 1 <= sum(bool(step.shrink) for step in episode.steps()) <= 5
    assert len({json.dumps(request.body) for request in endpoint.requests}) == len(endpoint.requests) > 26
    for turn, request in enumerate(accepted, 1):
        assert request.text == "\n".join(m.content for m in seen_at(episode, turn) if m.content)
    if provider == "anthropic":
        assert signature("thought 1") not in str(accepted[-1].body)


def test_with_a_known_window_the_history_shrinks_before_it_is_refused(forge):
    with Endpoint(long_script(24), window=9000) as endpoint:
        assert work(forge, endpoint) is None
    assert len(endpoint.requests) == 26 and any(step.shrink for step in only_episode(forge).steps())


def test_a_prompt_that_can_never_fit_is_an_error(forge):
    with Endpoint(limit=50) as endpoint:
        assert isinstance(work(forge, endpoint), ContextFullError)
    assert (len(endpoint.requests), only_episode(forge).result().status) == (1, "error")


def test_rate_limits_are_waited_out_as_asked_and_leave_one_turn(forge):
    with Endpoint([Refusal(429, wait=1), Refusal(429, wait=3), together(*FINISH)]) as endpoint:
        assert work(forge, endpoint) is None
    first, second, third = (request.time for request in endpoint.requests)
    assert second - first >= 1 and third - second >= 3
    assert only_episode(forge).result().total_turns == 1


@both
def test_retries_used_up_give_an_error_and_the_resumed_run_returns_the_signature(forge, provider):
    with Endpoint([bash("ls", reasoning="Look first."), *[Refusal(529, wait=0)] * 3]) as endpoint:
        assert isinstance(work(forge, endpoint, provider, retries=2), ProviderError)
    assert only_episode(forge).result().status == "error"
    with Endpoint(FINISH) as later:
        assert work(forge, later, provider) is None
    assert later.requests[0].body == endpoint.requests[-1].body
    assert signature("Look first.") in str(later.requests[0].messages)
    assert only_episode(forge).result().status == "success"


def test_half_a_body_meets_the_deadline_and_its_command_never_runs(forge):
    with Endpoint([Stall(bash("touch half" + " " * 2000))]) as endpoint:
        assert "no whole answer" in str(work(forge, endpoint, timeout=1, retries=0))
    episode = only_episode(forge)
    assert (episode.steps(), episode.diff_path.read_bytes(), episode.result().status) == ([], b"", "error")


@both
def test_arguments_cut_off_are_recorded_raw_and_the_dev_is_told(forge, provider):
    cut = Reply(calls=(ToolCall("", "bash", '{"command": "touch ha'),))
    with Endpoint([cut, *FINISH]) as endpoint:
        assert work(forge, endpoint, provider) is None
    first = only_episode(forge).steps()[0]
    assert first.malformed and not first.files_touched and first.reply.calls[0].parsed() is None
    assert provider == "anthropic" or first.reply.calls[0].arguments == cut.calls[0].arguments
    assert "not a complete JSON object" in endpoint.requests[1].last


def test_replies_with_no_call_count_against_the_cost_limit(forge):
    with Endpoint(by_turn(["Let me think."]), usage={"output": 1000}) as endpoint:
        assert isinstance(work(forge, endpoint, prices=A_DOLLAR_A_REPLY, limits={"max_cost": 2.5}), PausedError)
    assert len(endpoint.requests) == 3
    assert [step.token_usage.cost for step in only_episode(forge).steps()] == [1, 1, 1]


def test_a_cost_limit_at_an_unknown_price_is_refused_before_any_work(forge):
    with Endpoint(model="hy3-internal") as endpoint, pytest.raises(InputError, match="price"):
        work(forge, endpoint, limits={"max_cost": 5})
    assert not trajectories(forge)


def test_a_cost_limit_stops_at_an_endpoint_that_counts_no_tokens(forge):
    with Endpoint(FINISH, usage={"input": 0, "output": 0}) as endpoint:
        assert "no token counts" in str(work(forge, endpoint, prices=A_DOLLAR_A_REPLY, limits={"max_cost": 5}))


def test_a_wrong_model_name_is_said_before_any_work(forge):
    with Endpoint() as endpoint:
        done = cli("run", "shop", "--dir", forge.root, "--model", "openai/other", "--base-url", endpoint.url)
    assert done.returncode == 1 and "It lists scripted" in done.stderr and "Traceback" not in done.stderr
    assert not trajectories(forge)


def test_the_text_protocol_sends_no_tools_and_answers_in_user_messages(forge):
    script = [
        "I would use <bash> here.",
        f"Adding it.\n<bash>\n{SOLVE['M1']}\n</bash>\nIt worked.\n<submit/>",
        "<submit/>",
    ]
    with Endpoint(script) as endpoint:
        assert work(forge, endpoint, protocol="text") is None
    episode, last = only_episode(forge), endpoint.requests[-1]
    assert [step.action.type for step in episode.steps()] == ["other", "edit_file", "submit"]
    assert "tools" not in last.body and "<bash>" in last.messages[0]["content"]
    assert [message["role"] for message in last.messages] == ["system", "user", *["assistant", "user"] * 2]
    assert episode.result().status == "success"


def test_a_fault_under_the_text_protocol_is_told_in_its_terms(forge):
    with Endpoint(["<hf:submit/>", CutOff(Reply(text="<bash>\ntouch ha")), "Hm."]) as endpoint:
        assert work(forge, endpoint, protocol="text", limits={"max_turns": 3}) is None
    _, no_call, cut = (request.last for request in endpoint.requests)
    assert "<bash>\nCOMMAND\n</bash>\n<submit/>" in no_call
    assert "</bash>" in cut and "cut off" in cut and "JSON" not in cut


def test_an_endpoint_that_drops_tools_is_refused_before_any_work_and_serves_the_text_protocol(forge):
    with Endpoint(lambda _: "<submit/>", lists=False, usage={"input": 25}) as endpoint:
        with pytest.raises(ProviderError, match="does not show tools"):
            work(forge, endpoint)
        assert not trajectories(forge)
        assert work(forge, endpoint, protocol="text", limits={"max_turns": 4}) is None
        # The settings do not name the protocol here.
        forks = fork(forge.configured(model=endpoint.settings(), fork={"points": 1, "samples": 1}))
    assert not forks.errors and len(trajectories(forge)) == 3


def test_a_run_is_not_resumed_under_another_protocol(forge):
    with Endpoint([Refusal(400, "tools are not supported")]) as endpoint:
        assert 'protocol = "text"' in str(work(forge, endpoint))
        assert "another --label" in str(work(forge, endpoint, protocol="text"))
    assert len(endpoint.requests) == 1


def test_an_unknown_dev_is_refused(forge):
    with pytest.raises(InputError, match="builtin, mini-swe-agent"):
        run(forge.configured(run={"dev": "aider"}), ["shop"])
