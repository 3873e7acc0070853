import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.logs import trained_turns
from support.repos import cli

from harnessforge.api.distill import distill
from harnessforge.api.imports import import_runs
from harnessforge.distill.importers import MAX_MESSAGES, read_run
from harnessforge.distill.importers.episodes import as_episode
from harnessforge.distill.importers.files import MAX_DOCUMENT_MIB
from harnessforge.errors import InputError
from harnessforge.records.conversation import conversation
from harnessforge.records.datasets import read_dpo, read_sft
from harnessforge.records.forge import Forge
from harnessforge.records.trajectory import trajectories

TASK = "acme__shapes-12"


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def call(id_, name, **arguments):
    return {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def shell(command, thought="Next."):
    return said("assistant", f"THOUGHT: {thought}\n\n```bash\n{command}\n```")


def output(text, code=0):
    return said("user", f"<returncode>{code}</returncode>\n<output>\n{text}</output>")


PROMPT = [said("system", "You fix bugs."), said("user", "面积 is wrong <script>")]
TEXT_RUN = [
    *PROMPT,
    shell("cat /testbed/shapes/area.py"),
    output("def area(): <hf:mentor>\n"),
    said("assistant", "```bash\nls\n```\nor\n```bash\npwd\n```"),
    said("user", "Give exactly one action."),
    shell("sed -i s/a/b/ shapes/area.py"),
    output(""),
    shell("python -m pytest"),
    output("=== 1 failed, 2 passed in 0.10s ===\n", 1),
    shell("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"),
    said("user", ""),
]
TOOL_RUN = [
    *PROMPT,
    said(
        "assistant",
        "Two things.",
        reasoning_content="Hm.",
        tool_calls=[
            call("a", "execute_bash", command="grep -r area ."),
            call("b", "str_replace_editor", command="create", path="/testbed/shapes/new.py", file_text="x"),
        ],
    ),
    said("tool", "created", tool_call_id="b"),
    said("tool", "area.py:1", tool_call_id="a"),
    said("user", "Keep going."),
    said("assistant", "", tool_calls=[call("c", "finish", message="done")]),
]
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "description": "", "parameters": {"properties": {key: {"type": "string"}}}},
    }
    for name, key in (("execute_bash", "command"), ("finish", "message"))
]


def mini(messages=TEXT_RUN, task=TASK):
    info = {"submission": "diff --git a b\n", "exit_status": "Submitted", "config": {"model": {"model_name": "m1"}}}
    return {"trajectory_format": "mini-swe-agent-1", "instance_id": task, "info": info, "messages": messages}


def row(number=0, **columns):
    return {"messages": [PROMPT[0], said("user", f"Task {number}"), *TOOL_RUN[2:]], **columns}


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value, indent=1))
    return path


def jsonl(rows):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in rows)


def rebuilt(trajectory):
    return [message.as_openai() for message in conversation(trajectory.info.seat, trajectory.steps())]


def statuses(forge):
    return {found.info.milestone_id: found.result().status for found in trajectories(forge)}


@pytest.fixture
def forge(tmp_path):
    return Forge(tmp_path / "forge")


def imported(forge, path):
    assert import_runs(forge, [path]).failed == []
    [found] = trajectories(forge)
    return found


def test_mini_swe_agent_run_comes_back_exactly_and_its_actions_are_understood(forge, tmp_path):
    found = imported(forge, save(tmp_path / "run.traj.json", mini()))
    steps = found.steps()
    assert rebuilt(found) == TEXT_RUN
    assert (found.info.repo, found.info.seat.origin, found.info.seat.model) == ("acme__shapes", "imported", "m1")
    assert [step.action.type for step in steps] == ["read_file", "other", "edit_file", "run_test", "submit"]
    assert [step.malformed for step in steps] == [False, True, False, False, False]
    assert steps[0].action.paths == steps[2].files_touched == ("shapes/area.py",)
    assert (steps[3].exit_code, steps[3].test_status.failed, steps[3].test_status.passed) == (1, 1, 2)
    assert steps[0].observation == "def area(): <hf:mentor>\n"
    assert found.diff_path.read_text() == "diff --git a b\n"


def test_a_reply_that_was_acted_on_is_sound_in_any_syntax(forge, tmp_path):
    python = said("assistant", "```python\nprint(2 > a.py)\n```")
    run = mini([*PROMPT, python, output("1"), said("assistant", "Hm"), said("user", "One block, please."), python])
    run["info"]["config"]["model"] = "named in plain text"
    steps = imported(forge, save(tmp_path / "run.traj.json", run)).steps()
    assert [step.malformed for step in steps] == [False, True, False]
    assert (steps[0].action.content, steps[0].files_touched) == ("print(2 > a.py)", ())


