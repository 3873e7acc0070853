"""Conformance: what a command may rely on, under every launcher."""

import os
import signal
import subprocess
import threading
import tracemalloc

import pytest
from support.sandboxes import BareRuntime, eventually, long_sleep, other_process, running, sh

from harnessforge.errors import SandboxError

SHELL = "sys.exit(launched().shell(**where))"


def test_output_and_errors_come_together_with_the_exit_code(box):
    assert box.run("echo out; echo err >/dev/stderr; printf end; exit 7", 60) == ("out\nerr\nend", 7, False)


def test_each_command_gets_a_new_shell_in_the_workspace(box):
    sh(box, "cd pkg; export LEFT=1; set -e; umask 077; trap 'echo bye' EXIT; exec >/dev/null")
    assert sh(box, 'pwd; echo "[$LEFT]"; umask') == "/workspace\n[]\n0022\n"


@pytest.mark.parametrize("command", ["echo 'open", "cat <<END\nnever closed", "if", ")", "echo a\0b", "", "\ud800"])
def test_a_malformed_command_ends_and_the_next_one_works(box, command):
    assert not box.run(command, 60).timed_out
    assert sh(box, "echo ok") == "ok\n"


def test_a_long_command_arrives_unchanged(box, store):
    text = "中文 $(x) `y` \\ ' \" \x01 \x7f \r\n" * 5000
    sh(box, f"cat >big <<'END'\n{text}END")
    assert store.text(box.snapshot().tree, "big") == text


def test_a_child_that_ignores_sigterm_is_stopped_and_its_output_kept(box):
    sleep = long_sleep()
    result = box.run(f"echo kept >/tmp/note; echo so far; trap '' TERM; setsid {sleep} & while :; do {sleep}; done", 2)
    assert result == ("so far\n", 124, True)
    assert not running(sleep)
    assert sh(box, "cat /tmp/note") == "kept\n"


def test_a_background_job_that_holds_the_output_blocks_nothing_and_ends_with_the_sandbox(box):
    sleep = long_sleep()
    assert sh(box, f"{sleep} & echo started") == "started\n"
    eventually(lambda: running(sleep))
    assert sh(box, "wait; echo next") == "next\n"
    box.close()
    assert not running(sleep)


def test_a_background_job_that_floods_the_output_hides_no_exit_code(box):
    sh(box, "yes & echo $! >/tmp/pid")
    assert box.run("kill $(cat /tmp/pid); exit 5", 60).exit_code == 5


def test_programs_that_want_a_person_end(box):
    commands = ["git log", "echo x >>crlf.txt; git commit -a", "git rebase -i --root", "read -r line", "cat", "bash"]
    assert not [command for command in commands if box.run(command, 60).timed_out]
    assert box.run("tail -f crlf.txt", 0.3).timed_out
    assert sh(box, "echo ok") == "ok\n"


def test_bad_bytes_become_valid_text(box):
    assert sh(box, r"printf 'a\xff\xfe\x00b'") == "a\ufffd\ufffd\ufffdb"


def test_200_mb_on_one_line_keeps_head_and_tail_in_bounded_memory(box):
    tracemalloc.start()
    try:
        output = sh(box, "printf HEAD; head -c 200000000 /dev/zero; printf TAIL")
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert output.startswith("HEAD") and output.endswith("TAIL")
    assert "[... 199,984,008 bytes left out ...]" in output


def test_killing_every_process_costs_at_most_that_command(box):
    box.run("kill -9 -1; kill -9 $$; kill -9 0", 60)
    assert sh(box, "echo ok") == "ok\n"


def test_a_command_gets_default_signals_even_if_we_ignore_them(start):
    earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        assert start().run("bash -c 'kill -INT $$; echo ignored'", 60).exit_code == 130
    finally:
        signal.signal(signal.SIGINT, earlier)


def test_a_sandbox_outlives_the_thread_that_opened_it(start):
    opened, sleep = [], long_sleep()
    thread = threading.Thread(target=lambda: opened.append(start()) or sh(opened[0], f"{sleep} & echo $! >/tmp/pid"))
    thread.start()
    thread.join()
    sh(opened[0], "sleep 0.1; kill -0 $(cat /tmp/pid)")


def test_nothing_outlives_a_sigkill_of_our_process(store, base):
    sleep = long_sleep()
    with subprocess.Popen(other_process(store, base, f"launched().open(**where).run({sleep!r}, 600)")) as process:
        try:
            eventually(lambda: running(sleep))
        finally:
            process.kill()
    eventually(lambda: not running(sleep))


def test_the_runtimes_variables_are_set_and_its_path_comes_first(start):
    box = start(runtime=BareRuntime({"ODD": "a'b\n$(x)", "PATH": "/opt/tools/bin"}))
    assert sh(box, 'printf "%s|%s" "$ODD" "${PATH%%:*}"; command -v ls >/dev/null') == "a'b\n$(x)|/opt/tools/bin"


def test_a_failed_launch_check_is_an_error_every_time(start):
    for _ in range(2):
        with pytest.raises(SandboxError, match="another copy is at /usr/lib/x"):
            start(runtime=BareRuntime(launch_check="echo another copy is at /usr/lib/x; false"))


def test_a_closed_sandbox_refuses_work(box):
    box.close()
    with pytest.raises(SandboxError, match="closed"):
        box.run("true", 60)


def test_the_shell_gives_a_terminal_and_returns_its_exit_code(store, base):
    keyboard, terminal = os.openpty()
    with subprocess.Popen(other_process(store, base, SHELL), stdin=terminal, stdout=subprocess.PIPE) as process:
        shown = b""
        while b"sandbox:/workspace" not in shown:
            shown += (more := process.stdout.read1())
            assert more, shown
        os.write(keyboard, b"test -t 0 && git --no-pager log --format=%s; exit 3\n")
        assert b"Initial commit" in process.stdout.read()
    os.close(keyboard), os.close(terminal)
    assert process.returncode == 3


def test_the_shell_runs_piped_input_to_its_end(store, base):
    command = other_process(store, base, SHELL)
    done = subprocess.run(command, input=b"cat pkg/core.py\nfalse\n", capture_output=True, check=False)
    assert (done.stdout, done.stderr, done.returncode) == (b"one\n", b"", 1)
