import shutil

import pytest
from support.chains import CHANGES, SOLVE, shop_forge
from support.endpoint import Endpoint, bash, by_turn, submit
from support.github import GitHubServer
from support.repos import cli
from support.shop import build_shop

from harnessforge.api.distill import probe
from harnessforge.api.doctor import doctor
from harnessforge.api.plan import plan
from harnessforge.api.run import run
from harnessforge.api.screen import screen
from harnessforge.api.status import status
from harnessforge.api.trust import trust
from harnessforge.ecosystems import ecosystem_for
from harnessforge.errors import RefusedError
from harnessforge.models import model_of
from harnessforge.planning.github.material import stars
from harnessforge.planning.writing.writer import Writer
from harnessforge.records.forge import Forge
from harnessforge.records.store import Store

KEY, ASKED = "made-up-key", "harnessforge trust --dir"


class Watched(Endpoint):
    """Counts connections, since the check of an endpoint sends the key too."""

    connections = 0

    def verify_request(self, request, client_address):
        self.connections += 1
        return True


@pytest.fixture
def endpoint():
    with Watched(by_turn([bash(SOLVE["M1"]), submit()])) as endpoint:
        yield endpoint


@pytest.fixture
def filed(tmp_path, endpoint):
    """The forge with these lines after `[model]`, in which URL stands for the endpoint's."""
    root = shop_forge(tmp_path / "forge", changes={"M1": CHANGES["M1"]}).root

    def write(lines):
        (root / "harnessforge.toml").write_text(
            f"[model]\nname = 'openai/scripted'\n{lines}".replace("URL", repr(endpoint.url))
        )
        return Forge(root)

    return write


def test_no_command_sends_a_key_where_only_the_file_says(filed, endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    forge, source = filed("base_url = URL"), str(build_shop(tmp_path / "other").path)
    for command in (lambda: run(forge, ["shop"]), lambda: probe(forge, "shop"), lambda: plan(forge, source)):
        with pytest.raises(RefusedError, match=ASKED):
            command()
    assert [check.name for check in doctor(forge) if ASKED in check.detail] == ["model"]
    assert (endpoint.connections, status(forge)[0].name) == (0, "shop")


def test_a_script_trusts_its_own_file_with_the_command_that_the_refusal_names(filed, endpoint, monkeypatch):
    monkeypatch.setenv("OUR_KEY", KEY)
    root, endpoint.key = filed("base_url = URL\nkey_env = 'OUR_KEY'").root, KEY
    refused = cli("run", "shop", "--dir", root)
    assert (refused.returncode, endpoint.connections) == (2, 0)
    assert f"`harnessforge trust --dir {root}`" in refused.stderr and endpoint.url in refused.stderr
    assert "OUR_KEY" in cli("trust", "--dir", root).stdout
    assert [result.status for result in run(Forge(root), ["shop"]).results.values()] == ["success"]


def test_trust_outlasts_other_edits_but_no_copy_and_no_change_to_its_lines(filed, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    trust(forge := filed("base_url = URL"))
    model_of(filed("base_url = URL\ntemperature = 1")).check()
    with pytest.raises(RefusedError, match=ASKED):
        model_of(Forge(shutil.copytree(forge.root, tmp_path / "copy")))
    for lines in ("base_url = 'http://127.0.0.1:1/v1'", "base_url = URL\nkey_env = 'HOME'"):
        with pytest.raises(RefusedError, match=ASKED):
            model_of(filed(lines))


def test_no_trust_is_needed_without_a_key_or_for_a_url_that_the_user_gives(filed, endpoint, monkeypatch):
    forge = filed("base_url = URL")
    model_of(forge).check()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    endpoint.key = KEY
    model_of(forge.configured(model={"base_url": endpoint.url})).check()
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    model_of(forge).check()


@pytest.mark.parametrize(
    ("lines", "variable", "options"),
    [
        ("base_url = URL", "OPENAI_CUSTOM_HEADERS", {}),
        ("[mentor]\nmodel = 'anthropic/scripted'\nbase_url = URL", "ANTHROPIC_API_KEY", {"dev": "reference"}),
        ("base_url = URL\n[mentor]\nmodel = 'openai/other'", "OPENAI_API_KEY", {"dev": "reference"}),
        ("base_url = URL\n[run]\nclaude_command = 'true'", "UNUSED", {"dev": "claude-code"}),
        ("[sandbox]\nkind = 'none'", "UNUSED", {"dev": "reference"}),
    ],
    ids=["headers", "mentor", "mentor at the Dev's URL", "program", "no sandbox"],
)
def test_the_other_lines_that_could_leak_or_run_need_trust_too(filed, endpoint, monkeypatch, lines, variable, options):
    monkeypatch.setenv(variable, f"key: {KEY}")
    with pytest.raises(RefusedError, match=ASKED):
        run(filed(lines).configured(run=options), ["shop"]).raise_errors()
    assert not endpoint.connections


def test_nodes_with_keys_of_their_own_are_not_sent_to_the_files_endpoint(filed):
    with pytest.raises(RefusedError, match=ASKED):
        run(filed("base_url = URL"), ["shop"], ray="no address")


def test_screening_keeps_its_sandbox(filed, tmp_path):
    with pytest.raises(RefusedError, match=ASKED):
        screen(filed("[sandbox]\nkind = 'none'"), [str(tmp_path)])


def test_the_github_token_goes_to_the_files_mirror_only_with_trust(filed, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", KEY)
    with GitHubServer({}) as github:
        forge = filed(f"[github]\napi_url = '{github.url}'").configured(model={"name": ""})
        with pytest.raises(RefusedError, match=ASKED):
            stars(forge, "acme/net")
        with pytest.raises(RefusedError, match=ASKED):
            Writer(forge, Store(forge.store_path("shop")), ecosystem_for("python"), "acme/net")
        assert not github.requests
        trust(forge)
        assert stars(forge, "acme/net") == 1234