def test_a_submitted_run_with_no_label_is_not_a_success(forge, tmp_path):
    assert imported(forge, save(tmp_path / "run.traj.json", mini())).result().status == "unknown"


def test_mini_swe_agent_2_keeps_calls_and_leaves_out_its_exit_message(forge, tmp_path):
    messages = [
        *PROMPT,
        said("assistant", "", tool_calls=[call("a", "bash", command="ls")]),
        said("tool", '{"output": "x"}', tool_call_id="a"),
        said("user", "No tool call was found."),
        said("assistant", "", tool_calls=[call("b", "bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")]),
    ]
    saved = [*messages[:3], {**messages[3], "extra": {"raw_output": "x", "returncode": 2}}, *messages[4:]]
    found = imported(forge, save(tmp_path / "r.traj.json", mini([*saved, said("exit", "diff")])))
    assert rebuilt(found) == messages
    assert (found.steps()[0].observation, found.steps()[0].exit_code) == ("x", 2)
    assert [tool.name for tool in found.info.seat.tools] == ["bash"]


def test_older_swe_agent_layout_keeps_its_demonstration_in_the_prompt(forge, tmp_path):
    demonstration = [said("user", "Example"), said("assistant", "```\nls\n```")]
    work = [
        said("assistant", "Look.\n```\nopen shapes/area.py\n```"),
        said("user", "1: def area\n(Open file: area.py)"),
        said("assistant", "```\nsubmit\n```"),
    ]
    history = [
        PROMPT[0],
        *({**message, "is_demo": True} for message in demonstration),
        PROMPT[1],
        {**work[0], "action": "open shapes/area.py\n"},
        work[1],
        {**work[2], "action": "submit\n"},
    ]
    steps = [{"response": work[0]["content"], "observation": "1: def area\n"}]
    info = {"model_stats": {"tokens_sent": 9, "instance_cost": 0.5}}
    found = imported(forge, save(tmp_path / f"{TASK}.traj", {"history": history, "trajectory": steps, "info": info}))
    assert rebuilt(found) == [PROMPT[0], *demonstration, PROMPT[1], *work]
    assert [(s.action.type, s.observation) for s in found.steps()] == [("read_file", "1: def area\n"), ("submit", "")]
    assert (found.info.milestone_id, found.result().usage.cost) == (TASK, 0.5)


def test_newer_swe_agent_layout_pairs_calls_with_results(forge, tmp_path):
    reply = said("assistant", "Look.", tool_calls=[call("a", "bash", command="ls")])
    config = json.dumps({"agent": {"model": {"name": "m2"}}, "problem_statement": {"id": TASK}})
    history = [*PROMPT, reply, said("tool", [{"type": "text", "text": "a.py"}], tool_call_ids=["a"])]
    found = imported(forge, save(tmp_path / "x.traj", {"history": history, "trajectory": [], "replay_config": config}))
    assert rebuilt(found) == [*PROMPT, reply, said("tool", "a.py", tool_call_id="a")]
    assert (found.info.milestone_id, found.info.seat.model) == (TASK, "m2")


@pytest.mark.parametrize(("reward", "status"), [(1.0, "success"), (0.5, "stuck"), (7, "unknown"), (None, "unknown")])
def test_atif_takes_its_outcome_from_the_harbor_trial(forge, tmp_path, reward, status):
    calls = [{"tool_call_id": "a", "function_name": "bash", "arguments": {"command": "ls"}}]
    steps = [
        {"source": "user", "message": "Fix it"},
        {"source": "agent", "message": "Earlier", "is_copied_context": True},
        {"source": "agent", "message": "", "tool_calls": calls, "observation": {"results": [{"content": "a.py"}]}},
    ]
    save(tmp_path / "t/agent/trajectory.json", {"schema_version": "ATIF-v1.8", "agent": {"name": "x"}, "steps": steps})
    save(tmp_path / "t/result.json", {"task_name": "fix", "verifier_result": {"rewards": {"reward": reward}}})
    found = imported(forge, tmp_path / "t")
    assert statuses(forge) == {"fix": status}
    assert [step.copied for step in found.steps()] == [True, False]
    assert rebuilt(found)[2:] == [
        said("assistant", "", tool_calls=[call("a", "bash", command="ls")]),
        said("tool", "a.py", tool_call_id="a"),
    ]


