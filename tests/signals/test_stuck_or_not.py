"""Runs that are near the line between a loop and ordinary work."""

import pytest
from support.logs import act, edit, fail, numbered, ok, read

from harnessforge.settings.distill import SignalSettings
from harnessforge.signals import Tracker, stuck_segments


def loops(*turns):
    return [segment.failures for segment in stuck_segments(numbered(*turns), SignalSettings())]


def crash(name, error):
    return act(f"python {name}", f'Traceback (most recent call last):\n  File "{name}", line 3\n{error}\n', 1)


def write(name):
    return act(f"cat > {name} <<END\nimport shop\nEND", touched=[name])


def suite(*passed):
    """Runs of seven tests, each followed by an edit. The last test never passes."""

    def run(count):
        lines = [f"FAILED tests/test_a.py::test_{n} - KeyError: 'rate {n} is unknown'" for n in range(count, 7)]
        output = ["E       KeyError: no such rate", *lines, f"{7 - count} failed, {count} passed in 0.1s"]
        return act("pytest -q", "\n".join(output), 1)

    return [turn for count in passed for turn in (run(count), edit())]


def test_an_error_that_stays_while_other_tests_come_to_pass_is_a_loop():
    assert loops(*suite(3, 5, 5), ok(7)) == [(1, 3, 5)]
    assert loops(*suite(3, 3, 5), ok(7)) == [(1, 3, 5)]


def test_gaining_run_after_run_is_no_loop():
    assert loops(*suite(1, 2, 3, 4, 5, 6), ok(7)) == []


def test_a_gain_with_another_error_starts_a_new_count():
    assert loops(fail("KeyError: no such tax", 3), edit(), *suite(5, 5)) == []


def test_a_gain_ends_a_loop_and_restarts_the_mentors_count():
    steps = numbered(*suite(3, 3, 3, 5))
    [segment] = stuck_segments(steps, SignalSettings())
    assert (segment.end, segment.resolved) == (7, True)
    tracker = Tracker()
    for step in steps:
        tracker.add(step)
    assert tracker.same_failures == 1


@pytest.mark.parametrize(
    ("answer", "stuck"),
    [
        ("Correct. Next, a negative price.", False),
        ("Perfect! The message is clear.", False),
        ("Great! That reproduces it.", True),
        ("Good. But the refund should have gone through.", True),
        ("That is not good.", True),
    ],
)
def test_a_printed_error_that_the_dev_welcomes_is_no_failed_attempt(answer, stuck):
    refused = act("python check.py", "Refund failed: the order is closed")
    assert bool(loops(refused, edit(text=answer), refused, edit(), refused)) is stuck


@pytest.mark.parametrize("shown", [fail(), crash("check.py", "KeyError: no such rate")])
def test_a_cheerful_word_does_not_excuse_a_crash_or_a_failing_test(shown):
    assert loops(shown, edit(text="Great! Now the fix."), shown, edit(), shown) == [(1, 3, 5)]


@pytest.mark.parametrize(
    ("answer", "stuck"),
    [
        ("The bug is reproduced.", True),
        ("This confirms the issue: no discount.", True),
        ("I have not reproduced the issue.", False),
        ("This confirms the issue is fixed.", False),
    ],
)
def test_a_value_that_the_dev_calls_the_fault_is_a_failure_while_it_stays(answer, stuck):
    shown = act("python check.py", "total: 90")
    assert bool(loops(write("check.py"), shown, edit(text=answer), shown, edit(), shown)) is stuck


@pytest.mark.parametrize(("between", "stuck"), [("b.py", False), ("c.py", True)])
def test_a_new_script_that_had_another_error_first_starts_a_new_count(between, stuck):
    first, last = (crash(name, "KeyError: no such rate") for name in ("a.py", "b.py"))
    other = [write(between), crash(between, "NameError: cart is not defined")]
    assert bool(loops(write("a.py"), first, edit("a.py"), first, *other, write("b.py"), last)) is stuck


