"""A description states what graded tests rest on without naming it, and shows changes to older tests whole."""

from support.tasks import RETRIES, RETRYING, History, section

from harnessforge.planning.writing.conditions import WORDING

TESTS, OLDER = "tests/test_client.py", "tests/test_urls.py"
OLD_TEST = "def test_old():\n    assert parse('a')\n"
MARK = 'pytestmark = [pytest.mark.filterwarnings("ignore:\'net:DeprecationWarning")]'
FILLER = "".join(f"    assert send('a long and unchanged body {n}') == {n}\n" for n in range(20))


def written(tmp_path, before, after, guards=(f"{OLDER}::test_old",)):
    made = History(tmp_path, ("Add retries", RETRIES | after), before=before)
    proof = made.draft.proof
    proof.targets, proof.guards = [test for test in proof.targets if test not in guards], list(guards)
    result = made.write()
    assert made.check(result.description) == []
    return result


def test_a_new_module_mark_that_only_guards_rest_on_is_stated_with_what_it_asks(tmp_path):
    result = written(tmp_path, {OLDER: OLD_TEST}, {OLDER: f"{MARK}\n{OLD_TEST}"})
    assert f"For all `urls` tests, old and new:\n```\n+ {MARK}\n```" in result.description
    assert WORDING in result.description and not result.ungraded


def test_the_mark_of_a_module_with_no_graded_test_is_not(tmp_path):
    result = written(tmp_path, {OLDER: OLD_TEST}, {OLDER: f"{MARK}\n{OLD_TEST}"}, guards=())
    assert "pytestmark" not in result.description and WORDING not in result.description


def test_a_filter_on_one_case_asks_for_its_wording_too(tmp_path):
    tests = '@pytest.mark.filterwarnings("ignore:The old way")\ndef test_new():\n    assert f()\n'
    assert WORDING in written(tmp_path, {OLDER: OLD_TEST}, {TESTS: tests}).description


def test_of_settings_that_move_to_another_file_only_what_changes_is_stated(tmp_path):
    before = {OLDER: OLD_TEST, "setup.cfg": "[tool:pytest]\nfilterwarnings =\n  error\n  ignore::OldWarning\n"}
    toml = '[tool.pytest.ini_options]\ntestpaths = ["tests"]\nfilterwarnings = ["error", "ignore:The old way"]\n'
    shown = written(tmp_path, before, {"setup.cfg": None, "pyproject.toml": toml}).description
    assert "```\n- filterwarnings = ignore::OldWarning\n+ filterwarnings = ignore:The old way\n```" in shown
    assert WORDING in shown


def test_new_hooks_and_changed_fixtures_of_a_conftest_are_stated_for_guards_in_untouched_files(tmp_path):
    fixture = "@pytest.fixture\ndef host():\n    return 'a.example'\n"
    hook = "def pytest_configure(config):\n    config.addinivalue_line('filterwarnings', 'error')\n"
    before = {OLDER: "def test_old(host):\n    assert parse(host)\n", "tests/conftest.py": fixture}
    shown = written(tmp_path, before, {"tests/conftest.py": fixture.replace("a.ex", "b.ex") + hook}).description
    assert "+   config.addinivalue_line('filterwarnings', 'error')" in shown
    assert "b.example" in shown.partition("This asks for no work")[2]


def test_a_module_that_a_test_loads_by_a_string_is_stated(tmp_path):
    apps = {f"tests/apps/{name}_app.py": f"def app():\n    return {name}_body\n" for name in ("slow", "quick")}
    tests = 'def test_slow(serve):\n    assert serve("slow").get()\n'
    shown = written(tmp_path, {OLDER: OLD_TEST}, apps | {TESTS: tests}).description
    assert "slow_app, a module loaded by name:\ndef app():\n  return slow_body" in shown and "quick" not in shown


def test_a_helper_of_a_module_that_is_stated_whole_is_not_stated_again(tmp_path):
    tests = 'from .slow_app import app\ndef test_slow(serve):\n    assert serve("slow").get()\n'
    tests += "def test_direct():\n    assert app()\n"
    files = {"tests/slow_app.py": "def app():\n    return slow_body\n", TESTS: tests}
    assert written(tmp_path, {OLDER: OLD_TEST}, files).description.count("slow_body") == 1


