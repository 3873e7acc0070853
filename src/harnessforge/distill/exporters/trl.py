"""TRL ignores a message's loss flag, so each stretch of trained turns is a row, with all before it as its prompt."""

import hashlib
import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import yaml

from harnessforge.distill.exporters.dialogue import Dialogue
from harnessforge.distill.exporters.output import SPLITS, Output, placed
from harnessforge.distill.exporters.samples import Pair, Sample, Samples
from harnessforge.records.messages import Json

_README = """
# Training with TRL

Written for TRL 1.21. Options after the model go to the trainer.

    ./sft.sh MODEL --output_dir out                             # whole episodes
    ./sft.sh MODEL --output_dir out --dataset_config segments   # recoveries from stuck points
    ./dpo.sh MODEL --output_dir out

From Python, load `datasets.load_dataset(THIS_FOLDER, "sft", split="train")` and use the settings in `sft.yaml`.

- Load the folder, not a single file. The header of this page gives the column types. Without them, the loader guesses
  from the first rows, and may add null arguments to later calls.
- Keep `assistant_only_loss`. Without it, TRL trains on tool output and hints.
- Keep `max_length`. TRL's default cuts every row at 1,024 tokens.
- A DPO side is one reply, since TRL's DPO trains on tool output in a longer one.
- The split `held_out` is for evaluation: `--dataset_test_split held_out --eval_strategy epoch`.
"""


def write(output: Output) -> None:
    samples = Samples(output)
    for source in samples.sources():
        output.write_lines(placed(f"{source.name}.jsonl", source.split), samples.sft(source, _sft_rows))
    for split in SPLITS:
        output.write_lines(placed("dpo.jsonl", split), samples.pairs(split, _dpo_row, one_turn=True))
    output.write("README.md", f"---\n{yaml.safe_dump(_card(output), sort_keys=False)}---\n{_README}")
    for stage, masks in (("sft", {"assistant_only_loss": True, "completion_only_loss": True}), ("dpo", {})):
        settings = {"dataset_config": stage, **masks, "max_length": output.settings.max_length}
        output.write(f"{stage}.yaml", yaml.safe_dump(settings, sort_keys=False))
        options = [f'--config "$here/{stage}.yaml"', '--dataset_name "$here"', '--model_name_or_path "$model"']
        output.write_launcher(stage, f"trl {stage}", options)


def _sft_rows(sample: Sample) -> Iterator[Json]:
    prompt, turns = sample.dialogue
    end = 0
    for trained, stretch in groupby(turns, key=lambda turn: turn.trained):
        start, end = end, end + len(list(stretch))
        if trained:
            context, completion = _parted(Dialogue(prompt, turns[:end]), start)
            columns = {"prompt": context, "completion": completion, "tools": json.dumps(sample.tools)}
            yield sample.about | columns


def _parted(dialogue: Dialogue, turn: int) -> tuple[list[Json], list[Json]]:
    """The messages before that turn, and those from it on."""
    messages = dialogue.messages()
    cut = len(dialogue.prompt) + sum(1 + len(earlier.results) for earlier in dialogue.turns[:turn])
    return messages[:cut], messages[cut:]


def _dpo_row(pair: Pair) -> Json:
    *prompt, chosen = pair.chosen.messages()
    sides = {"prompt": prompt, "chosen": [chosen], "rejected": [pair.rejected.turns[-1].reply]}
    return {**pair.about, **sides, "tools": json.dumps(pair.tools)}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _card(output: Output) -> Json:
    """The dataset card's header: each set's files, and its columns' types."""
    configs, infos = [], []
    for name in dict.fromkeys(file.rpartition("/")[2].removesuffix(".jsonl") for file in output.summary.rows):
        files = [{"split": split, "path": placed(f"{name}.jsonl", split)} for split in SPLITS]
        files = [file for file in files if file["path"] in output.summary.rows]
        # The loader's cache is keyed by this header and not by the files, so it must change whenever they do.
        content = " ".join(_sha256(output.folder / file["path"]) for file in files)
        configs.append({"config_name": name, "description": f"sha256 {content}", "data_files": files})
        lists = ("prompt", "chosen", "rejected") if name == "dpo" else ("prompt", "completion")
        texts = [{"name": column, "dtype": "string"} for column in ("id", "episode", "origin", "tools")]
        infos.append({"config_name": name, "features": [*texts, *({"name": c, "list": "json"} for c in lists)]})
    return {"configs": configs, "dataset_info": infos}