@pytest.mark.parametrize("nested_as_text", [False, True])
def test_parquet_rows_gain_no_nulls(forge, tmp_path, nested_as_text):
    columns = {"messages": TOOL_RUN, "tools": TOOLS}
    columns = {key: json.dumps(value) if nested_as_text else value for key, value in columns.items()}
    pq.write_table(pa.Table.from_pylist([{**columns, "reward": 1.0}]), tmp_path / "rows.parquet")
    found = imported(forge, tmp_path / "rows.parquet")
    assert rebuilt(found) == TOOL_RUN
    assert [tool.as_openai() for tool in found.info.seat.tools] == TOOLS
    assert [step.action.type for step in found.steps()] == ["edit_file", "search", "submit"]
    assert found.result().status == "success"


def test_calls_written_as_xml_in_the_text_are_understood(forge, tmp_path):
    text = "Run it.\n<function=bash>\n<parameter=command>pytest -x</parameter>\n</function>"
    rows = [{"instance_id": "acme__shapes.1a2b3c4d.func_basic__x", "messages": [*PROMPT, said("assistant", text)]}]
    found = imported(forge, save(tmp_path / "rows.json", rows))
    assert (found.info.repo, found.steps()[0].action.content) == ("acme__shapes", "pytest -x")


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_rows_read_the_same_however_they_were_saved(forge, tmp_path, name, encoding, newline):
    text = jsonl([{"id": "a", "messages": TOOL_RUN}, row(id="b")]) + "\n"
    (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    assert import_runs(forge, [tmp_path / name]).added == {"unknown": 2}
    assert rebuilt(trajectories(forge)[0]) == TOOL_RUN


def test_gzipped_files_are_read_and_a_cut_one_is_named(forge, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/rows.jsonl.gz").write_bytes(gzip.compress(jsonl([row(1), row(2)]).encode("utf-16")))
    (tmp_path / "in/a.traj.json.gz").write_bytes(packed := gzip.compress(json.dumps(mini(), indent=1).encode()))
    (tmp_path / "in/cut.json.gz").write_bytes(packed[:-20])
    summary = import_runs(forge, [tmp_path / "in"])
    assert summary.added == {"unknown": 3}
    assert ["cut.json.gz: it is cut off" in failure for failure in summary.failed] == [True]


def test_json_that_was_saved_from_a_table_gains_no_nulls(forge, tmp_path):
    [padded] = pa.Table.from_pylist([{"trajectory": TOOL_RUN, "tools": TOOLS}]).to_pylist()
    assert "null" in json.dumps(padded["tools"])
    found = imported(forge, save(tmp_path / "rows.json", [padded]))
    assert (rebuilt(found), [tool.as_openai() for tool in found.info.seat.tools]) == (TOOL_RUN, TOOLS)


def test_rows_do_not_train_what_a_scaffold_refused_or_wrote_itself(forge, tmp_path):
    messages = [
        *TEXT_RUN[:5],
        said("user", "Please always provide EXACTLY ONE action in triple backticks, found 2 actions."),
        said("assistant", "I think that is all."),
        said("user", "Please continue working on the task on whatever approach you think is suitable."),
        shell("false"),
        output("no", 1),
    ]
    found = imported(forge, save(tmp_path / "r.json", {"messages": messages, "resolved": True}))
    broken_off = {"messages": [*messages, said("assistant", "Exit due to cost limit")], "resolved": True}
    import_runs(forge, [save(tmp_path / "r.json", broken_off)])
    assert distill(forge).episodes.dropped == {"no_submission": 1}
    assert [trained_turns(row) for row in read_sft(forge)] == [[1, 4]]
    assert (found.steps()[3].observation, found.steps()[3].exit_code) == ("no", 1)


def test_openhands_paths_and_exit_codes_are_understood(forge, tmp_path):
    path = "/workspace/acme__shapes__0.1/shapes/area.py"
    calls = [call("a", "str_replace_editor", command="create", path=path), call("b", "execute_bash", command="make")]
    results = [said("tool", text) for text in ("Created", "Stop.\n[Command finished with exit code 2]")]
    found = imported(forge, save(tmp_path / "r.json", [*PROMPT, said("assistant", "", tool_calls=calls), *results]))
    assert [(step.files_touched, step.exit_code) for step in found.steps()] == [(("shapes/area.py",), None), ((), 2)]


@pytest.mark.parametrize(
    ("tool", "kind"),
    [
        *((name, "run_test") for name in ("Bash", "execute_bash_command", "run_terminal_cmd", "execute_command")),
        ("save_note", "other"),
    ],
)
def test_a_shell_is_known_under_any_scaffolds_name_for_it(forge, tmp_path, tool, kind):
    turn = said("assistant", "", tool_calls=[call("a", tool, command="pytest -q")])
    [step] = imported(forge, save(tmp_path / "r.json", [*PROMPT, turn, said("tool", "1 passed")])).steps()
    assert step.action.type == kind


def attempt(number, reward, **columns):
    messages = [*PROMPT, shell(f"sed -i s/a/{number}/ area.py") | {"weight": columns.pop("weight", 1)}]
    return {"trajectory_id": f"{TASK}_run{number}", "reward": reward, "messages": messages, **columns}


def test_numbered_attempts_belong_to_their_task_for_pairs_and_exclusions(forge, tmp_path):
    import_runs(forge, [save(tmp_path / "r.json", [attempt(1, 1), attempt(2, 0)])])
    distill(forge)
    assert [pair.episode.split("/")[1] for pair in read_dpo(forge)] == [TASK]
    save(forge.root / "benchmark.txt", TASK)
    assert distill(forge.configured(distill={"exclude_commits": "benchmark.txt"})).episodes.dropped == {"benchmark": 2}


@pytest.mark.parametrize(
    ("winner", "loser", "pairs"),
    [
        ({}, {"exit_status": "ContextWindowExceededError"}, 1),
        ({}, {"exit_status": "ServiceUnavailableError"}, 0),
        ({}, {"exit_status": "submitted (exit_api)"}, 0),
        ({"weight": 0}, {}, 0),
    ],
)
def test_no_pair_rejects_an_outage_or_chooses_an_untrained_reply(forge, tmp_path, winner, loser, pairs):
    path = save(tmp_path / "r.json", [attempt(1, 1, **winner), attempt(2, 0, **loser)])
    import_runs(forge, [path])
    assert import_runs(forge, [path]).already_here == 2
    assert distill(forge).dpo.kept == pairs


@pytest.mark.parametrize(("calls", "dropped"), [([], {}), (["bash_command"], {"tool_calls": 1})])
def test_replies_that_terminus_rewrote_are_not_trained(forge, tmp_path, calls, dropped):
    made_up = [{"tool_call_id": "a", "function_name": name, "arguments": {"keystrokes": "ls\n"}} for name in calls]
    steps = [{"source": "user", "message": "Reply in JSON"}, {"source": "agent", "message": "A", "tool_calls": made_up}]
    about = {"schema_version": "ATIF-v1.8", "agent": {"name": "terminus-2"}, "extra": {"resolved": True}}
    imported(forge, save(tmp_path / "t.json", about | {"steps": steps}))
    assert distill(forge).episodes.dropped == dropped


def test_an_indented_array_is_read_under_any_ending(forge, tmp_path):
    assert import_runs(forge, [save(tmp_path / "rows.jsonl", [row(1), row(2)])]).added == {"unknown": 2}


def test_only_a_clear_label_is_a_success(forge, tmp_path):
    labels = [{"resolved": True}, {"resolved": "False"}, {"resolved": "maybe"}, {"resolved": True, "reward": 0}, {}]
    import_runs(forge, [save(tmp_path / "r.jsonl", jsonl(row(n, id=n, **label) for n, label in enumerate(labels)))])
    assert list(statuses(forge).values()) == ["success", "stuck", "unknown", "unknown", "unknown"]


@pytest.mark.parametrize("messages", [PROMPT, [], [*PROMPT, said("assistant", " ")]])
def test_a_solved_run_with_no_agent_step_is_left_out(forge, tmp_path, messages):
    summary = import_runs(forge, [save(tmp_path / "r.json", {"messages": messages, "resolved": True})])
    assert (summary.without_agent_step, trajectories(forge)) == (1, [])


@pytest.mark.parametrize(
    ("place", "report", "status"),
    [
        (f"logs/{TASK}/report.json", {"resolved": True}, "success"),
        (f"logs/run_evaluation/r/m/{TASK}/report.json", {TASK: {"resolved": False}}, "stuck"),
        ("trajs/sb-cli-reports/r.json", {"resolved_ids": [], "unresolved_ids": [TASK]}, "stuck"),
        ("results/results.json", {"resolved": [TASK]}, "success"),
        ("results.json", {"resolved_ids": [], "error_ids": [TASK]}, "unknown"),
        ("../other-model/results.json", {"resolved_ids": [TASK]}, "unknown"),
    ],
)
def test_labels_come_from_the_reports_beside_a_run_and_no_others(forge, tmp_path, place, report, status):
    save(tmp_path / f"in/run/trajs/{TASK}/{TASK}.traj.json", mini())
    save(tmp_path / "in/run" / place, report)
    assert imported(forge, tmp_path / "in").result().status == status


def test_a_report_about_another_patch_gives_no_label(forge, tmp_path):
    save(tmp_path / f"in/logs/{TASK}/report.json", {"resolved": True})
    save(tmp_path / f"in/logs/{TASK}/patch.diff", "another model's patch")
    assert imported(forge, save(tmp_path / "in/a.traj.json", mini())).result().status == "unknown"


def test_importing_again_doubles_nothing_and_may_add_a_label_but_never_loses_one(forge, tmp_path):
    path, report = save(tmp_path / "a/x.traj.json", mini()), save(tmp_path / "m.run.json", {"resolved_ids": [TASK]})
    import_runs(forge, [path])
    assert import_runs(forge, [path], reports=[report]).relabelled == 1
    assert import_runs(forge, [save(tmp_path / "b/copy.json", mini(task="renamed"))]).already_here == 1
    assert statuses(forge) == {TASK: "success"}


def test_bad_files_and_rows_are_named_and_the_rest_is_imported(tmp_path):
    folder = tmp_path / "in"
    save(folder / "cut.traj.json", json.dumps(mini())[:200])
    save(folder / "deep.json", "[" * 100_000)
    save(folder / "empty.traj", "")
    save(folder / "fake.parquet", "not parquet")
    save(folder / "long.json", {"messages": [said("user", "")] * (MAX_MESSAGES + 1)})
    save(folder / "notes.json", {"about": "no trajectory"})
    image = {"messages": [said("user", [{"type": "image_url"}])]}
    save(folder / "rows.jsonl", jsonl([row(1), {"messages": [7]}, image, row(3, model=[1]), {}]) + "{\n")
    with (folder / "huge.json").open("wb") as file:
        file.write(b"{\n   ")
        file.truncate(MAX_DOCUMENT_MIB * 2**20 + 1)
    done = cli("import", folder, "--dir", tmp_path / "forge")
    named = [line.split(": ")[1].removeprefix(f"{folder}/") for line in done.stderr.splitlines()[:-1]]
    assert sorted(named) == [
        *["cut.traj.json", "deep.json", "empty.traj", "fake.parquet", "huge.json", "long.json"],
        *(f"rows.jsonl, line {number}" for number in (2, 3, 5, 6)),
    ]
    assert (done.returncode, len(trajectories(Forge(tmp_path / "forge")))) == (1, 2)


def test_a_wrong_path_or_an_empty_folder_is_refused(forge, tmp_path):
    with pytest.raises(InputError, match="not a file or folder"):
        import_runs(forge, [tmp_path / "absent"])
    with pytest.raises(InputError, match="No trajectory"):
        import_runs(forge, [tmp_path])


@pytest.mark.parametrize("task", ["../../out", "/etc/x", "..", "任务 *", "字" * 400, "\ud800"])
def test_a_task_id_cannot_choose_where_files_go(forge, tmp_path, task):
    found = imported(forge, save(tmp_path / "r.json", row(id=task, repo=task)))
    assert found.folder.resolve().parents[2] == forge.trajectories_dir.resolve()


_TEXT = st.text(st.characters(codec="utf-8"), max_size=12)
_IDS = st.sampled_from("abc")
_MESSAGES = st.one_of(
    st.builds(said, st.sampled_from(["system", "user", "assistant"]), _TEXT),
    st.builds(said, st.just("tool"), _TEXT, tool_call_id=_IDS),
    st.builds(
        said,
        st.just("assistant"),
        _TEXT,
        tool_calls=st.lists(st.builds(call, _IDS, st.just("bash"), command=_TEXT), min_size=1, max_size=3),
    ),
)


@given(st.lists(_MESSAGES, max_size=10))
def test_any_order_of_messages_comes_back_exactly(rest):
    messages = [*PROMPT, said("assistant", "Start."), *rest]
    info, steps, _ = as_episode(read_run({"messages": messages}), "imported")
    assert [message.as_openai() for message in conversation(info.seat, steps)] == messages
