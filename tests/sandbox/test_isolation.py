"""Conformance: what a sandbox keeps out, and the limits it sets."""

import os
import socket
from pathlib import Path

import pytest
from support.repos import tree
from support.sandboxes import KIND, BareRuntime, sh

from harnessforge.errors import LimitError
from harnessforge.settings.base import cache_dir


def test_a_server_on_the_hosts_loopback_cannot_be_reached(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = box.run(f"echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}", 60)
    assert "Connection refused" in result.output


def test_ordinary_output_says_nothing_of_the_host(start, store, monkeypatch):
    monkeypatch.setenv("MADE_UP_KEY", "sk-made-up")
    output = sh(start(cpus=3), "ps auxe; env; id; uname -n; git log; git config -l; ls -l . /tmp; pwd -P; set")
    for secret in ("sk-made-up", str(cache_dir()), str(store.path), "bwrap"):
        assert secret not in output
    assert "\nsandbox\n" in output and "(dev)" in output


def test_the_hosts_files_are_absent_and_the_system_is_read_only(box, store):
    for path in (store.path, cache_dir(), Path(__file__)):
        assert box.run(f"test -e {path}", 60).exit_code == 1
    for folder in ("/", "/usr", "/etc", "/var/lib/git/objects"):
        assert box.run(f"touch {folder}/new-file", 60).exit_code == 1
    assert "CapEff:\t0000000000000000" in sh(box, "cat /proc/self/status")


def test_no_other_object_of_the_store_can_be_read(start, store, base):
    future = tree(store, {"pkg/core.py": "one\nTHE-ANSWER\n"}, base)
    store.keep(store.commit(future, "THE-ANSWER", [store.commit(base, "before")]))
    start(git_base=future).close()
    box = start()
    assert box.run("git cat-file --batch-all-objects --batch | grep -a THE-ANSWER", 60) == ("", 1, False)
    assert box.run("grep -ra THE-ANSWER /workspace /tmp /outbox /var/lib/git ~", 60) == ("", 1, False)
    assert sh(box, "git fsck --no-progress; git status --short; git rev-list --all --count") == "1\n"


def test_a_symlink_to_a_host_path_is_never_followed(start, store, tmp_path):
    (tmp_path / "core.py").write_text("host")
    box = start()
    sh(
        box,
        f"rm -r pkg crlf.txt; ln -s {tmp_path} pkg; for f in crlf.txt /outbox/r; do ln -s {tmp_path}/core.py $f; done",
    )
    assert box.collect("r") is None
    saved = box.snapshot(full=True).tree
    assert store.text(saved, "pkg") == str(tmp_path) and store.text(saved, "crlf.txt") == f"{tmp_path}/core.py"
    box.close()
    assert sh(start(), "cat pkg/core.py; ls -A /outbox") == "one\n"
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("core.py", "host")]


def test_the_outbox_gives_a_regular_file_once(start):
    box = start(dev=False, max_file_mb=1)
    sh(box, "cd /outbox; echo hi >report; chmod 0 report; mkfifo pipe; mkdir folder; truncate -s 2M big; chmod 500 .")
    assert [box.collect(name) for name in ("report", "report", "pipe", "folder", "none")] == [b"hi\n", *[None] * 4]
    with pytest.raises(LimitError, match="max_file_mb"):
        box.collect("big")


def test_files_belong_to_the_hosts_user(box):
    sh(box, "touch owned-by-us")
    assert {path.stat().st_uid for path in cache_dir().glob("workspaces/*/*/workspace/owned-by-us")} == {os.getuid()}


def test_memory_and_file_size_are_limited(start):
    box = start(memory_gb=1, max_workspace_mb=5)
    assert "memory exhausted" in box.run("dd if=/dev/zero of=/dev/null bs=1500M count=1", 60).output
    assert box.run("head -c 6000000 /dev/zero >big", 60).exit_code
    assert sh(box, "wc -c <big; rm big") == "4999168\n"


@pytest.mark.skipif(KIND == "bubblewrap" and os.geteuid() == 0, reason="the kernel does not count root's processes")
def test_processes_are_limited(start):
    spawn = "perl -e 'for (1..100) { $p = fork; defined $p or die qq(refused\\n); $p or sleep(60), exit }'"
    assert start(processes=40).run(spawn, 60).output == "refused\n"


def test_cpus_are_limited(start):
    quota = "cat /sys/fs/cgroup/cpu.max 2>/dev/null || cat /sys/fs/cgroup/cpu/cpu.cfs_quota_us"
    command, expected = (quota, "100000") if KIND == "docker" else ("nproc", "1")
    assert sh(start(cpus=1), command).split()[0] == expected


@pytest.mark.skipif(KIND == "docker", reason="an image has no mounts")
def test_an_environment_is_mounted_read_only_with_its_hidden_folders_covered(start, tmp_path):
    (tmp_path / "site").mkdir()
    for name in ("tool", "site/copy"):
        (tmp_path / name).write_text("x")
    runtime = BareRuntime(read_only={"/opt/env": tmp_path}, hidden=("/opt/env/site", "/usr/share", "/usr/lib/absent"))
    box = start(runtime=runtime)
    assert sh(box, "find /opt /usr/share /usr/local -type f") == "/opt/env/tool\n"
    assert box.run("touch /opt/env/tool || touch /usr/share/x", 60).exit_code == 1
