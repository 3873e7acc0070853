"""One loop, with one thing varied at a time: how the Dev edits, runs, prints and answers."""

import pytest
from support.logs import act, edit, fail, numbered, ok, read

from harnessforge.settings.distill import SignalSettings
from harnessforge.signals import paths_written, run_of, stuck_segments


def segments(*turns):
    return stuck_segments(numbered(*turns), SignalSettings())


def loops(*turns):
    return [segment.failures for segment in segments(*turns)]


def crash(error="KeyError: no such rate", command="python check.py"):
    return act(command, f'Traceback (most recent call last):\n  File "shop/core.py", line 3\n{error}\n', 1)


def printed(output, code=0):
    return act("python check.py", output, code)


def is_loop(first, second, third, answer=""):
    return loops(first, edit(text=answer), second, edit(), third) == [(1, 3, 5)]


@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("git -C /testbed apply /tmp/fix.diff", True),
        ("perl -0pi -e 's/a/b/' shop/core.py", True),
        ("sed -i --expression='s/a/b/' shop/core.py", True),
        ("sed -i s/a/b/ shop/core.py # it's the fix", True),
        ("find shop -name '*.py' -exec sed -i s/a/b/ {} +", True),
        ("grep -rl a shop | xargs sed -i s/a/b/", True),
        ("for f in shop/*.py; do sed -i s/a/b/ $f; done", True),
        ("awk -i inplace NF shop/core.py", True),
        ("echo x | tee -a shop/core.py", True),
        ("python generate.py > shop/core.py", True),
        ("python - <<END\nfor line in fileinput.input('shop/core.py', inplace=True): print(line.lower())\nEND", True),
        ("python - <<END\nwith open('shop/core.py', 'a') as out: print('x = 1', file=out)\nEND", True),
        ("python - <<END\nprint('shop/core.py', file=sys.stderr)\nEND", False),
        ("find shop -name '*.py' -exec grep -i a {} +", False),
        ("git -C /testbed diff", False),
    ],
)
def test_an_edit_of_source_is_read_from_the_command(command, edits):
    probes = [crash(command=f"python -c 'import shop; shop.rate({n})'") for n in range(3)]
    assert bool(loops(read("shop/core.py"), probes[0], act(command), probes[1], act(command), probes[2])) is edits


def test_keeping_a_log_is_no_edit():
    command = "python check.py 2>&1 | tee check.log"
    assert paths_written(command) == ()
    assert loops(edit(), *[crash(command=command)] * 3) == []


@pytest.mark.parametrize(
    "control",
    [
        [act("git stash && pytest -q; git stash pop", ok().observation)],
        [act("git stash"), ok(), act("git stash pop")],
        [act("git stash"), fail("KeyError: the task's own fault"), act("git stash pop")],
    ],
)
def test_a_run_with_the_devs_work_stashed_neither_ends_a_loop_nor_resolves_it(control):
    [segment] = segments(fail(), edit(), fail(), edit(), *control, fail(), *control)
    assert (len(segment.failures), segment.resolved) == (3, False)


def test_a_dev_may_leave_its_work_in_the_stash_and_start_again():
    [segment] = segments(act("git stash"), *[edit(), fail()] * 3, edit(), ok())
    assert (segment.failures, segment.resolved) == ((3, 5, 7), True)


@pytest.mark.parametrize(
    ("failing", "passing", "resolved"),
    [
        ("pytest tests/test_a.py::test_a", "pytest tests/test_a.py", True),
        ("pytest tests/test_a.py", "pytest tests/", True),
        ("pytest tests/test_a.py", "pytest --tb short /testbed/tests/test_a.py", True),
        ("python tests/runtests.py cart.tests.Total", "cd tests && ./runtests.py cart --parallel 1", True),
        ("python -W error -m pytest", "xvfb-run pytest", True),
        ("python tests/runtests.py cart_items", "python tests/runtests.py cart", False),
        ("pytest tests/test_a.py", "pytest tests/test_a.py -k other", False),
    ],
)
def test_a_pass_of_the_same_tests_resolves_a_loop_however_they_are_named(failing, passing, resolved):
    [segment] = segments(*[edit(), fail(command=failing)] * 3, edit(), ok(command=passing))
    assert segment.resolved is resolved


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Values do not match", True),
        ("ISSUE CONFIRMED", True),
        ("The bug is still present", True),
        ("No issue detected", False),
        ("Expected 3, got 4", True),
        ("Expected: 3, Got: 3", False),
        ("Case 1 failed: expected OK", True),
        ("Failed to parse, as expected", False),
        ("FAIL: the total is 90\n" + "rate looked up\n" * 500, True),
        ("shop/core.py:3: RuntimeWarning: the version does not match", False),
    ],
)
def test_a_script_is_judged_by_its_verdict(output, failed):
    assert bool(run_of(printed(output)).failure) is failed


