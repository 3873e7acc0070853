"""Each export's own script starts the real trainer, and the labels that reach the model are decoded."""

import json
import math
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import training_rows
from support.repos import cli
from support.trainers import installed, run_offline

from harnessforge.api.export import export
from harnessforge.records.datasets import read_dpo, read_sft
from harnessforge.records.forge import Forge

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]

INSIDE = Path(__file__).parent / "inside"
TEMPLATES = ["qwen3", "qwen3_coder", "qwen2_5"]
ONE_STEP = ["--max_steps", "1", "--per_device_train_batch_size", "1", "--gradient_accumulation_steps", "1"]
ON_CPU = ["--use_cpu", "true", "--bf16", "false", "--report_to", "none", "--save_strategy", "no", "--output_dir", "out"]
LIMIT = 1500


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    run_offline("python", INSIDE / "tiny_models.py", installed() / "tokenizer", folder, *TEMPLATES, home=folder)
    return folder


@pytest.fixture(scope="module")
def forge(demo_forge, tmp_path_factory):
    """The demo's datasets, and then the awkward rows. The folder's name must survive every launcher."""
    forge = Forge(shutil.copytree(demo_forge.root, tmp_path_factory.mktemp("labels") / "a forge"))
    assert list(read_sft(forge))
    assert any(row.one_turn for row in read_dpo(forge))
    training_rows.add_rows(forge, "sft", training_rows.SFT_ROWS)
    training_rows.add_rows(forge, "dpo", training_rows.DPO_ROWS)
    return forge


def train(forge, trainer, stage, model, home):
    """What the trainer saw, when started by the export's script."""
    variables = {"PYTHONPATH": str(INSIDE / "spy"), "LABELS_FILE": str(home / "labels.json")}
    command = [forge.exports_dir / trainer / f"{stage}.sh", model]
    if trainer == "verl":
        (home / "torchrun").write_text(f'#!/bin/sh\nexec python "{INSIDE}/verl_labels.py" "$@"\n')
        (home / "torchrun").chmod(0o755)
        command = ["sh", "-c", 'PATH="$HOME:$PATH" exec "$@"', "sh", *command]
    else:
        command += [*ONE_STEP, *ON_CPU]
    if trainer == "swift":
        command += [
            "--model_type",
            "qwen3",
            "--template",
            model.name,
            "--dataloader_num_workers",
            "0",
            "--fp16",
            "false",
        ]
    run_offline(*command, home=home, tool="swift" if trainer == "swift" else "main", **variables)
    seen = json.loads((home / "labels.json").read_text())
    if trainer != "verl":
        assert seen["steps"] == 1
        assert 0 < seen["loss"] < math.inf
    return seen["rows"]


def bare(text):
    """Trainers differ in blank space, and in whether they write an empty reasoning block."""
    return re.sub(r"\s", "", text).removeprefix("<think></think>")


def spelt(reply, template):
    """All that a Qwen model should learn to write for this reply."""
    text = f"<think>{reply.get('reasoning_content', '')}</think>{reply['content']}"
    for call in reply.get("tool_calls", ()):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        if template == "qwen3_coder":
            parameters = "".join(f"<parameter={key}>{value}</parameter>" for key, value in arguments.items())
            text += f"<tool_call><function={name}>{parameters}</function></tool_call>"
        else:
            text += f"<tool_call>{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}</tool_call>"
    return bare(f"{text}<|im_end|>")


def replies(messages, template):
    return [spelt(m, template) for m in messages if m["role"] == "assistant" and m.get("weight", 1)]


def labels(rows):
    return Counter(bare(stretch) for [sequence] in rows for stretch in sequence["trained"])


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("trainer", ["trl", "swift", "verl"])
def test_sft_trains_each_marked_reply_once_and_nothing_else(forge, models, tmp_path, trainer, template):
    export(forge, trainer)
    rows = train(forge, trainer, "sft", models / template, tmp_path)
    assert labels(rows) == Counter(text for row in read_sft(forge) for text in replies(row.messages, template))
    [hinted] = [sequence["text"] for [sequence] in rows if "output-of-a" in sequence["text"]]
    assert hinted.count(training_rows.HINT) == 1
    assert hinted.index("output-of-a") < hinted.index("output-of-b")
    [other] = [
        sequence["text"] for [sequence] in rows if "Keep going." in sequence["text"] and "Open it." in sequence["text"]
    ]
    assert "Does view." in other
    assert not re.search(r"null|None|bash", other.partition("Search.")[0])


