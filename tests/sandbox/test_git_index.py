"""Snapshots hold only what the Dev changed in its git index, and lose none of that."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.repos import tree
from support.sandboxes import sh

from harnessforge.sandbox.files.index import as_file, as_stored
from harnessforge.sandbox.files.repository import Repository
from harnessforge.sandbox.protocol import Snapshot

IN_SCRATCH = "_workspace/_.git/_index"
STATE = "git ls-files --stage -v; git ls-files --resolve-undo; git status --short; git diff --cached; git fsck"
CONFLICT = """git checkout -qb side; echo a >pkg/core.py; git commit -qam a; git checkout -q main
    echo b >pkg/core.py; git commit -qam b; ! git merge -q side"""


@pytest.mark.parametrize(
    "command",
    [
        "echo staged >pkg/core.py; git add pkg; echo later >pkg/core.py; git rm -q --cached latin.txt",
        "git mv pkg pkg.old; echo x >$'caf\\xe9'; ln -s x link; chmod +x crlf.txt; git add -A; git commit -qm all",
        "touch new; git add -N new; git update-index --skip-worktree crlf.txt --assume-unchanged latin.txt",
        CONFLICT,
        f"{CONFLICT}; git add pkg",
        "git rm -rq --cached .",
        "echo x >new; git add new; git update-index --index-version 4",
        "echo x >new; git add new; git update-index --split-index",
    ],
    ids=["staged", "committed", "flags", "conflict", "resolved", "emptied", "version 4", "split"],
)
def test_a_restored_index_says_what_it_said(start, command):
    box = start()
    sh(box, command)
    saved = box.snapshot()
    assert sh(start(saved), STATE) == sh(box, STATE)


def test_looking_costs_no_disk_and_staging_little(start, store):
    large = tree(store, {f"pkg/{number}.py": str(number) for number in range(300)})
    box = start(git_base=large)
    first = box.snapshot()
    sh(box, "git status; git diff")
    assert box.snapshot() == first
    sh(box, "echo x >pkg/7.py; git add pkg")
    assert len(store.content(store.entry(box.snapshot().scratch, IN_SCRATCH))) < 200


def test_a_snapshot_with_a_whole_index_as_format_1_wrote_them_is_restored(start, store, base):
    box = start()
    sh(box, "echo staged >pkg/core.py; git add pkg; cp .git/index /outbox/index")
    saved = box.snapshot()
    whole = store.edit(saved.scratch, {IN_SCRATCH: store.blob(box.collect("index"))})
    assert sh(start(Snapshot(saved.tree, whole)), STATE) == sh(box, STATE)


@given(st.sampled_from([b"", b"DIRC", b"\0index difference\0", b"\0index whole\0"]), st.binary())
def test_a_file_that_is_no_index_comes_back_byte_for_byte(store, base, head, rest):
    start = Repository(store, base).index
    assert as_file(as_stored(head + rest, start), start) == head + rest
