"""Conformance: snapshots lose nothing, and a restore leaves nothing else."""

import os
import subprocess

import pytest
from support.repos import tree
from support.sandboxes import FILES, sh

from harnessforge.errors import GitError, LimitError
from harnessforge.records.store import Entry
from harnessforge.sandbox.protocol import Snapshot
from harnessforge.settings.base import cache_dir

EVERYTHING = "find /workspace /tmp /outbox -path /workspace/.git -prune -o -printf '%p %y %m\\n' | sort"


def contents(store, saved):
    return {path: store.content(entry) for path, entry in store.files(saved).items()}


def test_an_untouched_workspace_is_its_tree_and_its_commit_is_the_same_every_time(start, base):
    first, second = start(), start()
    assert first.snapshot() == first.snapshot(full=True) == second.snapshot()
    assert first.snapshot().tree == base
    assert sh(first, "git log") == sh(second, "git log")
    assert sh(first, "git rev-parse HEAD^{tree}") == f"{base}\n"


def test_every_kind_of_edit_is_saved_exactly_and_its_patch_gives_the_same_tree(box, store, base, tmp_path):
    box.snapshot()
    sh(
        box,
        r"""printf 'c\r\n' >>crlf.txt; printf '\xe8\n' >>latin.txt; git commit -qam one; printf '\x89PNG\0\1' >a.png
        rm pkg/deep/util.py; ln -s pkg/core.py link; chmod +x pkg/core.py; echo ignored >run.log
        mkdir pkg/__pycache__; echo x >pkg/__pycache__/core.pyc; mkfifo pipe; echo odd >$'bad\xff\n"*'""",
    )
    saved = box.snapshot().tree
    assert contents(store, saved) == {
        **{name: FILES[name].encode() for name in (".gitignore", ".gitattributes", "pkg/core.py")},
        "crlf.txt": b"a\r\nb\r\nc\r\n",
        "latin.txt": b"caf\xe9\n\xe8\n",
        "a.png": b"\x89PNG\0\1",
        "link": b"pkg/core.py",
        "run.log": b"ignored\n",
        os.fsdecode(b'bad\xff\n"*'): b"odd\n",
    }
    assert (store.entry(saved, "link").mode, store.entry(saved, "pkg/core.py").mode) == (0o120000, 0o100755)
    git, env = ["git", "--git-dir", store.path], {**os.environ, "GIT_INDEX_FILE": str(tmp_path / "index")}
    subprocess.run([*git, "read-tree", base], env=env, cwd=tmp_path, check=True)
    subprocess.run([*git, "apply", "--cached"], input=store.patch(base, saved), env=env, cwd=tmp_path, check=True)
    assert subprocess.check_output([*git, "write-tree"], env=env, text=True).strip() == saved


def test_a_resumed_dev_has_its_scripts_commits_stashes_and_empty_folders(start):
    box = start()
    sh(box, "echo a >>pkg/core.py; git commit -qam mine; git branch node_modules/x; echo b >>pkg/core.py; git stash -q")
    sh(box, "echo try >/tmp/try.sh; chmod +x /tmp/try.sh; mkdir -p empty/er /tmp/out; git init -q /tmp/repo")
    look = f"{EVERYTHING}; git log --all --format='%H %s'; git branch; git stash show -p; git status --short"
    before, saved = sh(box, look), box.snapshot()
    assert sh(start(saved), look) == before
    assert start(saved).snapshot(full=True) == saved


@pytest.mark.parametrize("command", ["git init -q pkg", "rm -rf .git", "echo 'gitdir: x' >pkg/.git; mkdir GIT~1"])
def test_snapshots_go_on_whatever_happens_to_git(start, store, command):
    box = start()
    sh(box, f"{command}; echo new >pkg/new.py")
    saved = box.snapshot()
    assert set(store.files(saved.tree)) == {*FILES, "pkg/new.py"}
    assert sh(start(saved), "find . | sort") == sh(box, "find . | sort")


def test_a_dev_who_deleted_git_does_not_get_it_back(start):
    box = start()
    sh(box, "rm -rf .git")
    assert start(box.snapshot()).run("test -e .git", 60).exit_code == 1


def test_a_reused_workspace_keeps_no_stray(start):
    box = start()
    clean = sh(box, f"{EVERYTHING}; cat pkg/core.py")
    sh(
        box,
        """cp -p pkg/core.py /tmp/old; echo eno >pkg/core.py; touch -r /tmp/old pkg/core.py; ln crlf.txt linked
        mkdir -p node_modules/a locked/in $(printf 'd/%.0s' {1..1200}); touch locked/in/f /outbox/r /tmp/t; mkfifo p
        rm latin.txt; mkdir latin.txt; chmod 0 locked/in locked pkg/deep /tmp; chmod 500 .""",
    )
    box.close()
    assert sh(start(), f"{EVERYTHING}; cat pkg/core.py") == clean


def test_grading_has_no_repository_and_none_of_a_devs_folders(start):
    start().close()
    sh(start(dev=False), "test ! -e .git; touch only-in-grading")
    [path] = cache_dir().glob("workspaces/*/*/workspace/only-in-grading")
    assert path.parents[1].name.startswith("grading-")