@pytest.mark.parametrize("trainer", ["trl", "swift"])
def test_dpo_sides_share_their_prompt_and_train_only_their_own_replies(forge, models, tmp_path, trainer):
    export(forge, trainer)
    rows = train(forge, trainer, "dpo", models / "qwen3", tmp_path)
    length = 1 if trainer == "trl" else None
    pairs = [row for row in read_dpo(forge) if row.one_turn or trainer == "swift"]
    expected = [[replies(side[:length], "qwen3") for side in (pair.chosen, pair.rejected)] for pair in pairs]
    assert sorted([list(map(bare, side["trained"])) for side in row] for row in rows) == sorted(expected)
    for chosen, rejected in rows:
        prompts = {side["context"].removesuffix("<think>\n\n</think>\n\n") for side in (chosen, rejected)}
        assert len(prompts) == 1
        assert "# Tools" in prompts.pop()
    [(chosen, rejected)] = [row for row in rows if "command-A" in row[0]["text"]]
    assert "command-B" in rejected["text"]
    assert "command-A" not in rejected["text"]


def export_with_tokenizer(forge, trainer, tokenizer, *options):
    environment = {**os.environ, "PYTHONPATH": str(installed() / "tokenizing"), "HF_HUB_OFFLINE": "1"}
    return cli("export", trainer, "--dir", forge.root, "--tokenizer", tokenizer, *options, env=environment)


@pytest.mark.parametrize("trainer", ["trl", "swift", "verl"])
def test_long_rows_are_cut_into_windows_that_fit_or_dropped_and_counted(models, tmp_path, trainer):
    forge, long = Forge(tmp_path / "forge"), training_rows.long_row()
    hopeless = training_rows.sft("hopeless", training_rows.SUBMIT, prompt=[training_rows.user("word " * LIMIT)])
    training_rows.add_rows(forge, "sft", [long, hopeless])
    done = export_with_tokenizer(forge, trainer, models / "qwen3", "--max-length", LIMIT)
    assert "sft: 1 exported, 1 dropped (too long), 1 cut into windows, with 0 turns" in done.stdout, done.stderr
    rows = train(forge, trainer, "sft", models / "qwen3", tmp_path)
    assert len(rows) > 2
    assert labels(rows) == Counter(replies(long.messages, "qwen3"))
    for [sequence] in rows:
        assert sequence["trained"]
        assert sequence["tokens"] < LIMIT
        assert sequence["text"].count(training_rows.HINT) == 1


def test_a_template_that_drops_tool_calls_is_refused(forge):
    done = export_with_tokenizer(forge, "trl", installed() / "tokenizer")
    assert done.returncode == 2
    assert "drops tool calls" in done.stderr


def test_a_large_file_loads_and_a_call_first_seen_deep_in_it_gains_no_nulls(tmp_path):
    forge, filler = Forge(tmp_path / "forge"), training_rows.reply('a/"' * 80_000, "ls")
    late = training_rows.sft("late", training_rows.reply("", ("view", {"path": "a"})))
    training_rows.add_rows(forge, "sft", [*(training_rows.sft(f"big{n}", filler) for n in range(40)), late])
    training_rows.add_rows(forge, "sft", [training_rows.sft("huge", training_rows.reply("/" * 400_000))])
    assert export(forge, "trl").sources["sft"].dropped == {"over_1_mb": 1}
    script = "import sys, datasets; print(datasets.load_dataset(sys.argv[1], 'sft', split='train')[-1]['completion'])"
    assert "'arguments': {'path': 'a'}}" in run_offline(
        "python", "-c", script, forge.exports_dir / "trl", home=tmp_path
    )


def test_trl_loads_the_newest_export_and_not_its_cache_with_the_held_out_rows_apart(tmp_path):
    forge = Forge(tmp_path / "forge")
    script = "import sys, datasets; print(datasets.load_dataset(sys.argv[1], 'sft').num_rows)"
    training_rows.add_rows(forge, "sft", [training_rows.sft("apart", training_rows.SUBMIT)], "held_out")
    for count in (1, 2):
        training_rows.add_rows(forge, "sft", [training_rows.sft(f"row{count}", training_rows.SUBMIT)])
        export(forge, "trl")
        printed = run_offline("python", "-c", script, forge.exports_dir / "trl", home=tmp_path)
        assert printed.strip() == str({"train": count, "held_out": 1})


def test_verl_reads_the_rl_rows(forge, models, tmp_path):
    summary = export(forge, "verl")
    script = """
import json, sys
from omegaconf import OmegaConf
from verl.utils import hf_tokenizer
from verl.utils.dataset.rl_dataset import RLHFDataset
rows = RLHFDataset([sys.argv[1]], hf_tokenizer(sys.argv[2]), OmegaConf.create({"filter_overlong_prompts": False}))
print(json.dumps([[rows[n]["agent_name"], rows[n]["extra_info"]["milestone"]] for n in range(len(rows))]))
"""
    printed = run_offline(
        "python", "-c", script, forge.exports_dir / "verl/rl.parquet", models / "qwen3", home=tmp_path
    )
    rows = json.loads(printed.splitlines()[-1])
    assert len(rows) == summary.sources["milestones"].kept > 0
    assert rows[0] == ["harnessforge", "M1"]
