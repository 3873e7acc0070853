"""What the hidden tests need is stated, or the test is not graded."""

import pytest
from support.tasks import CLIENT, RETRIES, History, section

TESTS = "tests/test_client.py"
PUBLIC = """
def test_send_with_retries():
    assert net.Client("a", retries=2).send("xy") == 2
"""


def write(tmp_path, tests, files=None, before=None):
    history = History(tmp_path, ("Add retries", (RETRIES if files is None else files) | {TESTS: tests}), before=before)
    written = history.write()
    history.draft.proof.targets = [test for test in history.draft.proof.targets if test not in written.ungraded]
    assert history.check(written.description) == []
    return written


def interface(written):
    return section(written.description, "Interface")


def test_a_private_name_that_a_test_module_imports_is_disclosed(tmp_path):
    tests = "import net\nfrom net.client import _RetryBudget\ndef test_budget():\n    assert _RetryBudget(2).left\n"
    written = write(tmp_path, tests + PUBLIC)
    assert written.description.startswith("Your task is to add retries")
    assert "`net.client._RetryBudget`: new `class _RetryBudget`, created as `_RetryBudget(attempts)`" in interface(
        written
    )
    assert "Counts the attempts that are left." not in written.description
    assert written.ungraded == {}


@pytest.mark.parametrize(
    "private",
    [
        "def test_budget():\n    from net.client import _RetryBudget\n    assert _RetryBudget(2)\n",
        "def test_budget():\n    assert net.Client('a')._retry_budget\n",
        "def test_budget(monkeypatch):\n    monkeypatch.setattr('net.client._RetryBudget', None)\n",
        "def peek(client):\n    return client._retry_budget\ndef test_budget():\n    assert peek(net.Client('a'))\n",
        "@pytest.fixture\ndef spent():\n    return net.Client('a')._retry_budget\ndef test_budget(spent):\n    pass\n",
        "@pytest.mark.parametrize('name', ['_retry_budget'])\ndef test_budget(name):\n    pass\n",
    ],
    ids=["import", "attribute", "patch", "helper", "fixture", "table"],
)
def test_a_test_that_alone_pins_a_private_name_is_not_graded_and_the_name_stays_secret(tmp_path, private):
    written = write(tmp_path, f"import net\nimport pytest\n{private}{PUBLIC}")
    assert list(written.ungraded) == [f"{TESTS}::test_budget"]
    assert "private detail" in written.ungraded[f"{TESTS}::test_budget"]
    assert "udget" not in written.description + written.feature


def test_a_fixture_in_conftest_counts_only_for_the_tests_that_use_it(tmp_path):
    conftest = "import net, pytest\n@pytest.fixture\ndef spent():\n    return net.Client('a')._retry_budget\n"
    tests = f"import net\ndef test_spent(spent):\n    pass\n{PUBLIC}"
    assert list(write(tmp_path, tests, RETRIES | {"tests/conftest.py": conftest}).ungraded) == [f"{TESTS}::test_spent"]


def test_an_inherited_test_is_judged_by_its_definition(tmp_path):
    tests = "import net\nclass Mixin:\n    def test_left(self):\n        self.c._retry_budget\n"
    tests += f"class TestA(Mixin):\n    c = 1\n{PUBLIC}"
    history = History(tmp_path, ("Add retries", RETRIES | {TESTS: tests}))
    history.draft.proof.targets = [f"{TESTS}::TestA::test_left", f"{TESTS}::test_send_with_retries[a b]"]
    assert list(history.write().ungraded) == [f"{TESTS}::TestA::test_left"]


def test_older_tests_go_with_the_last_new_one(tmp_path):
    old = "import net\ndef test_old():\n    g()\n"
    tests = f"{old}def test_budget():\n    assert net.Client('a')._retry_budget\n"
    history = History(tmp_path, ("Add retries", RETRIES | {TESTS: tests}), before={TESTS: old})
    history.draft.proof.targets.append(f"{TESTS}::test_old")
    assert set(history.write().ungraded) == {f"{TESTS}::test_old", f"{TESTS}::test_budget"}


WIRE = "class _Socket:\n    pass\n\ndef _connect():\n    return 1\n"
WIRE_AFTER = WIRE.replace("pass", 'def close(self):\n        """Leaves the buffer open."""').replace("1", "2")


