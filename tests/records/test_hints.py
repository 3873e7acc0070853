import pytest

from harnessforge.errors import InputError, RefusedError
from harnessforge.records.files import write_bytes
from harnessforge.records.forge import Forge
from harnessforge.records.hints import HintText, read_hints
from harnessforge.records.plan import HintSources, Milestone


def hints(tmp_path, files, **fields):
    forge = Forge(tmp_path)
    forge.hints_dir("net", "M1").mkdir(parents=True)
    for name, data in files.items():
        (forge.hints_dir("net", "M1") / name).write_bytes(data)
    milestone = Milestone(id="M1", description="", verify_commit="", hint_sources=HintSources(**fields))
    return read_hints(forge, "net", milestone)


def test_texts_in_the_plan_and_files_beside_it_are_read_once_each(tmp_path):
    files = {"L0-issues.md": b"Old title", "bug.txt": "Steps\r\nhere".encode("utf-16"), "l2 my notes.txt": b"Look"}
    assert hints(tmp_path, files, issue_titles=["L0-issues.md", "L2 cache is slow"], issue_body="bug.txt") == [
        HintText(0, "L2 cache is slow", "plan"),
        HintText(0, "Old title", "issues"),
        HintText(1, "Steps\nhere", "bug.txt"),
        HintText(2, "Look", "my notes"),
    ]


def test_deleting_a_file_removes_its_hint(tmp_path):
    assert hints(tmp_path, {}, issue_body="L1-docs.md", pr_files=["L3-diff.md"]) == []


@pytest.mark.parametrize("linked", ["net/M1/L1-notes.md", "net/M1", "net"])
def test_no_file_from_outside_the_forge_becomes_a_hint(tmp_path, linked):
    write_bytes(tmp_path / "home/net/M1/L1-notes.md", b"private")
    link = tmp_path / "forge/hint_sources" / linked
    link.parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "home" / linked)
    with pytest.raises(RefusedError, match="leads out of"):
        read_hints(Forge(tmp_path / "forge"), "net", Milestone(id="M1", description="", verify_commit=""))


def test_a_file_with_no_level_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"L1-notes\.md"):
        hints(tmp_path, {"notes.md": b"x"})