def test_a_diff_shows_the_body_of_a_new_block_and_the_row_that_goes(tmp_path):
    table = '@pytest.mark.parametrize("url", [\n    "a",\n    "b",\n    "c",\n])\n'
    old = f"{table}def test_url(url):\n{FILLER}    assert parse(url)\n"
    new = old.replace('"b"', '"z"').replace("assert parse", "with pytest.deprecated_call():\n        assert parse")
    shown = written(tmp_path, {TESTS: old}, {TESTS: new}, guards=()).description
    assert '-   "b"\n+   "z"' in shown and "+ with pytest.deprecated_call():\n    expect parse(url)" in shown


def test_a_rewritten_guard_may_stop_passing_and_a_renamed_one_does_not(tmp_path):
    before = {OLDER: OLD_TEST + "def test_first_name():\n    assert join('a')\n"}
    after = {OLDER: before[OLDER].replace("parse('a')", "parse('b')").replace("first", "second")}
    guards = [f"{OLDER}::test_old", f"{OLDER}::test_second_name"]
    assert "may or may not keep passing: `test_old`." in written(tmp_path, before, after, guards).description


def test_a_guard_that_loses_a_row_may_stop_passing_and_one_that_gains_a_row_does_not(tmp_path):
    test = (
        '@pytest.mark.parametrize("url", [\n    "a",\n    "b",\n    "c",\n    "d",\n])\ndef test_{}(url):\n    f(url)\n'
    )
    loses, gains = test.format("loses"), test.format("gains")
    after = loses.replace('    "b",\n', "") + gains.replace('"b",', '"b",\n    "z",')
    guards = [f"{OLDER}::test_loses[a]", f"{OLDER}::test_gains[a]"]
    made = History(tmp_path, ("Add retries", RETRIES | {OLDER: after}), before={OLDER: loses + gains})
    made.draft.proof.targets, made.draft.proof.guards = [f"{TESTS}::test_send_with_retries"], guards
    assert "may or may not keep passing: `test_loses`." in made.write().description


def test_a_case_stands_under_one_of_a_commits_changes_only_if_it_is_about_it(tmp_path):
    notes = "# 1.0\n\n- Add retries to `Client`.\n- `Client.send` gives up after too many attempts.\n"
    tests = "def test_retries():\n    assert f()\ndef test_send_unicode_body():\n    assert g()\n"
    made = History(
        tmp_path,
        ("Retry", RETRIES | {"CHANGES.md": notes, TESTS: tests}),
        ("Tidy", {"CHANGES.md": notes + "- `Client.url` is kept.\n", "src/net/client.py": RETRYING + "\nURL = 1\n"}),
    )
    placed, _, further = made.write().description.partition("### Further behaviour")
    assert "expect f()" in placed.partition("### Change 1")[2] and "expect g()" in further


def test_shared_words_do_not_put_a_case_under_another_commits_change(tmp_path):
    notes = RETRIES["CHANGES.md"] + "- `Client.send` counts the bytes of a body.\n"
    counts = {"CHANGES.md": notes, "src/net/client.py": RETRYING + "\nURL = 1\n"}
    other = {OLDER: "def test_proxy_tunnel():\n    assert Client(url).send(body).bytes.counts\n"}
    made = History(tmp_path, ("Retry", RETRIES), ("Count", counts), ("Add a test", other))
    assert "Proxy tunnel" in made.write().description.partition("### Further behaviour")[2]


def test_details_list_what_is_deprecated_and_not_the_history_that_is_only_reworded(tmp_path):
    source = 'def parse(url, strict=False):\n    """Parses.\n\n    {}\n    """\n'
    old = source.format("New in 0.5: `strict`, so that callers could refuse bad input.")
    new = source.format("The `strict` parameter was added.") + 'def join():\n    """Deprecated. Use `parse`."""\n'
    after = {"src/net/urls.py": new, "CHANGES.md": "# 1.0\n\n- Deprecate `urls`, but for `parse`.\n"}
    details = section(written(tmp_path, {"src/net/urls.py": old}, after, guards=()).description, "Details")
    assert "- `net.urls.join`: Deprecated. Use `parse`." in details and "was added" not in details


def test_a_property_with_a_setter_is_no_method_and_its_header_is_no_key_of_its_value(tmp_path):
    members = "    @property\n    def age(self):\n        return 1\n"
    members += '    @age.setter\n    def age(self, value):\n        self.headers["Max-Age"] = value\n'
    tests = (
        'from net import Client\ndef test_age():\n    c = Client("a")\n    c.age = 2\n    assert c.headers["Max-Age"]\n'
    )
    after = {"src/net/client.py": RETRYING + members, TESTS: tests}
    interface = section(written(tmp_path, {}, after, guards=()).description, "Interface")
    assert "new property, which can be set." in interface and "`Max-Age`, which `net.Client.age` uses" in interface