@pytest.mark.parametrize(
    "body",
    [
        "_Socket().close()",
        "assert net._wire._connect() == 2",
        "monkeypatch.setattr(net._wire, 'StringIO', None)",
    ],
)
def test_a_test_that_calls_or_replaces_an_existing_private_name_is_not_graded(tmp_path, body):
    files = RETRIES | {"src/net/_wire.py": WIRE_AFTER, "CHANGES.md": "- Add retries.\n- `_Socket` stays open.\n"}
    tests = f"import net\nfrom net._wire import _Socket\ndef test_wire(monkeypatch):\n    {body}\n{PUBLIC}"
    written = write(tmp_path, tests, files, {"src/net/_wire.py": WIRE})
    assert list(written.ungraded) == [f"{TESTS}::test_wire"]
    assert not any(word in written.description for word in ("_wire", "Socket", "buffer"))


def test_a_changed_test_that_keeps_its_private_stand_in_is_not_graded(tmp_path):
    old = "import net\ndef test_wire(monkeypatch):\n    monkeypatch.setattr(net._wire, '_connect', fake)\n    f(1)\n"
    files, before = RETRIES | {"src/net/_wire.py": WIRE_AFTER}, {"src/net/_wire.py": WIRE, TESTS: old}
    written = write(tmp_path, old.replace("f(1)", "f(2)") + PUBLIC, files, before)
    assert written.ungraded == {f"{TESTS}::test_wire": "pins the private detail net._wire._connect"}


def test_a_public_name_that_the_visible_tests_already_replace_in_a_private_module_is_fair(tmp_path):
    old = "import net\ndef test_old(monkeypatch):\n    monkeypatch.setattr(net._wire, 'isatty', fake)\n"
    new = old.partition("\n")[2].replace("test_old", "test_retries") + "    net.Client('a', retries=1)\n"
    files, before = RETRIES | {"src/net/_wire.py": WIRE_AFTER}, {"src/net/_wire.py": WIRE}
    assert write(tmp_path / "seen", old + new + PUBLIC, files, before | {TESTS: old}).ungraded == {}
    assert f"{TESTS}::test_retries" in write(tmp_path / "unseen", old + new + PUBLIC, files, before).ungraded


def test_a_member_has_its_whole_path_and_a_key_that_the_goal_gives_is_not_repeated(tmp_path):
    source = 'class Sentinel:\n    UNSET = 1\n\nMODES = ["eager_mode", "lazy_mode"]\n'
    tests = "from net._marks import Sentinel\ndef test_unset():\n    f(Sentinel.UNSET, 'eager_mode', 'lazy_mode')\n"
    stated = interface(write(tmp_path, tests, {"src/net/_marks.py": source, "CHANGES.md": "- Add `eager_mode`.\n"}))
    assert "- `net._marks.Sentinel.UNSET`: new attribute" in stated
    assert "- `lazy_mode`" in stated and "eager_mode" not in stated


def test_a_new_parameter_is_stated_with_its_default_and_nothing_else_is(tmp_path):
    assert interface(write(tmp_path, f"import net\n{PUBLIC}")).count("\n- ") == 1
    assert "`net.Client` takes the new parameter `retries=0`." in interface(write(tmp_path, f"import net\n{PUBLIC}"))


@pytest.mark.parametrize(
    "expected", ["\"Gave up on 'a' after too many attempts.\"", r'r"^Gave up on .* after too"', '"too many attempts"']
)
def test_a_message_built_from_a_format_string_is_stated_as_far_as_it_is_tested(tmp_path, expected):
    tests = f"import pytest\ndef test_up():\n    with pytest.raises(ValueError, match={expected}):\n        pass\n"
    written = write(tmp_path, tests)
    assert expected in written.description
    is_whole = "Gave up on" in expected and "attempts." in expected.replace("\\", "")
    assert ("`Gave up on {url!r} after too many attempts.` (`ValueError`)" in interface(written)) == is_whole


def test_a_message_that_no_test_reads_is_not_stated(tmp_path):
    assert "Gave up" not in write(tmp_path, f"import net\n{PUBLIC}").description


def test_keys_warnings_runtime_attributes_and_import_paths_are_stated(tmp_path):
    source = """
        import warnings

        def traced(view, *, depth: int = 1, _cache=None):
            warnings.warn("x", FutureWarning)
            view.is_traced = True
            return {"span_count": depth}
        """
    tests = """
        import pytest
        from net.tracing import traced

        def test_traced(view):
            with pytest.warns(FutureWarning):
                assert traced(view)["span_count"] == 1
            assert view.is_traced
        """
    stated = interface(write(tmp_path, tests, {"src/net/tracing.py": source}))
    assert "`net.tracing.traced`: new function, `def traced(view, *, depth: int = 1, _cache=None)`" in stated
    assert "- `span_count`" in stated
    assert "`is_traced`: attribute of the view, which `net.tracing.traced` sets to `True`" in stated
    assert "`FutureWarning`" in stated


