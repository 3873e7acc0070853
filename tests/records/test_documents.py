import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnessforge.errors import InputError
from harnessforge.records.documents import write_yaml
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Milestone, Plan, read_plan

PLAN = "repo: pypi:x\nmilestones:\n  - id: M1\n    description: Add größe.\n    verify_commit: abc\n"


def read(tmp_path, text):
    forge = Forge(tmp_path)
    forge.plan_path("x").parent.mkdir(exist_ok=True)
    forge.plan_path("x").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_plan(forge, "x")


@pytest.mark.parametrize("ref", ["1234567", "0123456", "1e45678", "5.10", "no", "2024-01-02", "1_000", "12:30"])
def test_text_that_looks_like_a_number_is_read_as_written(tmp_path, ref):
    assert read(tmp_path, PLAN.replace("abc", ref)).milestones[0].verify_commit == ref


@pytest.mark.parametrize(
    "data",
    [codecs.BOM_UTF8 + PLAN.encode(), PLAN.encode("utf-16"), PLAN.replace("\n", "\r\n").encode(), f"---\n{PLAN}"],
)
def test_a_plan_reads_the_same_however_it_was_saved(tmp_path, data):
    assert read(tmp_path, data) == read(tmp_path, PLAN)


def test_one_value_stands_for_a_list_and_no_value_for_the_default(tmp_path):
    milestone = read(tmp_path, PLAN + "    verify_tests: tests/a.py\n    feature:\n    kind: ~\n").milestones[0]
    assert (milestone.verify_tests, milestone.feature, milestone.kind) == (["tests/a.py"], "", None)


def test_a_milestone_can_take_fields_from_another(tmp_path):
    plan = read(tmp_path, PLAN.replace("- id", "- &first\n    id") + "  - <<: *first\n    id: M2\n")
    assert [(milestone.id, milestone.verify_commit) for milestone in plan.milestones] == [("M1", "abc"), ("M2", "abc")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAN + "    verify_commit: def\n", "line 6: `verify_commit` is already set on line 5"),
        (PLAN + "  - {id: m1, description: b, verify_commit: c}\n", r"line 6, milestones\[1\].id: an earlier"),
        (PLAN.replace("M1", "../up"), r"line 3, milestones\[0\].id: '../up' cannot be"),
        (PLAN.replace("    verify", "\tverify"), "line 5: the line is indented with a tab"),
        (PLAN.replace("Add größe", "Goal: add"), "line 4: a `: ` stands inside a value"),
        (PLAN.replace("Add größe", "Fix bug #12 by"), "line 4: .*` #` starts a comment"),
        (PLAN + "    verfy_tests: []\n", r"line 6, milestones\[0\].verfy_tests: there is no such field"),
        (PLAN.replace(" abc", ""), r"line 3, milestones\[0\]: `verify_commit` is missing"),
        (PLAN + "    kind: chore\n", r"line 6, milestones\[0\].kind: .*chore"),
        (PLAN + "    source_lines: many\n", r"line 6, milestones\[0\].source_lines: Expected `int`"),
        (PLAN + "format: 99\n", "newer HarnessForge"),
        (PLAN + "---\n" + PLAN, "line 6: .*another document"),
        (f"```yaml\n{PLAN}```\n", "line 1: this is a Markdown fence"),
        (PLAN.replace("repo: ", "repo:\xa0"), "line 1: there is a non-breaking space"),
        ("# Nothing yet.\n", "is empty"),
        ("- a\n", "line 1: Expected `object`"),
        ("repo: \0\n", "not valid YAML"),
        ("repo: " + "[" * 50 + "]" * 50, "limit of 40 levels"),
        ("repo: &a [*a]\n", "passes the limit"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)), "passes the limit"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_fault_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@given(description=st.text(), ref=st.sampled_from(["null", "~", "", "007", "true", "a #1"]) | st.text())
def test_any_text_survives_being_written_and_read(tmp_path, description, ref):
    plan = Plan(repo="pypi:x", milestones=[Milestone(id="M1", description=description, verify_commit=ref)])
    write_yaml(Forge(tmp_path).plan_path("x"), plan)
    assert read_plan(Forge(tmp_path), "x") == plan
