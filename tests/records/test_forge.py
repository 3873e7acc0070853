import subprocess

import pytest

from harnessforge.errors import InputError, RefusedError
from harnessforge.records.forge import Forge
from harnessforge.records.store import Store

SETTINGS = '[run]\nmax_turns = 7\nlabel = "第一"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_settings_read_the_same_however_an_editor_saved_them(tmp_path, encoding, ending):
    (tmp_path / "harnessforge.toml").write_bytes(SETTINGS.replace("\n", ending).encode(encoding))
    run = Forge(tmp_path).settings.run
    assert (run.max_turns, run.label) == (7, "第一")


def test_options_win_over_the_file_and_unset_ones_do_not(tmp_path):
    (tmp_path / "harnessforge.toml").write_text(SETTINGS, encoding="utf-8")
    run = Forge(tmp_path, run={"max_turns": None, "label": "b"}).configured(run={"jobs": 9, "label": None}).settings.run
    assert (run.max_turns, run.label, run.jobs) == (7, "b", 9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[run]\nmax_turn = 7", "max_turn`.*max_turns"),
        ("[run]\nmax_turns = 0", r"run\.max_turns"),
        ("[mentor]\npolicy = 'kind'", "failures, human, off, rules"),
        ("[run\n", "line 1"),
        ("run = 3", "run"),
        ("[environment]\ntest_timeout = inf", "test_timeout"),
        ("[model]\ntimeout = 1e12", "timeout"),
        pytest.param("a = " + "[" * 5000, "nested", id="deep"),
        pytest.param("#" * 9_000_000, "limit", id="huge"),
    ],
)
def test_bad_settings_name_the_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "harnessforge.toml").write_text(text)
    with pytest.raises(InputError, match=f"harnessforge.toml.*{cause}"):
        Forge(tmp_path, run={"jobs": 1})


@pytest.mark.parametrize("name", ["../x", "a/b", "", "-x", "$(x)", "a*"])
def test_a_name_cannot_leave_the_directory(tmp_path, name):
    with pytest.raises(InputError, match="cannot be a chain name"):
        Forge(tmp_path).plan_path(name)


MODEL = """[model]
name = "openai/hy3"
base_url = "http://127.0.0.1:8000/v1"
key_env = "HY3_KEY"
prices = { input = 1, output = 2 }
"""


@pytest.mark.parametrize(("name", "priced"), [(None, True), ("openai/hy3", True), ("openai/other", False)])
def test_prices_hold_only_for_the_model_that_they_stand_with(tmp_path, name, priced):
    (tmp_path / "harnessforge.toml").write_text(MODEL)
    model = Forge(tmp_path, model={"name": name}).settings.model
    assert (model.prices is not None, model.key_env) == (priced, "HY3_KEY")


def test_no_key_goes_to_the_endpoint_of_another_providers_model(tmp_path):
    (tmp_path / "harnessforge.toml").write_text(MODEL)
    with pytest.raises(InputError, match=r"base_url.*openai/hy3.*--base-url"):
        Forge(tmp_path, model={"name": "anthropic/claude"})
    for url, key_env in [("", None), ("http://127.0.0.1:9000", None), ("http://127.0.0.1:8000/v1", "HY3_KEY")]:
        model = Forge(tmp_path, model={"name": "anthropic/claude", "base_url": url}).settings.model
        assert (model.base_url, model.key_env) == (url, key_env)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("config", "[diff]\n\texternal = program\n"),
        ("config", "[core] sshCommand = program\n"),
        ("config", "[gc]\nrecentObjectsHook = program\n"),
        ("config", "[include]\npath = more\n"),
        ("hooks/reference-transaction", "#!/bin/sh\n"),
        ("commondir", "../other\n"),
    ],
)
def test_a_store_that_could_make_git_run_a_program_is_refused(tmp_path, file, text):
    store = Store(Forge(tmp_path).store_path("shop"), create=True)
    with (store.path / file).open("a") as changed:
        changed.write(text)
    with pytest.raises(RefusedError, match=f"shop.git/{file}"):
        Forge(tmp_path).store_path("shop")


def test_a_store_that_git_cloned_on_another_system_opens(tmp_path):
    first, clone = Store(tmp_path / "first.git", create=True), tmp_path / "repos/shop.git"
    options = ["-c", "core.ignorecase=true", "-c", "core.precomposeunicode=true", "-c", "core.symlinks=false"]
    subprocess.run(["git", "clone", "-q", "--mirror", *options, first.path, clone], check=True)
    (clone / "config").write_bytes((clone / "config").read_bytes().replace(b"\n", b"\r\n"))
    assert Store(Forge(tmp_path).store_path("shop")).repo.is_bare


def test_a_file_managers_copy_of_a_plan_is_no_chain(tmp_path):
    (tmp_path / "milestones").mkdir()
    for name in ("click", "click copy", "click (1)", "._click"):
        (tmp_path / "milestones" / f"{name}.yaml").touch()
    assert Forge(tmp_path).chains() == ["click"]


def test_a_directory_may_start_with_a_tilde():
    assert str(Forge("~no-such-user").root) == "~no-such-user"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("```toml\n[run]\n```\n", "Markdown fence"),
        ("[run]\njobs =\xa02\n", "non-breaking space"),
        ("[run]\nlabel = \u201csecret\u201d\n", "curly quotes"),
        ("[run]\nlabel: secret\n", "no colon"),
        ("[run]\nlabel = secret", "text in quotes"),
        ("[github]\nenabled = False\n", "lower case"),
        ("[environment]\ntoolchain = 3.10\n", "Put it in quotes"),
        ("[environment]\nas_of = 2024-01-02\n", "a date and a time"),
        ('[environment]\npackages = "numpy"\n', "Give a list"),
        ('[distill]\nmodel_cutoff = "2025-06"\n', "Give a day"),
        ('[run]\nmax_cost = "$20"\n', "plain number"),
    ],
)
def test_a_slip_in_the_settings_is_told_how_to_be_mended(tmp_path, text, advice):
    (tmp_path / "harnessforge.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=advice) as refusal:
        Forge(tmp_path)
    assert "secret" not in str(refusal.value)