def test_an_exported_name_is_stated_under_the_path_that_the_tests_use(tmp_path):
    files = {
        "src/net/_pool.py": "class Pool:\n    pass\n",
        "src/net/__init__.py": "from net.client import Client\nfrom net._pool import Pool\n",
    }
    written = write(tmp_path, "import net\ndef test_pool():\n    assert net.Pool()\n", files)
    assert "- `net.Pool`: new `class Pool`." in interface(written)
    assert "_pool" not in written.description


def test_a_removed_name_that_a_test_looks_for_is_stated(tmp_path):
    files = {"src/net/client.py": CLIENT.partition("    def send")[0]}
    tests = "import net\ndef test_gone():\n    assert not hasattr(net.Client, 'send')\n"
    assert "`net.client.Client.send` is removed." in interface(write(tmp_path, tests, files))


def test_patching_a_module_that_the_solution_happens_to_import_is_not_graded(tmp_path):
    files = RETRIES | {"src/net/client.py": "import time\n" + RETRIES["src/net/client.py"]}
    tests = f"import net\ndef test_waits(mocker):\n    mocker.patch('net.client.time.sleep')\n{PUBLIC}"
    assert list(write(tmp_path, tests, files).ungraded) == [f"{TESTS}::test_waits"]


def test_a_long_template_is_solution_and_only_its_tested_words_are_stated(tmp_path):
    script = 'SCRIPT = """\nRegister-Completer -Native\n' + "secret step\n" * 9 + '"""\n'
    tests = "import net\ndef test_script():\n    assert 'Register-Completer -Native' in net.Client('a').url\n"
    written = write(tmp_path, tests, {"src/net/client.py": CLIENT + script})
    assert "Register-Completer -Native" in written.description
    assert "secret step" not in written.description


def test_a_test_whose_name_says_nothing_is_stated_by_its_case(tmp_path):
    written = write(tmp_path, f"import net\ndef test_issue_1234(a, b):\n    assert a.x() > b.y()\n{PUBLIC}")
    assert (
        written.ungraded == {} and "expect a.x() > b.y()" in written.description and "1234" not in written.description
    )


def test_behaviour_that_the_notes_omit_is_covered_by_the_tests_own_words_and_values(tmp_path):
    tests = '''
        import net, pytest

        def test_a():
            """An empty body is never sent again. See #4711."""
            net.Client("a").send("")

        def test_length():
            client = net.Client("a")
            assert client.send("four") == 4
            assert database.rows == 17

        @pytest.mark.parametrize(
            ("body", "size"),
            [
                # Blank space counts too.
                (" ", 1),
                pytest.param("ab", 2, id="4711-pair"),
                ("abc", 3), ("abcd", 4), ("abcde", 5), ("abcdef", 6),
            ],
        )
        def test_sizes(body, size):
            assert net.Client("a").send(body) == size
        '''
    written = write(tmp_path, tests)
    criteria = section(written.description, "Acceptance criteria")
    assert "An empty body is never sent again." in criteria
    assert 'client = net.Client("a")\nexpect client.send("four") == 4' in criteria
    assert '(" ", 1)\n  ("ab", 2)' in criteria
    assert "4711" not in written.description


def test_a_changed_expectation_is_stated(tmp_path):
    old = "def test_usage(out):\n    assert 'Usage: net [a|b]' in out.text\n    assert out.code == 0\n"
    written = write(tmp_path, old.replace("[a|b]", "{a|b}").replace("== 0", "== 2"), before={TESTS: old})
    assert "expect 'Usage: net {a|b}' in out.text\nexpect out.code == 2" in written.description


