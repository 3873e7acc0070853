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
