"""Parquet for verl: SFT rows with the dataset class that reads them, and one RL row for each task."""

import json
from collections.abc import Iterable
from itertools import islice

import yaml

from harnessforge.distill.exporters.output import SPLITS, Output, placed, shipped
from harnessforge.distill.exporters.samples import Sample, Samples
from harnessforge.distill.exporters.tasks import Task, milestone_tasks, stuck_tasks
from harnessforge.errors import InputError
from harnessforge.records.messages import Json

_ROWS_PER_GROUP = 64
_AGENT_LOOP = {
    "name": "harnessforge",
    "_target_": "harnessforge.api.rl.verl_loop.HarnessForgeLoop",
    "url": "http://127.0.0.1:8377",
}
_README = """# Training with verl

Written for verl 0.9. Overrides after the model go to the trainer.

## SFT

    GPUS=8 ./sft.sh MODEL trainer.default_local_dir=out
    GPUS=8 ./sft.sh MODEL data.train_files=segments.parquet   # recoveries from stuck points

The rows are read by `verl_dataset.py`, which `sft.sh` passes as `data.custom_cls`. verl's own dataset class cannot
leave a turn untrained, and loses reasoning under Qwen3's template. So that it cannot be used by oversight, these
files have no `messages` column: with it, loading stops at `KeyError: 'messages'`.

A row over `data.max_length` is an error, and is never cut. verl leaves out the last batch if it is not full, so keep
`data.train_batch_size` at or below the number of rows. The files in `held_out/` are for `data.val_files`.

## RL

`rl.parquet` has a row for each milestone, and `rl_stuck_points.parquet` one for each stuck point. Rollouts run in
HarnessForge's sandbox: start `harnessforge serve NAME --http`, and add these to your `verl.trainer.main_ppo` command.

    data.train_files=rl.parquet
    data.return_raw_chat=true
    actor_rollout_ref.rollout.agent.agent_loop_config_path=agent_loop.yaml

HarnessForge's docs/rl.md has the whole recipe.
"""


def write(output: Output) -> None:
    samples = Samples(output, jsonl=False)
    for source in samples.sources():
        name = placed(f"{source.name}.parquet", source.split)
        _write_table(output, name, samples.sft(source, lambda sample: [_sft_row(sample)]))
    _write_rl(output)
    if length := output.settings.max_length:
        sizes = [f"data.max_length={length}", f"data.max_token_len_per_gpu={length}"]
    else:
        sizes = ["data.max_length=null", "data.use_dynamic_bsz=false", "data.micro_batch_size_per_gpu=1"]
    options = [
        'model.path="$model"',
        "data.train_files=\"'$here/sft.parquet'\"",
        "data.custom_cls.path=\"'$here/verl_dataset.py'\"",
        "data.custom_cls.name=WeightedSFTDataset",
        *sizes,
        'data.train_batch_size="${GPUS:-1}"',
    ]
    command = 'torchrun --standalone --nproc_per_node="${GPUS:-1}" -m verl.trainer.sft_trainer'
    output.write_launcher("sft", command, options)
    output.write("verl_dataset.py", shipped("verl_dataset.py"))
    output.write("README.md", _README)


def _sft_row(sample: Sample) -> Json:
    """Nested values are JSON text, since Parquet would give each call the other calls' arguments as nulls."""
    messages = [message | {"weight": int(trained)} for message, trained in sample.dialogue.weighted()]
    columns = {"conversation": messages, "tool_schemas": sample.tools}
    return sample.about | {column: json.dumps(value, ensure_ascii=False) for column, value in columns.items()}


def _write_rl(output: Output) -> None:
    milestones = list(milestone_tasks(output))
    stuck = []
    for task in stuck_tasks(output, milestones):
        if task.resumable:
            stuck.append(task)
        else:
            output.count("stuck_points", task.split, "cannot_be_resumed")
    for source, file, tasks, first in (
        ("milestones", "rl.parquet", milestones, 0),
        ("stuck_points", "rl_stuck_points.parquet", stuck, len(milestones)),
    ):
        for split in SPLITS:
            rows = (_rl_row(index, task) for index, task in enumerate(tasks, first) if task.split == split)
            _write_table(output, placed(file, split), rows)
        for task in tasks:
            output.count(source, task.split)
    output.write("agent_loop.yaml", yaml.safe_dump([_AGENT_LOOP], sort_keys=False))


def _rl_row(index: int, task: Task) -> Json:
    point = f"{task.stuck_point.episode}@{task.stuck_point.turn}" if task.stuck_point else ""
    return {
        "data_source": f"harnessforge/{task.chain}",
        "agent_name": _AGENT_LOOP["name"],
        "prompt": [{"role": "user", "content": task.description}],
        "reward_model": {"style": "rule", "ground_truth": task.id},
        "extra_info": {"index": index, "name": task.chain, "milestone": task.milestone, "task": point},
    }


def _write_table(output: Output, name: str, rows: Iterable[Json]) -> None:
    """No rows make no file."""
    try:
        from pyarrow import Table
        from pyarrow.parquet import ParquetWriter
    except ImportError:
        raise InputError("verl reads Parquet, which needs pyarrow. Run `pip install pyarrow`.") from None
    remaining = iter(rows)
    if not (group := list(islice(remaining, _ROWS_PER_GROUP))):
        return
    (output.folder / name).parent.mkdir(parents=True, exist_ok=True)
    with ParquetWriter(output.folder / name, Table.from_pylist(group).schema) as writer:
        while group:
            writer.write_table(Table.from_pylist(group, writer.schema))
            output.summary.rows[name] = output.summary.rows.get(name, 0) + len(group)
            group = list(islice(remaining, _ROWS_PER_GROUP))
