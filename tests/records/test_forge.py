import pytest

from harnessforge.errors import InputError
from harnessforge.records.forge import Forge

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
