import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnessforge import signals


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("cd /workspace && timeout 60 python -m pytest -q 2>&1 | tail -5", "run_test"),
        ("bin/test sympy/core", "run_test"),
        ("test -f a.py", "other"),
        ("A=1 uv run pytest", "run_test"),
        ("python repro.py > out.log", "run_test"),
        ("sphinx-build -b html . _build", "run_test"),
        ("grep -rn 'pytest; python x.py' . | head", "search"),
        ("git grep needle", "search"),
        ("sed -n 1,5p a.py", "read_file"),
        ("git diff 2>/dev/null", "read_file"),
        ("sed -i 's/a/b/' a.py", "edit_file"),
        ("cat > /tmp/t.py <<'END'\npytest\nEND", "edit_file"),
        ("# pytest comes later\nls", "search"),
        ("echo 'a > b'", "other"),
        ("python -m pip list", "other"),
        ("", "other"),
    ],
)
def test_a_command_is_typed_by_what_it_runs_and_not_by_its_text(command, kind):
    assert signals.action_type("bash", command, ()) == kind


def test_a_script_that_changed_files_is_an_edit():
    assert signals.action_type("bash", "python fix.py", ["a.py"]) == "edit_file"


def test_paths_are_found_through_cd_and_never_outside_the_workspace():
    asked = []

    def is_file(path):
        asked.append(path)
        return path in ("src/a.py", "b.py")

    command = "cd src && cat a.py /workspace/b.py ../../etc/passwd /etc/hosts"
    assert signals.paths_named(command, is_file) == ("src/a.py", "b.py")
    assert not [path for path in asked if path.startswith(("/", ".."))]


def test_written_paths_are_guessed_from_the_command():
    command = "cat <<END > a.py\necho x > no.py\nEND\nsed -i s/a/b/ b.py && python a.py > run.log"
    assert signals.paths_written(command) == ("a.py", "b.py")


def test_counts_in_a_log_that_is_only_read_are_no_test_run():
    output = "1 failed, 2 passed in 0.1s\n"
    assert signals.test_status("pytest", output).failed == 1
    assert signals.test_status("cat last.log", output) is None


@given(st.lists(st.sampled_from([*"'\"\\|&;<>()\n #$", "<<", "EOF", "cd", "sed -i", "python", "git", "a.py", "é"])))
def test_no_command_is_an_error(parts):
    command = "".join(parts)
    assert signals.action_type("bash", command, ()) in ("search", "read_file", "edit_file", "run_test", "other")
    assert all(signals.paths_written(command) + signals.paths_named(command, bool))