def test_a_handwritten_description_is_checked_in_both_directions(tmp_path):
    tests = f"import net\nfrom net.client import _RetryBudget\n{PUBLIC}"
    history = History(tmp_path, ("Add retries\n\nCo-authored-by: Made Up <a@localhost>", RETRIES | {TESTS: tests}))
    (missing,) = history.check("Add retries.")
    assert missing.kind == "missing" and "net.client._RetryBudget" in missing.text
    assert missing.tests == (f"{TESTS}::test_send_with_retries",)
    fair = "Add `retries`, with\n`_RetryBudget` in net.client."
    assert history.check(fair) == []
    for leak, said in {
        "Edit src/net/client.py.": "names the file src/net/client.py",
        "As in #481.": "refers to #481",
        "Ask Made Up.": "names the author",
        "Keep it in `_retry_budget`.": "a private part of the solution",
        "Use `self._retry_budget = _RetryBudget( max(retries, 0) + 1 )`.": "a line of the solution",
    }.items():
        assert any(f.kind == "leak" and said in f.text for f in history.check(f"{fair} {leak}")), leak


def test_a_change_that_an_alias_would_solve_is_not_graded_at_all(tmp_path):
    old = "from net.client import Client\ndef test_send():\n    assert Client('a').send(body) == size\n"
    files = {"src/net/client.py": CLIENT.replace("Client", "_Client"), TESTS: old.replace("Client", "_Client")}
    written = History(tmp_path, ("Hide the client", files), before={TESTS: old}).write()
    assert written.ungraded == {f"{TESTS}::test_send": "needs only a new name for existing code"}


def test_counted_calls_and_stand_ins_are_stated(tmp_path):
    tests = """
        import net

        class Lock:
            def __enter__(self):
                self.count += 1

        def test_locks(lock):
            '''Sending takes the lock.'''
            net.Client(lock).send("x")
            assert lock.count == 2

        def test_measures_the_body(mocker):
            mocker.patch("builtins.len")
        """
    description = write(tmp_path, tests).description
    assert 'net.Client(lock).send("x")\nexpect lock.count == 2' in description
    assert "stand-ins in place of `builtins.len`" in description


def test_a_common_word_is_stated_as_a_key_where_a_function_newly_gives_it(tmp_path):
    before = {"src/net/other.py": 'KEY = "size"\n'}
    files = {"src/net/client.py": CLIENT.replace("len(body)", '{"size": len(body)}')}
    tests = "import net\ndef test_send(n):\n    assert net.Client('a').send('x')['size'] == n\n"
    assert "`size`, a key in what `net.Client.send` gives" in interface(write(tmp_path, tests, files, before))


def test_a_known_name_in_a_new_module_is_stated_also_under_an_alias(tmp_path):
    files = {
        "src/net/aio.py": "class Client:\n    def __init__(self, loop):\n        pass\n",
        "src/net/client.py": CLIENT + "#",
    }
    tests = "from net import aio as naio\ndef test_async():\n    assert naio.Client(None)\n"
    assert "`net.aio.Client`: new `class Client`, created as `Client(loop)`." in interface(
        write(tmp_path, tests, files)
    )


def test_a_guard_whose_data_changed_is_graded_only_if_that_is_short_enough_to_state(tmp_path):
    old = "INFO = ['a']\n" + "\n" * 8 + "def test_info():\n    assert f() == INFO\ndef test_same():\n    g()\n"
    new = f"import net\n{old.replace('[', '(').replace(']', ',)')}{PUBLIC}"
    differs = {f"{TESTS}::test_info[a]": "differs from the version that the Dev can see"}
    for size, ungraded in ((1, {}), (2000, differs)):
        files = RETRIES | {TESTS: new.replace("'a'", repr("b" * size))}
        history = History(tmp_path / str(size), ("Add retries", files), before={TESTS: old})
        history.draft.proof.guards = [f"{TESTS}::test_info[a]", f"{TESTS}::test_same"]
        written = history.write()
        assert written.ungraded == ungraded and ("INFO = ('b" in written.description) == (not ungraded)


def test_a_result_that_is_unpacked_differently_is_stated(tmp_path):
    old = "def test_streams(client):\n    with client.isolation() as (_, err):\n        assert err.closed\n"
    written = write(tmp_path, old.replace("err)", "err, _)"), before={TESTS: old})
    assert "with client.isolation() as (_, err, _):" in written.description


def test_of_two_new_classes_with_one_name_the_one_that_is_imported_is_stated(tmp_path):
    files = {
        "src/net/forms.py": "class Budget:\n    def __init__(self, label): ...\n",
        "src/net/models/budget.py": "class Budget:\n    def __init__(self, limit): ...\n",
        "src/net/models/__init__.py": "from net.models.budget import Budget\n",
    }
    written = write(tmp_path, "from net.models import Budget\ndef test_budget():\n    assert Budget(2)\n", files)
    assert "`Budget(limit)`" in interface(written) and "label" not in written.description
    assert "from net.models import Budget" in written.description
