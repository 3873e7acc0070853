"""Choosing a launcher, and running with none."""

import os

import pytest
from support.sandboxes import BareRuntime, eventually, launched, long_sleep, running, sh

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