@pytest.mark.parametrize(
    "said", ["no such rate", "Caught expected KeyError: no such rate", "total(6) failed with no such rate"]
)
def test_an_error_is_the_same_once_the_script_catches_and_prints_it(said):
    assert is_loop(crash(), printed(said), crash())


@pytest.mark.parametrize("raised", range(3))
def test_a_bare_message_is_the_error_that_the_script_raises_before_or_after(raised):
    assert is_loop(*(crash() if n == raised else printed(f"order {n}: no such rate") for n in range(3)))


def test_an_editing_snippet_that_gives_up_has_tested_nothing():
    snippet = (
        "python - <<END\ntext = open('shop/core.py').read()\nopen('shop/core.py', 'w').write(text.replace(a, b))\nEND"
    )
    assert loops(*[act(snippet, "ERROR: the marker was not found", 1), edit()] * 3) == []
    assert loops(*[act(snippet, "Sorry: IndentationError: unexpected indent", 1), edit()] * 3) == [(1, 3, 5)]


def test_an_error_that_the_script_now_catches_to_the_devs_liking_is_a_pass():
    caught = printed("Caught expected KeyError: no such rate")
    assert loops(crash(), edit(), crash(), edit(), caught, edit(text="It is raised as expected."), ok()) == []


@pytest.mark.parametrize(("answer", "stuck"), [("The issue is reproduced.", True), ("Next, the tax.", False)])
def test_an_expected_error_that_shows_the_fault_is_the_first_of_a_loop(answer, stuck):
    assert is_loop(printed("Caught expected KeyError: no such rate"), crash(), crash(), answer) is stuck


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (crash("KeyError: 'id'"), printed("Caught KeyError: 'id'")),
        (crash("NameError: name 'a' is not defined"), crash("NameError: name 'a' is not defined. Did you mean: 'b'?")),
        tuple(crash(f"RecursionError: maximum recursion depth exceeded{end}") for end in ("", " in comparison")),
        tuple(printed(f"bash: line 1:  {pid} Segmentation fault  python check.py", 139) for pid in (98, 104)),
        (printed("total: 90", 1), printed("total: 90\nDEBUG rate=0", 1)),
    ],
)
def test_one_failure_may_be_worded_in_two_ways(one, other):
    assert is_loop(one, other, one)


@pytest.mark.parametrize("opening", ["ValueError: \n", "ValueError:\n", "E   ValueError: \nE   "])
def test_a_message_that_starts_on_the_next_line_tells_failures_apart(opening):
    rate, tax = (crash(f"{opening}there is no such {name}") for name in ("rate", "tax"))
    assert is_loop(rate, crash("ValueError: there is no such rate"), rate)
    assert not is_loop(rate, tax, rate)


def test_each_run_may_log_something_else_beside_the_failure():
    def run(log):
        return act("go test", f"--- FAIL: TestA (0.00s)\n{log}    a_test.go:9: got 4, want 3\nFAIL\tshop\t0.1s\n", 1)

    assert is_loop(run(""), run("    a_test.go:7: rate 0\n"), run("    a_test.go:8: tax 2\n"))


@pytest.mark.parametrize(
    "answer",
    [
        "I need to make sure that the path is correct.",
        "So my hypothesis is correct.",
        "Is this pre-existing? Let me look.",
        "Maybe it is unrelated to the cache.",
        "It passed before my change.",
        "One is unrelated, and I broke the other.",
        "I must determine if it is pre-existing.",
        "This might be unrelated.",
        "The rate is fixed. The total still fails.",
        "The total is expected to hold the tax.",
    ],
)
def test_a_plan_a_guess_or_an_admission_does_not_excuse_a_failure(answer):
    assert loops(*[crash(), edit(text=answer)] * 3) == [(1, 3, 5)]
