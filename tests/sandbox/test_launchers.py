"""Choosing a launcher, and running with none."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support.sandboxes import BareRuntime, eventually, launched, long_sleep, other_process, running, sh

from harnessforge.errors import SandboxError
from harnessforge.sandbox.launchers.bundles import bundling_folders
from harnessforge.settings.base import cache_dir


def program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def test_auto_prefers_bubblewrap():
    assert launched(kind="auto").kind == "bubblewrap"


def test_with_neither_program_one_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match=r"apt install bubblewrap.*Docker is not installed"):
        launched(kind="auto")


def test_programs_that_cannot_start_are_quoted_and_none_is_never_chosen(monkeypatch, tmp_path):
    program(tmp_path, "bwrap", "echo 'setting up uid map: Permission denied' >&2; exit 1")
    program(tmp_path, "docker", "echo 'Cannot connect to the Docker daemon' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match=r"uid map: Permission denied.*user namespaces.*Cannot connect"):
        launched(kind="auto")


def test_a_sandbox_that_has_a_route_out_is_refused(start, monkeypatch, tmp_path):
    if len(Path("/proc/net/route").read_text().splitlines()) < 2:
        pytest.skip("this machine has no route to share")
    program(tmp_path, "bwrap", f'shift; exec {shlex.quote(shutil.which("bwrap"))} --unshare-pid --unshare-uts "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(SandboxError, match="is not offline"):
        start(kind="bubblewrap")


def test_a_launch_that_fails_says_why(start, tmp_path):
    with pytest.raises(SandboxError, match=r"did not start.*absent"):
        start(runtime=BareRuntime(read_only={"/opt/env": tmp_path / "absent"}), kind="bubblewrap")


def test_with_no_sandbox_the_usual_paths_still_work(start, store, tmp_path):
    program(tmp_path, "tool", 'echo "$0"')
    box = start(runtime=BareRuntime({"PATH": "/opt/env"}, read_only={"/opt/env": tmp_path}), kind="none")
    output = sh(
        box, "pwd; tool; echo $TMPDIR; echo r >/outbox/r; cd /workspace/pkg; echo new >core.py; git commit -qam x"
    )
    assert output == "/workspace\n/opt/env/tool\n/var/tmp\n"
    assert box.collect("r") == b"r\n"
    saved = box.snapshot()
    assert store.text(saved.tree, "pkg/core.py") == "new\n"
    assert sh(start(saved), "git log --format=%s") == "x\nInitial commit\n"


def test_with_no_sandbox_a_timeout_still_stops_the_commands_processes(start, monkeypatch):
    monkeypatch.setenv("MADE_UP_KEY", "sk-made-up")
    box, sleep = start(kind="none"), long_sleep()
    assert box.run(f"{sleep} & {sleep}", 0.5).timed_out
    eventually(lambda: not running(sleep))
    assert "sk-made-up" not in sh(box, "env")


def test_a_damaged_or_foreign_workspace_is_repaired(start):
    start().close()
    for listing in cache_dir().glob("workspaces/conformance/*/listing"):
        listing.write_bytes(listing.read_bytes()[:20])
    assert sh(start(), "cat pkg/core.py; git status --short") == "one\n"


def test_sandboxes_leave_no_open_file_behind(start):
    def cycle():
        with start() as box:
            sh(box, "echo x >f")
            box.snapshot()
        return len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    assert cycle() >= cycle()


def test_applications_that_bundle_libraries_are_found_and_toolchains_are_spared(tmp_path):
    for name in ("cloud-sdk/third_party/cachetools/__init__.py", "python3.11/json/__init__.py", "zoneinfo/UTC"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    assert bundling_folders([tmp_path]) == [str(tmp_path / "cloud-sdk")]
    (tmp_path / "editor").mkdir()
    (tmp_path / "editor" / "package.json").touch()
    assert bundling_folders([tmp_path]) == [str(tmp_path / "cloud-sdk"), str(tmp_path / "editor")]


def test_those_applications_are_covered(start):
    box = start(kind="bubblewrap")
    assert sh(box, f"find /usr/local {' '.join(bundling_folders())} -mindepth 1") == ""


@pytest.mark.parametrize(("limit", "value"), [("max_inotify_watches", 2), ("max_inotify_instances", 0)])
def test_no_edit_is_lost_when_inotify_is_used_up(store, base, limit, value):
    code = """
with launched().open(**where) as box:
    for text in "ab":
        sh(box, f"printf {text} >pkg/deep/util.py")
        print(store.text(box.snapshot().tree, "pkg/deep/util.py"))
"""
    # The limit is that of a new user namespace, and binds nothing outside it.
    limited = ["unshare", "--map-root-user", "sh", "-ec", f'echo {value} >/proc/sys/user/{limit}; exec "$@"', "sh"]
    done = subprocess.run([*limited, *other_process(store, base, code)], capture_output=True, text=True, check=False)
    if done.stderr.startswith(("unshare:", "sh:")):
        pytest.skip(f"this system gives user namespaces only to bubblewrap: {done.stderr}")
    assert done.stdout == "a\nb\n", done.stderr


def test_more_sandboxes_can_be_open_than_the_soft_limit_on_files_allows(store, base):
    code = "sandboxes = launched(); print(len({sh(box, 'ls') for box in [sandboxes.open(**where) for _ in range(12)]}))"
    assert subprocess.check_output(["prlimit", "--nofile=30:", *other_process(store, base, code)]) == b"1\n"