def test_unreadable_files_are_saved_and_stay_unreadable(box, store):
    sh(box, "mkdir shut; echo in >shut/file; chmod 0 shut/file shut")
    assert store.text(box.snapshot().tree, "shut/file") == "in\n"
    assert sh(box, "stat -c %a shut") == "0\n"


def test_a_submodule_is_an_empty_folder_until_something_is_put_in_it(start, store, base):
    with_submodule = store.edit(base, {"vendor/lib": Entry("1" * 40, 0o160000)})
    box = start(git_base=with_submodule)
    assert box.snapshot(full=True).tree == with_submodule
    sh(box, "echo x >vendor/lib/file")
    assert box.snapshot().tree == tree(store, {"vendor/lib/file": "x\n"}, base)
    sh(box, "rm vendor/lib/file")
    assert box.snapshot().tree == with_submodule


def test_a_video_that_a_partial_clone_lacks_is_left_out_and_missing_code_is_an_error(start, store, base):
    partial = store.edit(base, {"guide/intro.webm": Entry("2" * 40)})
    for _ in range(2):
        with start(git_base=partial) as box:
            assert sh(box, "test ! -e guide && git status --short && git fsck 2>&1") == ""
            sh(box, "echo x >new; git add new; git commit -qm New")
            assert box.snapshot().tree == box.snapshot(full=True).tree == tree(store, {"new": "x\n"}, partial)
    with pytest.raises(GitError, match="complete clone"):
        start(Snapshot(store.edit(base, {"lib/video.ts": Entry("3" * 40)})), dev=False)


def test_a_tracked_folder_with_an_artifacts_name_is_the_projects(start, store, base):
    tracked = tree(store, {"fixtures/node_modules/a.js": "a"}, base)
    box = start(git_base=tracked)
    sh(box, "printf b >fixtures/node_modules/b.js; mkdir node_modules; touch node_modules/c.js")
    assert box.snapshot().tree == tree(store, {"fixtures/node_modules/b.js": "b"}, tracked)


def test_a_tree_that_names_a_path_outside_writes_nothing_there(start, store):
    inner = tree(store, {"escaped": "x"})
    hostile = str(store.repo.odb.write(2, b"40000 ..\0" + bytes.fromhex(inner)))
    assert sh(start(Snapshot(hostile), dev=False), "ls -A") == ""
    assert not list(cache_dir().glob("workspaces/*/*/escaped"))


def test_an_edit_that_keeps_size_and_time_is_seen(start, store):
    for dev in (True, False):
        box = start(dev=dev)
        for text in ("abc", "xyz"):
            sh(box, f"echo {text} >pkg/core.py; touch -d @1000 pkg/core.py")
            assert store.text(box.snapshot().tree, "pkg/core.py") == f"{text}\n"


def test_a_write_through_a_hard_link_is_seen_under_both_names(box, store):
    sh(box, "ln pkg/core.py other")
    box.snapshot()
    sh(box, "echo more >>other")
    assert store.text(box.snapshot().tree, "pkg/core.py") == "one\nmore\n"


def test_20000_generated_files_are_saved_though_they_overflow_the_event_queue(start, store):
    box, neighbour = start(), start()
    box.snapshot(), neighbour.snapshot()
    sh(box, "cd pkg/deep; for i in {1..20000}; do : >f$i; done; echo last >../core.py")
    sh(neighbour, "echo late >pkg/core.py")
    saved = box.snapshot().tree
    assert len(store.files(saved)) == len(FILES) + 20000
    assert store.text(saved, "pkg/core.py") == "last\n"
    assert store.text(neighbour.snapshot().tree, "pkg/core.py") == "late\n"
    sh(box, "rm -r pkg/deep")


def test_snapshots_settle_while_a_background_job_churns(box, store):
    churn = "mkdir -p c/d; echo x >c/d/f; mv c e; ln -s /etc c; rm c; rm -r e; echo y >c; rm c"
    sh(box, f"(until test -e /tmp/stop; do {churn}; done; touch /tmp/stopped) &")
    for _ in range(60):
        sh(box, "true")
        assert "c/passwd" not in store.files(box.snapshot().tree)
    sh(box, "touch /tmp/stop; until test -e /tmp/stopped; do sleep 0.01; done")
    assert set(store.files(box.snapshot().tree)) == set(FILES)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("touch junk/{1..300}", "max_files"),
        ("truncate -s 2M junk/big", "max_file_mb"),
        ("truncate -s 900K junk/{1..6}", "max_workspace_mb"),
        ("mkdir -p junk/$(printf 'd/%.0s' {1..120})", "nested too deeply"),
    ],
)
def test_past_a_limit_a_snapshot_is_refused_and_no_edit_is_lost(start, store, base, command, message):
    box = start(max_files=200, max_file_mb=1, max_workspace_mb=5)
    box.snapshot()
    sh(box, f"echo edit >pkg/core.py; mkdir junk; {command}")
    for _ in range(2):
        with pytest.raises(LimitError, match=message):
            box.snapshot()
    sh(box, "rm -r junk")
    assert box.snapshot().tree == tree(store, {"pkg/core.py": "edit\n"}, base)
