import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.repos import tree
from support.tasks import BASE, RETRIES

from harnessforge.disclosure import diff_hints, hunks, introduced_names, is_distinctive, names_in
from harnessforge.ecosystems import ecosystem_for
from harnessforge.records.store import Store

PYTHON = ecosystem_for("python")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store"), create=True)


def change(store, before, after):
    start = tree(store, before)
    return store, PYTHON, start, tree(store, after, start)


def test_a_text_reveals_its_identifiers():
    assert names_in("Call `a.b_c(3d)`, 缓存!") == {"Call", "a", "b_c", "缓存"}


def test_plain_words_are_not_distinctive():
    names = ["hidden", "Cache", "_", "get_pager", "_budget", "TLRUCache", "camelCase"]
    assert [name for name in names if is_distinctive(name)] == names[3:]


def test_introduced_names_are_definitions_and_parameters_that_no_old_source_holds(store):
    before = BASE | {"src/net/other.py": "left = 1\n", "docs/a.md": "retries"}
    assert introduced_names(*change(store, before, RETRIES)) == {"_RetryBudget", "_retry_budget", "attempts", "retries"}


def test_a_moved_definition_introduces_nothing(store):
    moved = {"src/net/client.py": None, "src/net/core.py": BASE["src/net/client.py"]}
    assert introduced_names(*change(store, BASE, moved)) == set()


def test_diff_hints_show_source_only(store):
    files, code = diff_hints(*change(store, BASE, RETRIES | {"src/net/new.py": "A = 1\n", "src/net/__init__.py": None}))
    assert (files.level, code.level) == (3, 4)
    assert files.content.split("\n") == ["src/net/client.py", "src/net/__init__.py (removed)", "src/net/new.py (new)"]
    assert "+class _RetryBudget:" in code.content
    assert "test_" not in code.content


def test_a_change_without_source_gives_no_hints(store):
    assert diff_hints(*change(store, BASE, {"CHANGES.md": "x"})) == []


def test_logic_is_preferred_to_imports(store):
    imports = {f"src/net/a{n}.py": "import os\nimport re\nimport sys\n" for n in range(9)}
    assert (
        "total = compute()"
        in diff_hints(*change(store, BASE, imports | {"src/net/z.py": "total = compute()\n"}))[1].content
    )


@given(
    st.lists(st.one_of(st.binary(max_size=40), st.integers(1, 400).map(lambda n: b"x = f('```')\r\n" * n)), max_size=6)
)
def test_key_hunks_are_bounded_and_stay_inside_their_fence(store, contents):
    for hint in diff_hints(*change(store, BASE, {f"src/net/m{n}.py": data for n, data in enumerate(contents)}))[1:]:
        opening, *lines = hint.content.split("\n")
        assert len(lines) <= hunks.MAX_LINES + 2
        assert hint.content.count(opening.removesuffix("diff")) == 2
