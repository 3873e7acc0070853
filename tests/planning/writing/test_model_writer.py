import json

import pytest
from support.endpoint import Endpoint, Refusal
from support.tasks import RETRIES, History

from harnessforge.errors import ProviderError

GOOD = {"title": "Retry requests", "goal": "Let `Client` do retries.", "rules": ["No retry is made by default."]}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESSFORGE_CACHE", str(tmp_path / "cache"))


def history(tmp_path, endpoint, *more):
    return History(tmp_path, ("Add retries", RETRIES), *more, model=endpoint.settings("openai"))


def test_the_model_writes_the_prose_and_the_interface_stays_mechanical(tmp_path):
    with Endpoint([f"<think>{{}}</think>```json\n{json.dumps(GOOD)}\n```"]) as endpoint:
        written = history(tmp_path, endpoint).write()
        assert history(tmp_path, endpoint).write() == written
    (request,) = endpoint.requests
    assert "class _RetryBudget" in request.text and "Add retries to `Client`".lower() in request.text.lower()
    assert written.description.startswith(GOOD["goal"])
    assert "- No retry is made by default." in written.description and "`retries=0`" in written.description
    assert written.feature == "Retry requests" and "rewritten by openai/" in written.source


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ({"goal": "Add retries to `Client` in client.py."}, "names the file"),
        ({"rules": ["Keep a `_RetryBudget`."]}, "private part"),
        ({"title": "Retries (#481)"}, "refers to #481"),
        ({"goal": "Make it better.", "rules": []}, "leaves out this change"),
        ({"rules": ['assert Client("a", retries=2).send("xy") == 2']}, "quotes a hidden test"),
        ({"goal": None}, "not the JSON object"),
    ],
)
def test_a_text_that_fails_the_checks_twice_gives_way_to_the_mechanical_one(tmp_path, caplog, answer, fault):
    with Endpoint(lambda _: json.dumps(GOOD | answer)) as endpoint:
        written = history(tmp_path, endpoint).write()
    assert written == History(tmp_path, ("Add retries", RETRIES)).write()
    assert len(endpoint.requests) == 2 and fault in endpoint.requests[1].last
    assert "mechanical description stands" in caplog.text


def test_a_corrected_text_is_taken(tmp_path):
    with Endpoint(["Sure!", json.dumps(GOOD)]) as endpoint:
        assert history(tmp_path, endpoint).write().feature == "Retry requests"


def test_a_refused_key_is_an_error_and_no_silent_fallback(tmp_path):
    with Endpoint([Refusal(401)]) as endpoint, pytest.raises(ProviderError):
        history(tmp_path, endpoint).write()


def test_suggested_bundles_are_disjoint_and_hold_only_real_commits(tmp_path):
    more = [(f"Change {n}", {f"src/net/m{n}.py": "A = 1\n"}) for n in range(3)]
    with Endpoint([json.dumps({"groups": [[3, 1, 1, 99], [1, 2], [4], [0, -1]]})]) as endpoint:
        made = history(tmp_path, endpoint, *more)
        commits = made.draft.commits
        assert made.writer.suggest_bundles(commits) == [[commits[0], commits[2]]]
    assert History(tmp_path, *more).writer.suggest_bundles(commits) == []
