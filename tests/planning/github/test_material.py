import logging

import pytest
from support.github import GitHubServer, payload, pull

from harnessforge.errors import InputError
from harnessforge.planning.github import GitHub, Issue, Material, stars
from harnessforge.planning.github.client import token_for
from harnessforge.records.forge import Forge
from harnessforge.settings.github import GitHubSettings

COMMIT = "a" * 40
CONTENT = {
    f"commits/{COMMIT}/pulls": [
        pull(90, "Merge stable", merged_at="2025-06-01T00:00:00Z"),
        pull(12, "Add retries", "Fixes #7, closes #8 and fixes #9. Like #3. <!-- fixes #4 -->"),
        pull(13, "Never merged", merged_at=None),
    ],
    "issues/7": {"number": 7, "title": "Requests fail once", "body": "They should be tried again."},
    "issues/8": {
        "number": 8,
        "title": "A pull request",
        "pull_request": {"url": None, "html_url": None, "diff_url": None, "patch_url": None},
    },
    "pulls/12/reviews": [{"body": "Bound the attempts."}, {"body": ""}],
    "pulls/12/comments": [
        {"body": "Use a budget."},
        {"body": "Coverage fell.", "user": payload("SimpleUser", type="Bot")},
    ],
    "releases": [{"body": "* Other in #120"}, {"body": None}, {"body": "* Retries in #12\r\n* Theirs other/repo#12"}],
}


def about(server, **settings):
    return GitHub("acme/net", GitHubSettings(api_url=server.url, **settings)).about(COMMIT, "Add retries")


def notices(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_commit_leads_to_its_pull_request_issues_reviews_and_release_lines_across_pages(caplog):
    with GitHubServer(CONTENT, page_size=1) as server:
        found = about(server)
    assert found.issues == (Issue("Requests fail once", "They should be tried again."),)
    assert [(p.title, p.reviews) for p in found.pulls] == [("Add retries", ("Bound the attempts.", "Use a budget."))]
    assert found.release_lines == ("* Retries in #12",)
    assert not notices(caplog)


def test_a_second_plan_asks_nothing_and_an_expired_answer_is_used_when_github_is_down():
    with GitHubServer(CONTENT) as server:
        first, asked = about(server), len(server.requests)
        assert about(server) == first
        assert len(server.requests) == asked
        server.refusals = [(401, {})]
        assert about(server, cache_days=0) == first
        assert len(server.requests) == asked + 1


@pytest.mark.parametrize(("token", "header"), [("made-up", "token made-up"), ("", None)])
def test_the_token_is_sent_if_set(monkeypatch, token, header):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with GitHubServer(CONTENT) as server:
        about(server)
    assert {sent for _, sent in server.requests} == {header}


@pytest.mark.parametrize("refusal", [(403, {"Retry-After": 0}), (429, {"Retry-After": 0}), (502, {})])
def test_a_short_refusal_is_waited_out(caplog, refusal):
    with GitHubServer(CONTENT, refusals=[refusal]) as server:
        assert about(server).pulls
    assert not notices(caplog)


def test_a_spent_rate_limit_is_never_exceeded_and_the_next_plan_goes_on_from_the_cache(caplog):
    with GitHubServer(CONTENT, quota=3) as server:
        partial = about(server)
        assert len(server.requests) == 3
        assert partial.issues and partial.pulls[0].reviews == ()
        (notice,) = notices(caplog)
        assert "rate limit" in notice and "GITHUB_TOKEN" in notice
        server.quota = None
        assert about(server).pulls[0].reviews
        assert sum("/commits/" in path for path, _ in server.requests) == 1


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [((401, {}), "Check GITHUB_TOKEN"), ((404, {}), "private"), ((429, {"Retry-After": 3600}), "60 min")],
)
def test_a_refusal_gives_one_notice_and_is_not_remembered(caplog, monkeypatch, refusal, advice):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    with GitHubServer(CONTENT, refusals=[refusal]) as server:
        github = GitHub("acme/net", GitHubSettings(api_url=server.url))
        assert [github.about(COMMIT, "Fixes #7") for _ in range(3)] == [Material()] * 3
        assert len(server.requests) == 1
        assert about(server).pulls
    (notice,) = notices(caplog)
    assert advice in notice and "made-up" not in notice


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", {"unexpected": 1}])
def test_an_answer_that_is_not_the_api_gives_one_notice(caplog, body):
    with GitHubServer({}) as server:
        server.content[f"commits/{COMMIT}/pulls"] = body
        assert about(server) == Material()
    assert "api_url" in notices(caplog)[0]


def test_a_server_that_has_gone_gives_one_notice(caplog):
    with GitHubServer({}) as server:
        pass
    assert about(server) == Material()
    assert ["cannot be reached" in notice for notice in notices(caplog)] == [True]


def test_stars_are_read_unless_github_is_switched_off(tmp_path):
    with GitHubServer({}) as server:
        assert stars(Forge(tmp_path, github={"api_url": server.url, "enabled": False}), "acme/net") is None
        assert not server.requests
        assert stars(Forge(tmp_path, github={"api_url": server.url}), "acme/net") == 1234


def test_an_api_url_that_is_no_url_is_refused(tmp_path):
    with pytest.raises(InputError, match="api_url"):
        Forge(tmp_path, github={"api_url": "localhost"})


@pytest.mark.parametrize(("url", "sent"), [(None, True), ("https://a.invalid", True), ("http://a.invalid", False)])
def test_the_token_is_withheld_from_plain_http_to_another_machine(monkeypatch, url, sent):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    assert (token_for(url) == "made-up") is sent
