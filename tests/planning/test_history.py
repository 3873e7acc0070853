import pytest
from support.repos import Repo

from harnessforge.ecosystems import ecosystem_for
from harnessforge.planning.free import free_units
from harnessforge.planning.history import read_units
from harnessforge.planning.scope import pinned_units
from harnessforge.records.store import Store


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "project")
    repo.commit("Start", {"app/a.py": "a = f(1, 2)\n", "app/__init__.py": "__version__ = '1'\n"}, tag="v1")
    return repo


def change(repo, message, name, lines=1):
    return repo.commit(message, {f"app/{name}.py": f"{name} = 1\n" * lines, f"tests/test_{name}.py": "t = 1\n" * lines})


def merge(repo, branch, message, *names):
    repo.git("checkout", "-q", "-b", branch, "v1")
    commits = [change(repo, f"Add {name}", name) for name in names]
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", message, branch)
    return commits


def units_of(repo, first="v1", years=3):
    store, first = Store(repo.path / ".git"), first and repo.git("rev-parse", first)
    return read_units(store, ecosystem_for("python"), first, repo.git("rev-parse", "HEAD"), years)


def reasons(repo, max_lines=600):
    units = units_of(repo)
    free = free_units(units, max_lines)
    return [free.get(unit) for unit in units]


def test_a_merged_pull_request_is_one_unit_with_its_own_title(repo):
    inner, _ = merge(repo, "topic", "Merge pull request #12 from someone/topic\n\nAdd b and c", "b", "c")
    (unit,) = units_of(repo)
    assert (unit.title, unit.source.size) == ("Add b and c", 2)
    assert pinned_units([unit], [inner]) == [unit]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Merge branch '8.1.x'", "branch merge"),
        ("Merge `stable` into `main` (#3)", "branch merge"),
        ("Merge remote-tracking branch 'upstream/stable' into sync", "branch merge"),
        ("Merge pull request #4 from owner/release/2.0", "branch merge"),
        ("Merge branch 'pager' into 'main'", None),
        ("Merge pull request #5 from someone/master", None),
    ],
)
def test_only_the_merge_of_a_lasting_branch_is_free(repo, message, reason):
    change(repo, "Add d", "d")
    merge(repo, "side", message, "b")
    assert reasons(repo) == [None, reason]


def test_a_merge_of_many_pull_requests_is_a_branch_merge_whatever_its_message(repo):
    change(repo, "Add d", "d")
    repo.git("checkout", "-q", "-b", "side", "v1")
    for number, name in enumerate("bce"):
        change(repo, f"Add {name} (#{number})", name)
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "-m", "Reconcile", "side")
    assert reasons(repo) == [None, "branch merge"]


def test_work_done_on_a_development_branch_is_read_there(repo):
    merge(repo, "develop", "Merge branch 'develop'", "b", "c")
    assert [unit.title for unit in units_of(repo) if unit.source.size] == ["Add b", "Add c"]


def test_a_branch_that_only_caught_up_with_the_main_line_does_not_replace_it(repo):
    for name in "bcd":
        change(repo, f"Add {name}", name)
    repo.git("checkout", "-q", "-b", "stable", "v1")
    change(repo, "Backport", "e")
    repo.git("merge", "-q", "main", "-m", "Merge branch 'main' into stable")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "stable", "-m", "Merge branch 'stable'")
    assert [unit.title for unit in units_of(repo)] == ["Add b", "Add c", "Add d", "Merge branch 'stable'"]


def test_a_tag_off_the_main_line_stands_for_where_they_parted(repo):
    repo.git("checkout", "-q", "-b", "old")
    repo.commit("Backport", {"app/old.py": "old = 1\n"}, tag="v1.1")
    repo.git("checkout", "-q", "main")
    change(repo, "Add b", "b")
    assert [unit.title for unit in units_of(repo, "v1.1")] == ["Add b"]


def test_with_no_start_only_recent_history_is_read(repo):
    change(repo, "Add b", "b")
    repo.time = repo.time.replace(year=2030)
    change(repo, "Add c", "c")
    assert [unit.title for unit in units_of(repo, None)] == ["Add c"]


def test_a_change_and_its_tests_committed_apart_are_one_unit(repo):
    commits = repo.commit("Test b", {"tests/test_b.py": "t = 1\n"}), repo.commit("Add b", {"app/b.py": "b = 1\n"})
    (unit,) = units_of(repo)
    assert (unit.commits, unit.title) == (commits, "Add b")


def test_pull_requests_that_only_landed_side_by_side_stay_apart(repo):
    repo.commit("Mend a test (#1)", {"tests/test_b.py": "t = 1\n"})
    repo.commit("Add c (#2)", {"app/c.py": "c = 1\n"})
    assert len(units_of(repo)) == 2


def test_a_fix_that_only_moves_brackets_is_no_formatting(repo):
    repo.commit("Pass one tuple", {"app/a.py": "a = f((1, 2))\n", "tests/test_a.py": "t = 1\n"})
    assert reasons(repo) == [None]


def test_reverted_work_is_free_until_it_lands_again(repo):
    change(repo, "Add b", "b")
    repo.commit("Not yet", {"app/b.py": None, "tests/test_b.py": None})
    change(repo, "Add b", "b")
    assert reasons(repo) == ["reverted", "reverted", None]


def test_what_cannot_be_graded_is_free_with_its_reason(repo):
    repo.commit("Release", {"app/__init__.py": "__version__ = '2'\n", "tests/test_v.py": "v = 2\n"})
    repo.commit("Format", {"app/a.py": "a = f(\n    1,\n    2,\n)\n", "tests/test_v.py": "v=2\n"})
    repo.commit("Untested", {"app/b.py": "b = 1\n"})
    repo.commit("Docs", {"README.md": "Hello\n"})
    change(repo, "Huge", "c", 11)
    assert reasons(repo, 10) == ["version bump", "formatting", "no test change", "no source change", "too large"]


@pytest.mark.parametrize(
    ("title", "reason"),
    [("style: tidy up", "chore"), ("Replace one linter with Ruff", "chore"), ("Add a style of black borders", None)],
)
def test_a_chore_is_free_even_if_it_changes_tests(repo, title, reason):
    change(repo, title, "b")
    assert reasons(repo) == [reason]


def test_a_renamed_file_counts_only_for_its_changed_lines(repo):
    text = "".join(f"v{n} = {n}\n" for n in range(50))
    repo.commit("Add", {"app/b.py": text})
    repo.commit("Move", {"app/b.py": None, "app/c.py": text + "w = 1\n"})
    assert units_of(repo)[-1].source.size == 1


def test_large_tested_and_announced_work_ranks_first(repo):
    change(repo, "Small", "b", 2)
    change(repo, "Large", "c", 30)
    repo.commit("Announced", {"app/d.py": "d = 1\n" * 30, "tests/test_d.py": "t = 1\n" * 30, "CHANGES.md": "- d\n"})
    assert [unit.title for unit in sorted(units_of(repo), key=lambda unit: -unit.rank)] == [
        "Announced",
        "Large",
        "Small",
    ]
