"""The files for trainers. tests/heavy/trainers checks the labels that the real trainers make of them."""

import json
import subprocess

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.repos import cli
from support.training_rows import DPO_ROWS, HINT, SFT_ROWS, SUBMIT, add_rows, dpo, reply, result, sft

from harnessforge.api.export import export
from harnessforge.distill.exporters.dialogue import Dialogue, Turn
from harnessforge.distill.exporters.lengths import Size, span, windows
from harnessforge.errors import InputError
from harnessforge.records.datasets import Ablation, Arm, Manifest, dataset_path, manifest_path
from harnessforge.records.files import write_json
from harnessforge.records.forge import Forge

TRAINERS = ["trl", "swift", "verl"]


@pytest.fixture
def forge(tmp_path):
    forge = Forge(tmp_path / "forge")
    add_rows(forge, "sft", SFT_ROWS)
    add_rows(forge, "dpo", DPO_ROWS)
    return forge


def rows(forge, trainer, name="sft"):
    if trainer == "verl":
        return pq.read_table(forge.exports_dir / f"verl/{name}.parquet").to_pylist()
    return [json.loads(line) for line in (forge.exports_dir / trainer / f"{name}.jsonl").read_text().splitlines()]


def named(forge, trainer, id_):
    return [row for row in rows(forge, trainer) if row["id"] == id_]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_trl_keeps_masked_turns_out_of_every_completion(forge):
    export(forge, "trl")
    parts = named(forge, "trl", "masked")
    trained = [[m["content"][-7:] for m in part["completion"] if m["role"] == "assistant"] for part in parts]
    assert trained == [["My own."], [""], ["Done."]]
    assert [len(part["prompt"]) for part in parts] == [4, 8, 12]


def test_arguments_are_objects_and_results_follow_the_order_of_their_calls(forge):
    export(forge, "trl")
    [row] = named(forge, "trl", "hinted")
    first, *results = row["completion"][:3]
    assert [call["function"]["arguments"] for call in first["tool_calls"]] == [{"command": f"cat {n}.py"} for n in "ab"]
    assert [message["content"] for message in results] == ["output-of-a", f"output-of-b\n{HINT}"]


@pytest.mark.parametrize(
    ("reasoning", "expected"),
    [
        ("inline", ("<think>\nThe sign is wrong.\n</think>\n\nNow I see.", None)),
        ("field", ("Now I see.", "The sign is wrong.")),
        ("omit", ("Now I see.", None)),
    ],
)
def test_reasoning_is_written_as_the_settings_say(forge, reasoning, expected):
    export(forge.configured(export={"reasoning": reasoning}), "trl")
    message = named(forge, "trl", "hinted")[0]["completion"][3]
    assert (message["content"], message.get("reasoning_content")) == expected


def test_a_hint_can_be_a_users_turn_but_not_for_swift(forge):
    for trainer in ("trl", "swift"):
        export(forge.configured(export={"hints_as_user": True}), trainer)
    moved = [(m["role"], m["content"]) for m in named(forge, "trl", "hinted")[0]["completion"][2:4]]
    assert moved == [("tool", "output-of-b"), ("user", HINT)]
    assert [m["role"] for m in named(forge, "swift", "hinted")[0]["messages"] if HINT in m["content"]] == ["tool"]


def test_swift_marks_the_calls_of_a_masked_turn_too(forge):
    export(forge, "swift")
    [row] = named(forge, "swift", "masked")
    assert [m["loss"] for m in row["messages"] if m["role"] == "tool_call"] == [False, True, True, False, True]
    assert {tuple(m) for row in rows(forge, "swift") for m in row["messages"]} == {("role", "content", "loss")}


def test_a_row_that_swift_would_read_as_react_is_dropped(forge):
    add_rows(forge, "sft", [sft("react", reply("Action: a\nAction Input: b", "ls"), result("out"), SUBMIT)])
    assert export(forge, "swift").sources["sft"].dropped == {"read_as_react": 1}


@pytest.mark.parametrize(("trainer", "dropped"), [("trl", {"over_1_mb": 1}), ("swift", {"over_1_mb": 1}), ("verl", {})])
def test_a_line_that_the_loader_would_refuse_is_dropped(forge, trainer, dropped):
    add_rows(forge, "sft", [sft("huge", reply("x" * 10**6))])
    assert export(forge, trainer).sources["sft"].dropped == dropped


def test_trl_takes_only_pairs_that_one_turn_decides(forge):
    add_rows(forge, "dpo", [dpo("same", [SUBMIT, result("ok"), SUBMIT], [SUBMIT])])
    assert export(forge, "trl").sources["dpo"].dropped == {"needs_several_turns": 1, "sides_equal": 1}
    [pair] = rows(forge, "trl", "dpo")
    assert "command-B" in str(pair["rejected"])
    assert "command-A" not in str([pair["prompt"], pair["rejected"]])


def test_swift_trains_nothing_in_a_pairs_prompt(forge):
    export(forge, "swift")
    pair = rows(forge, "swift", "dpo")[1]
    assert pair["messages"][:5] == pair["rejected_messages"][:5]
    assert [m["loss"] for m in pair["rejected_messages"]] == [*[False] * 5, True, True, False, True, True]
    assert pair["rejected_tools"] == pair["tools"]