@pytest.mark.parametrize(
    ("answer", "stuck"),
    [
        ("The fix works: it now names the rate.", False),
        ("It fails with the original code too.", False),
        ("That is a separate issue.", False),
        ("The fix works for tea, but not for coffee.", True),
    ],
)
def test_a_crash_that_the_dev_wants_or_puts_aside_is_no_loop(answer, stuck):
    shown = crash("check.py", "KeyError: no such rate")
    assert bool(loops(shown, edit(text=answer), shown, edit(text=answer), shown, edit())) is stuck


def test_a_runner_that_passes_nothing_is_no_gain_on_a_crash():
    counted = act("python check.py", "KeyError: no such rate\nERROR: test_a (a.T)\nRan 0 tests in 0.1s\n\nFAILED", 1)
    shown = crash("check.py", "KeyError: no such rate")
    assert loops(shown, edit(), counted, edit(), shown) == [(1, 3, 5)]


@pytest.mark.parametrize(
    ("output", "stuck"),
    [
        ("bash: line 1: python: command not found", True),
        ("bash: -c: line 2: syntax error near unexpected token `&&'", True),
        ("python: can't open file 'check.py': [Errno 2] No such file or directory", True),
        ("ERROR: file or directory not found: tests/b.py", True),
        ("setup.sh: line 1: javac: command not found", False),
        ("setup.sh: line 2: syntax error near unexpected token `fi'", False),
    ],
)
def test_a_slip_in_the_command_neither_ends_a_loop_nor_makes_one(output, stuck):
    shown, slip = crash("check.py", "KeyError: no such rate"), act("python check.py", output, 2)
    assert bool(loops(shown, edit(), shown, edit(), slip, shown)) is stuck
    assert bool(loops(slip, edit(), slip, edit(), slip)) is not stuck


def test_a_runners_failure_is_the_same_without_its_counts_and_exit_code():
    bare = act("pytest -qq || true", fail().observation.rpartition("1 failed")[0])
    assert loops(fail(), edit(), bare, edit(), fail()) == [(1, 3, 5)]


def test_the_first_lines_of_a_runner_show_no_pass():
    opening = act("pytest -q | head -2", "collected 4 items")
    assert loops(fail(), edit(), opening, fail(), edit(), fail()) == [(1, 4, 6)]


@pytest.mark.parametrize(("answer", "stuck"), [("That confirmed the issue.", True), ("Next, the tax.", False)])
def test_an_error_that_a_script_expects_is_a_failure_if_it_is_the_tasks_fault(answer, stuck):
    shown = act("python check.py", "Caught expected error: no such rate")
    assert bool(loops(write("check.py"), shown, edit(text=answer), shown, edit(), shown)) is stuck


@pytest.mark.parametrize(
    "said",
    ["BUG: it is 90", "total: 90 WRONG", "KeyError raised: no rate", "Error case 2: no rate", "Caught KeyError in add"],
)
def test_a_script_may_say_in_its_own_words_that_it_failed(said):
    shown = act("python check.py", said)
    assert loops(shown, edit(), shown, edit(), shown) == [(1, 3, 5)]


@pytest.mark.parametrize(("later", "stuck"), [("check.py", True), ("other.py", False)])
def test_a_script_is_still_failing_after_a_long_read(later, stuck):
    first, again = (crash(name, "KeyError: no such rate") for name in ("check.py", later))
    assert bool(loops(first, *[read("shop/core.py")] * 40, edit(), again, edit(), again)) is stuck


def test_a_linter_fails_by_what_it_finds_and_not_by_its_last_line():
    def lint(finding, score):
        return act("lint shop", f"shop/a.py:4:0: {finding}\nrated {score} of 10", 4)

    assert loops(*(turn for n in range(3) for turn in (lint("unused import", n), edit()))) == [(1, 3, 5)]
    assert loops(*(turn for name in "abc" for turn in (lint(f"unused {name}", 5), edit()))) == []


