"""The acceptance criteria say what the tests expect, and nothing that they do not."""

from support.tasks import RETRIES, History, section

TESTS = "tests/test_client.py"


def criteria(tmp_path, tests, before=None, targets=None):
    history = History(tmp_path, ("Add retries", RETRIES | {TESTS: tests}), before=before and {TESTS: before})
    history.draft.proof.targets = targets or history.draft.proof.targets
    return section(history.write().description, "Acceptance criteria")


def test_an_expected_text_is_quoted_exactly_and_a_forbidden_one_not_at_all(tmp_path):
    tests = """
        def test_retries_usage(out):
            assert "Choose from {a|b}" in out, "a remark on failure"
            assert "BytesWarning raised" not in out
            assert TypeError not in out.errors
        """
    assert "- Retries usage. Expects the text `Choose from {a|b}`.\n" in criteria(tmp_path, tests)


def test_a_class_of_plain_data_is_shown_with_the_value_that_depends_on_it(tmp_path):
    tests = """
        def test_retries_by_name():
            class Mode(Enum):
                FAST = "fast-value"

            def helper():
                hidden_step()

            assert Client(Mode).url == "FAST"
        """
    assert """After `class Mode(Enum): FAST = "fast-value"`, `Client(Mode).url` is `"FAST"`.""" in criteria(
        tmp_path, tests
    )


def test_values_that_depend_on_a_stand_in_are_not_stated(tmp_path):
    tests = """
        def test_retries_in_a_terminal(monkeypatch):
            monkeypatch.setattr(sys, "stdout", None)
            assert Client("a").url == "plain"
        """
    assert "- Retries in a terminal.\n" in criteria(tmp_path, tests)


def test_a_docstring_gives_the_behaviour_and_not_the_cause_of_the_bug(tmp_path):
    tests = '''
        def test_closes():
            """A failed send closes the socket.

            The call to `close` used to sit after the loop. The error still reaches the caller.
            """
        '''
    assert "A failed send closes the socket. The error still reaches the caller.\n" in criteria(tmp_path, tests)


def test_the_row_least_like_the_others_is_among_the_examples(tmp_path):
    rows = ", ".join(f'("a{n}", "[TEXT]")' for n in range(9))
    tests = f'@pytest.mark.parametrize("url,shown", [{rows}, ("b", "[TEXT|INT]")])\ndef test_url(url, shown): pass\n'
    shown = criteria(tmp_path, tests)
    assert '`url="b", shown="[TEXT|INT]"`' in shown
    assert shown.count("\n  - ") == 5


def test_an_unchanged_test_is_listed_only_if_the_data_that_it_expects_changed(tmp_path):
    before = (
        'INFO = {\n    "retries": False,\n}\ndef test_info():\n    assert f() == INFO\ndef test_other():\n    g()\n'
    )
    targets = [f"{TESTS}::test_info", f"{TESTS}::test_other"]
    shown = criteria(tmp_path, before.replace("False", "None"), before, targets)
    assert '- Info. `"retries": False` becomes `"retries": None`.' in shown
    assert "Other" not in shown


def test_inherited_cases_stand_as_one_line(tmp_path):
    before = "class SenderMixin:\n    def test_a(self): pass\n    def test_b(self): pass\n"
    targets = [f"{TESTS}::TestRetrying::test_{name}" for name in "ab"]
    shown = criteria(tmp_path, f"{before}class TestRetrying(SenderMixin):\n    retries = 1\n", before, targets)
    assert shown.count("\n- ") == 1 and "The existing cases of `SenderMixin` hold here too." in shown


def test_a_short_bare_name_and_a_text_without_words_are_left_out(tmp_path):
    tests = r"""
        def test_retries_closed():
            g()

        def test_retries_show_on_one_line(out):
            assert "\\n" in out
        """
    shown = criteria(tmp_path, tests)
    assert shown.count("\n- ") == 1 and "- Retries show on one line.\n" in shown


def test_a_name_that_only_the_test_defines_is_explained_or_its_example_is_left_out(tmp_path):
    tests = """
        class Mode(Enum):
            FAST = 1

        class _Strict(net.Client):
            def send(self): ...

        class Opaque:
            def __eq__(self, other): ...

        @pytest.mark.parametrize("given,sent", [(Mode.FAST, "a"), (_Strict(), "b"), (Opaque(), "c")])
        def test_retries(given, sent): pass
        """
    shown = criteria(tmp_path, tests)
    assert "The test defines `class Mode(Enum): FAST = 1`." in shown
    assert '`given=<a custom net.Client>, sent="b"`' in shown
    assert "Opaque" not in shown


def test_stacked_tables_give_whole_examples_in_plain_values(tmp_path):
    tests = '''
        @pytest.mark.parametrize("secure", [True])
        @pytest.mark.parametrize(
            "url,usage",
            [
                # ("old", "gone"),
                ("a", textwrap.dedent("""\\
                    one
                    two
                """)),
            ],
        )
        def test_retries(secure, url, usage, out):
            assert f"Usage: net {usage}" in out
        '''
    assert '- Retries. For example:\n  - `secure=True, url="a", usage="one\\ntwo\\n"`\n' in criteria(tmp_path, tests)


def test_rows_that_pass_before_the_change_are_no_examples(tmp_path):
    tests = '@pytest.mark.parametrize("url", ["alpha", "beta"])\ndef test_retries(url): pass\n'
    assert 'For example with `url="beta"`.' in criteria(tmp_path, tests, targets=[f"{TESTS}::test_retries[beta]"])


def test_a_value_that_was_just_assigned_is_not_stated(tmp_path):
    tests = 'def test_retries():\n    value = UNSET\n    assert value is UNSET\n    assert repr(value) == "UNSET"\n'
    assert 'After `value = UNSET`, `repr(value)` is `"UNSET"`.' in criteria(tmp_path, tests)


def test_where_only_an_expected_value_changed_the_old_one_shows_what_is_new(tmp_path):
    before = 'def test_name():\n    assert client.name == ("other-cmd", 15)\n'
    shown = criteria(tmp_path, before.replace("-cmd", ""), before)
    assert '`client.name` is `("other", 15)` (it was `("other-cmd", 15)`).' in shown


def test_how_the_work_was_done_is_not_relayed(tmp_path):
    tests = '''
        @pytest.mark.parametrize(
            "count",
            [
                # None are left. Regression for the asymmetry in `send`.
                0,
            ],
        )
        def test_retries(count):
            """Retries are counted. The count is set up in `__init__`."""
        '''
    assert "- Retries are counted. For example:\n  - `count=0` (None are left)\n" in criteria(tmp_path, tests)


def test_a_comment_on_a_row_stands_once_and_without_the_fix(tmp_path):
    tests = """
        def test_retries():
            cases = [
                # A blank body is sent only once. The pre-fix code looped on it.
                ["", 1],
            ]
        """
    shown = criteria(tmp_path, tests)
    assert shown.count("A blank body is sent only once") == 1 and "looped" not in shown