@pytest.mark.parametrize("trainer", TRAINERS)
def test_held_out_rows_and_dead_ends_are_in_no_training_file(forge, trainer):
    add_rows(forge, "sft", [sft("kept-apart", SUBMIT)], "held_out")
    add_rows(forge, "dead_ends", [sft("negative", SUBMIT, kind="dead_end")])
    summary = export(forge, trainer)
    assert [row["id"] for row in rows(forge, trainer, "held_out/sft")] == ["kept-apart"]
    assert {row["episode"] for row in rows(forge, trainer)} == {row.episode for row in SFT_ROWS}
    assert (summary.sources["sft"].kept, summary.sources["sft"].held_out) == (len(SFT_ROWS), 1)
    assert not any("dead_end" in name for name in summary.rows)


def test_that_share_of_down_weighted_rows_is_kept(tmp_path):
    forge = Forge(tmp_path)
    add_rows(forge, "sft", [sft(f"r{number}", SUBMIT, weight=0.25) for number in range(400)])
    tally = export(forge, "swift").sources["sft"]
    assert 80 < tally.kept < 120
    assert tally.dropped == {"down_weighted": 400 - tally.kept}


def test_each_ablation_arm_is_a_file_of_its_own(forge):
    arm = Arm(name="with", file="datasets/sft.jsonl", rows=5, tokens=1)
    write_json(manifest_path(forge), Manifest(ablations=[Ablation(name="mentor", arms=[arm])]))
    export(forge, "swift")
    assert rows(forge, "swift", "ablation-mentor-with") == rows(forge, "swift")


@pytest.mark.parametrize("trainer", TRAINERS)
def test_exporting_again_gives_the_same_bytes_and_spares_the_users_files(forge, trainer):
    export(forge, trainer)
    folder = forge.exports_dir / trainer
    (folder / "out").mkdir()
    (folder / "out/checkpoint").write_text("weights")
    before = contents(folder)
    add_rows(forge, "segments", SFT_ROWS[:1])
    export(forge, trainer)
    assert contents(folder) != before
    dataset_path(forge, "segments").unlink()
    export(forge, trainer)
    assert contents(folder) == before
    assert not any(str(forge.root).encode() in data for data in before.values())


def test_a_failed_export_leaves_the_last_one_whole(forge):
    export(forge, "trl")
    before = contents(forge.exports_dir)
    with dataset_path(forge, "dpo").open("a") as file:
        file.write("{cut")
    with pytest.raises(InputError, match="line 3"):
        export(forge, "trl")
    assert contents(forge.exports_dir) == before


def test_a_script_says_so_when_its_dataset_is_empty(tmp_path):
    add_rows(forge := Forge(tmp_path), "sft", SFT_ROWS)
    assert "dpo" in export(forge, "trl").warnings[0]
    assert not (forge.exports_dir / "trl/dpo.sh").exists()
    done = subprocess.run([forge.exports_dir / "trl/sft.sh"], capture_output=True, text=True, check=False)
    assert "Name the model" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [(["parquet"], "Use one of"), (["trl", "--max-length", "9"], "--tokenizer"), (["harbor"], "nothing to export")],
)
def test_bad_usage_gets_one_clear_error(forge, arguments, complaint):
    done = cli("export", *arguments, "--dir", forge.root)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert complaint in done.stderr


def test_export_before_distill_names_the_next_step(tmp_path):
    with pytest.raises(InputError, match="harnessforge distill"):
        export(Forge(tmp_path), "trl")


_TURNS = st.lists(
    st.tuples(st.integers(1, 60), st.integers(0, 90), st.booleans(), st.booleans()), min_size=1, max_size=25
)


@given(_TURNS, st.integers(20, 400))
def test_windows_fit_keep_earlier_help_and_train_each_turn_that_fits_once(shape, limit):
    def hint(number):
        return HINT.replace("Look", f"Look-{number}-")

    def prompt_size(prompt):
        return 10 + 5 * prompt[-1]["content"].count("<hf:")

    sizes = [Size(*turn[:2]) for turn in shape]
    turns = [Turn({"n": n}, [result(hint(n) if turn[3] else "")], turn[2]) for n, turn in enumerate(shape)]
    trained = []
    for window in windows(Dialogue([{"content": "Task"}], turns), sizes, prompt_size, limit):
        first, last = window.turns[0].reply["n"], window.turns[-1].reply["n"]
        assert prompt_size(window.prompt) + span(sizes[first : last + 1]) <= limit
        assert window.turns[-1].trained
        assert first == 0 or not window.turns[0].trained
        assert all(hint(n) in window.prompt[-1]["content"] for n in range(first) if shape[n][3])
        trained += [turn.reply["n"] for turn in window.turns if turn.trained]
    wanted = [n for n, turn in enumerate(turns) if turn.trained]
    assert trained == [n for n in wanted if n in trained]
    for n in set(wanted) - set(trained):
        assert 15 + 5 * sum(turn[3] for turn in shape[:n]) + span(sizes[max(n - 1, 0) : n + 1]) > limit