def test_new_scripts_that_hang_alike_are_a_loop():
    hung = "<command>python a.py</command> timed out and has been killed."
    turns = [turn for name in "abc" for turn in (write(f"{name}.py"), act(f"python {name}.py", hung, None))]
    assert loops(*turns) == [(2, 4, 6)]


@pytest.mark.parametrize(
    ("answer", "stuck"), [("`total: 90` is still there.", True), ("`rate: 10` is still off.", False)]
)
def test_a_complaint_after_the_script_has_grown_must_quote_what_it_printed_before(answer, stuck):
    shown = [act("python check.py", f"total: 90{more}") for more in ("", "\nlookup failed", "\nrate: 10")]
    turns = [write("check.py"), shown[0], edit("check.py"), shown[1], edit("check.py"), shown[2], edit(text=answer)]
    assert bool(loops(*turns)) is stuck


def test_a_wrong_value_counts_from_after_the_last_output_that_the_dev_welcomed():
    right, wrong = act("python check.py", "total: 81"), act("python check.py", "total: 81\ntax: 0")
    turns = [write("check.py"), right, edit("check.py", text="Great! Now the tax."), wrong, edit(), wrong]
    assert loops(*turns, edit(text="The tax is still 0."), wrong) == [(4, 6, 8)]


@pytest.mark.parametrize(("third", "stuck"), [("b\nb\nrate\na", True), ("b\na", False), ("a\nb\nb", False)])
def test_a_fix_that_only_sorts_lines_or_drops_a_double_changes_the_output(third, stuck):
    wrong, last = act("python check.py", "b\nb\na"), act("python check.py", third)
    turns = [write("check.py"), wrong, edit(text="The issue is reproduced."), wrong, edit(), last, read("shop/core.py")]
    assert bool(loops(*turns)) is stuck


@pytest.mark.parametrize(
    ("answer", "stuck"),
    [
        ("The output looks correct now.", False),
        ("It works (no traceback, but a usage message).", False),
        ("It works, but the message is wrong.", True),
    ],
)
def test_an_error_that_the_dev_calls_right_in_the_end_was_no_loop(answer, stuck):
    usage = act("python check.py", "shop: error: a name is required", 2)
    assert bool(loops(usage, edit(), usage, edit(), usage, edit(text=answer))) is stuck


@pytest.mark.parametrize(
    ("answer", "stuck"),
    [
        ("It still prints 90.", True),
        ("It is still 90, so the logic is wrong.", True),
        ("I still do not see my print.", False),
        ("Still nothing in the log.", False),
    ],
)
def test_only_a_complaint_of_the_result_makes_a_value_wrong(answer, stuck):
    shown = act("python check.py", "total: 90")
    assert bool(loops(write("check.py"), shown, edit(), shown, edit(text=answer), shown)) is stuck


def test_warnings_that_come_and_go_leave_a_wrong_value_the_same():
    warning = 'shop/rates.py:8: SyntaxWarning: "is" with a literal\n  if rate is 1:\n'
    first, later = (act("python check.py", f"{before}total: 90") for before in (warning, ""))
    assert loops(write("check.py"), first, edit(text="The bug was reproduced."), later, edit(), later) == [(2, 4, 6)]


def test_a_reply_is_read_past_the_output_that_it_quotes():
    shown = crash("check.py", "KeyError: no such rate")
    answer = edit(text=f"The output shows:\n```\n{shown.observation * 9}```\nThat is unrelated.")
    assert loops(shown, answer, shown, answer, shown) == []


@pytest.mark.parametrize(("last", "stuck"), [("Success in case 3", True), ("Success", False)])
def test_one_cases_success_does_not_speak_for_the_others(last, stuck):
    shown = act("python check.py", f"Error: no such rate\n{last}")
    assert bool(loops(shown, edit(), shown, edit(), shown)) is stuck


def test_where_in_its_input_an_error_arose_is_noise():
    shown = [crash("check.py", f"UnicodeEncodeError: cannot encode in position {n}-{n + 1}") for n in range(3)]
    assert loops(shown[0], edit(), shown[1], edit(), shown[2]) == [(1, 3, 5)]
