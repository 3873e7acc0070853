import json
import shutil

import pytest
from support.chains import BREAK, CHANGES, SOLVE, SUBMIT, TEST, play, shop_forge
from support.endpoint import Endpoint, bash, submit

from harnessforge.api.run import fork, run
from harnessforge.errors import InputError, PausedError
from harnessforge.records.forge import Forge
from harnessforge.records.trajectory import find_trajectory, trajectories
from harnessforge.rollout.prompts import LAST_SUBMISSION

ONE = {"M1": CHANGES["M1"]}
TRY = f"{BREAK}; {TEST}"
FORCE_PASS = (
    "printf 'import pytest\\n@pytest.hookimpl(hookwrapper=True)\\ndef pytest_runtest_makereport():\\n"
    """    (yield).get_result().outcome = "passed"\\n' > conftest.py"""
)


def needs_a_hint(request):
    if "def discount" in json.dumps(request.messages[2:]) or request.turn > 4:
        return submit()
    return bash(SOLVE["M1"] if "whole cents" in request.text else TRY)


def statuses(ran):
    return {episode.rpartition(".")[2]: result.status for episode, result in ran.results.items()}


@pytest.fixture(autouse=True)
def made_up_keys(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_API_KEY", f"made-up-{provider}")
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)


@pytest.fixture
def forge(tmp_path):
    return shop_forge(tmp_path / "forge", changes=ONE, run={"max_turns": 6}, fork={"samples": 1})


def test_a_bare_fork_goes_on_at_each_runs_own_endpoint_and_tells_both_sides_the_rule(forge):
    with Endpoint(needs_a_hint) as first, Endpoint(needs_a_hint) as second:
        for label, endpoint in (("a", first), ("b", second)):
            run(forge.configured(model=endpoint.settings(), run={"label": label}), ["shop"]).raise_errors()
            endpoint.requests.clear()
        assert statuses(fork(forge)) == {"t3-hinted-1": "success", "t3-unhinted-1": "stuck"}
    assert len(first.requests) == len(second.requests) == 4
    assert [LAST_SUBMISSION in request.last for request in first.requests if request.turn == 4] == [True, True]
    assert not any(first.url.encode() in path.read_bytes() for path in forge.root.rglob("*") if path.is_file())


def test_a_copied_directory_or_another_key_finds_no_endpoint(forge, tmp_path, monkeypatch):
    with Endpoint(needs_a_hint) as endpoint:
        run(forge.configured(model=endpoint.settings()), ["shop"]).raise_errors()
        endpoint.requests.clear()
        with pytest.raises(InputError, match="Give --base-url"):
            fork(Forge(shutil.copytree(forge.root, tmp_path / "copy")))
        monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-another-service")
        with pytest.raises(InputError, match="Give --base-url"):
            fork(forge)
        assert not endpoint.requests
        assert len(fork(forge.configured(model={"base_url": endpoint.url})).results) == 2


def test_one_url_is_not_given_the_keys_of_two_providers(forge):
    with Endpoint(needs_a_hint) as endpoint:
        for provider in ("openai", "anthropic"):
            run(forge.configured(model=endpoint.settings(provider), run={"label": provider}), ["shop"]).raise_errors()
        with pytest.raises(InputError, match="different providers"):
            fork(forge.configured(model={"base_url": endpoint.url}))


def test_the_turn_that_ended_an_episode_is_no_fork_point_and_needs_no_endpoint(forge):
    play(forge, {"M1": [TRY, TRY, [TRY, SOLVE["M1"], SUBMIT]]})
    assert fork(forge).results == {}


def test_a_run_with_no_mentor_gets_no_hint_in_a_fork_either(forge):
    play(forge.configured(mentor={"policy": "off"}), {"M1": [TRY] * 4})
    assert fork(forge).results == {}
    with Endpoint(needs_a_hint, model="other") as endpoint:
        assert statuses(fork(forge.configured(model=endpoint.settings()))) == {"t0": "stuck"}
    assert not any("whole cents" in request.text for request in endpoint.requests)


def test_an_episode_is_not_forked_once_it_has_tampered(forge):
    (result,) = play(forge, {"M1": [FORCE_PASS, SUBMIT, "rm conftest.py", SOLVE["M1"], SUBMIT]}).values()
    assert (result.flags, fork(forge).results) == (["tampered"], {})


def test_a_misspelt_label_is_refused(forge):
    with pytest.raises(InputError, match="no run 'rnu'"):
        fork(forge.configured(run={"label": "rnu"}))


def test_forks_pause_at_the_cost_limit_and_go_on_without_paying_twice(forge):
    with Endpoint(needs_a_hint, usage={"input": 1}) as endpoint:
        forge = forge.configured(model=endpoint.settings(prices={"input": 1e6, "output": 0}), run={"jobs": 1})
        run(forge, ["shop"]).raise_errors()
        with pytest.raises(PausedError):
            fork(forge.configured(run={"max_cost": 7})).raise_errors()
        assert len(endpoint.requests) == 7
        fork(forge).raise_errors()
    assert sum(found.result().usage.cost for found in trajectories(forge)) == len(endpoint.requests) == 10


def test_a_fork_at_turn_0_records_the_mentor_that_it_really_has(forge):
    attended = forge.configured(mentor={"policy": "human"})
    play(attended, {"M1": [SOLVE["M1"], SUBMIT]}, person=lambda question: "")
    with Endpoint(needs_a_hint, model="other") as endpoint:
        with pytest.raises(InputError, match="recorded with tool calls"):
            fork(forge.configured(model=endpoint.settings(protocol="text"))).raise_errors()
        (episode,) = fork(forge.configured(model=endpoint.settings("anthropic"))).results
    info, parent = (find_trajectory(forge, name).info for name in (episode, "M1/mentor-human.1"))
    assert (info.seat.model, info.mentor, info.settings["mentor"]["policy"]) == ("anthropic/other", "rules", "rules")
    assert (info.parent.turn, info.seat.prompt) == (0, parent.seat.prompt)
