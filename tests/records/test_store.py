import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.repos import tree

from harnessforge.errors import GitError, InputError
from harnessforge.records.store import EMPTY_TREE, Entry, Store, printable

NOT_UTF8 = os.fsdecode(b"caf\xe9")
LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store") / "store.git", create=True)


def consistent(files):
    return {path: data for path, data in files.items() if not any(other.startswith(f"{path}/") for other in files)}


paths = st.lists(st.sampled_from(["a", "a.b", "a0", "中 \n", NOT_UTF8]), min_size=1, max_size=3).map("/".join)
entries = st.tuples(
    st.sampled_from([b"one\n", b"one\r\ntwo", b"\x89PNG\0", b""]), st.sampled_from([0o100644, 0o100755, 0o120000])
)
file_sets = st.dictionaries(paths, entries, max_size=5).map(consistent)


def built(store, files):
    return store.edit(EMPTY_TREE, {path: store.blob(*entry) for path, entry in files.items()})


@given(file_sets, file_sets)
def test_changes_applied_as_edits_or_as_a_patch_give_the_other_tree(store, old_files, new_files):
    old, new = built(store, old_files), built(store, new_files)
    assert {path: (store.content(e), e.mode) for path, e in store.files(new).items()} == new_files
    assert all(store.entry(new, path) == entry for path, entry in store.files(new).items())
    assert store.edit(old, {change.path: change.new for change in store.changes(old, new)}) == new
    store.git("read-tree", old)
    if old != new:
        store.git("apply", "--cached", stdin=store.patch(old, new))
    assert store.git("write-tree").decode().strip() == new


@given(file_sets, file_sets)
def test_changes_deep_in_a_tree_are_those_that_git_lists(store, old_files, new_files):
    old, new = (
        built(store, {"same": (b"", 0o100644)} | {f"{NOT_UTF8}/in/{path}": entry for path, entry in files.items()})
        for files in (old_files, new_files)
    )
    listed = store.git("diff-tree", "-r", "-z", "--name-only", old, new).split(b"\0")[:-1]
    assert [os.fsencode(change.path) for change in store.changes(old, new)] == listed


def test_a_pack_brings_another_store_what_it_lacks_and_no_history(store, tmp_path):
    other = Store(tmp_path / "other.git", create=True)
    past = store.commit(tree(store, {"past": "only in the past"}), "Past")
    start = store.commit(tree(store, {f"pkg/{number}": f"{number}" for number in range(150)}), "Start", [past])
    edited = tree(store, {"pkg/7": "edited"}, start)
    other.unpack(whole := store.pack([start]))
    other.unpack(rest := store.pack([start, edited], [start]))
    assert len(rest) < len(whole) and store.pack([start], [start]) == b""
    assert other.patch(start, edited) == store.patch(start, edited)
    assert past not in other.repo and store.entry(past, "past").id not in other.repo


def test_compacting_loses_nothing_for_a_store_that_is_being_read_and_written(tmp_path):
    store, trees, stop = Store(tmp_path / "store.git", create=True), [], threading.Event()

    def compact():
        while not stop.wait(0.01):
            Store(store.path).compact()

    with ThreadPoolExecutor(1) as other:
        compacting = other.submit(compact)
        try:
            for number in range(200):
                trees.append(tree(store, {"pkg/a": f"{LINES}{number}"}))
                assert store.text(trees[number // 2], "pkg/a") == f"{LINES}{number // 2}"
        finally:
            stop.set()
        compacting.result()
    store.compact()
    assert len(list(store.path.glob("objects/??/*"))) < 50
    assert [Store(store.path).text(one, "pkg/a") for one in trees] == [f"{LINES}{number}" for number in range(200)]


@given(file_sets, file_sets, file_sets)
def test_a_merge_keeps_all_their_changes_and_loses_none_of_ours_silently(store, base_files, our_files, their_files):
    base = built(store, base_files)
    ours, theirs = (
        store.edit(base, {path: store.blob(*entry) for path, entry in consistent(files).items()})
        for files in (our_files, their_files)
    )
    assert store.merge(base, ours, base) == store.merge(base, ours, ours) == (ours, [])
    merged = store.merge(base, ours, theirs)
    for side in (ours, theirs) if not merged.conflicts else ():
        for path, old, new in store.changes(base, side):
            # Only a file that both changed may be a blend.
            assert store.entry(merged.tree, path) == new or old not in (store.entry(t, path) for t in (ours, theirs))
    assert all(store.entry(merged.tree, path) == store.entry(theirs, path) for path in merged.conflicts)


def test_edits_to_different_lines_merge_and_to_one_line_conflict(store):
    base = tree(store, {"a": LINES, "b": LINES, "c": LINES})
    ours = tree(store, {"a": LINES.replace("line 2\n", "ours\n"), "b": LINES + "ours\n", "c": "ours\n"}, base)
    theirs = tree(store, {"a": LINES + "theirs\n", "b": LINES + "theirs\n", "c": None}, base)
    expected = tree(store, {"a": LINES.replace("line 2\n", "ours\n") + "theirs\n", "b": LINES + "theirs\n"})
    assert store.merge(base, ours, theirs) == (expected, ["b", "c"])


def test_a_file_against_a_folder_is_a_conflict(store):
    file, folder = tree(store, {"a": "x"}), tree(store, {"a/b": "y"})
    assert store.merge(EMPTY_TREE, file, folder) == (folder, ["a/b"])
    assert store.merge(EMPTY_TREE, folder, file) == (file, ["a"])


def test_our_folder_in_place_of_a_file_that_both_deleted_is_kept(store):
    folder = tree(store, {"a/b": "y"})
    assert store.merge(tree(store, {"a": "x"}), folder, EMPTY_TREE) == (folder, [])


def test_a_patch_can_be_limited_to_paths_that_look_like_patterns(store):
    patch = store.patch(EMPTY_TREE, tree(store, {"*": "star\n", "other": "no\n"}), ["*"])
    assert b"+star" in patch and b"other" not in patch


@pytest.mark.parametrize("path", ["../x", "a//b", "/a", "a/.git/config", "a/"])
def test_a_path_that_git_cannot_hold_is_refused(store, path):
    with pytest.raises(InputError, match="cannot hold"):
        tree(store, {path: "x"})


def test_a_commit_depends_only_on_its_arguments_and_a_kept_one_travels(store, tmp_path):
    other = Store(tmp_path / "other.git", create=True)
    commit = store.commit(tree(store, {"a": "x"}), "message")
    assert other.commit(tree(other, {"a": "x"}), "message") == commit
    store.keep(commit)
    subprocess.run(["git", "clone", "-q", "--mirror", "--no-local", store.path, tmp_path / "copy.git"], check=True)
    assert Store(tmp_path / "copy.git").text(commit, "a") == "x"


def test_a_missing_store_commit_or_file_is_one_clear_error(store, tmp_path):
    with pytest.raises(InputError, match="is missing"):
        Store(tmp_path / "absent.git")
    with pytest.raises(InputError, match="is not in"):
        store.tree_of("1" * 40)
    with pytest.raises(GitError, match="complete clone"):
        store.content(Entry("1" * 40))


def test_a_name_that_is_not_utf8_can_be_printed():
    assert printable(f"中/{NOT_UTF8}") == "中/caf\\xe9"
