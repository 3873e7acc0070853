"""ms-swift's own agent format. Every message has the same three keys, so the loader has no types to guess."""

import json
from collections.abc import Iterator

from harnessforge.distill.exporters.dialogue import Dialogue
from harnessforge.distill.exporters.output import SPLITS, Output, placed
from harnessforge.distill.exporters.samples import Pair, Sample, Samples
from harnessforge.errors import InputError
from harnessforge.records.messages import Json

_README = """# Training with ms-swift

Written for ms-swift 4.6. Options after the model go to the trainer.

    ./sft.sh MODEL --output_dir out                            # whole episodes
    ./sft.sh MODEL --output_dir out --dataset segments.jsonl   # recoveries from stuck points
    ./dpo.sh MODEL --output_dir out

- Each message's `loss` says whether it is trained. Both sides of a pair may run over several turns.
- Keep `--loss_scale default`. With `last_round`, the default for DPO, earlier turns lose their reasoning.
- Keep `--strict true`. Without it, a row that cannot be encoded is passed over.
- The files in `held_out/` are for evaluation: `--val_dataset held_out/sft.jsonl`.
"""


def write(output: Output) -> None:
    if output.settings.reasoning == "field":
        raise InputError("ms-swift drops `reasoning_content`. Set export.reasoning to 'inline' or 'omit'.")
    samples = Samples(output, _objection)
    for source in samples.sources():
        rows = samples.sft(source, lambda sample: [_sft_row(sample)])
        output.write_lines(placed(f"{source.name}.jsonl", source.split), rows)
    for split in SPLITS:
        output.write_lines(placed("dpo.jsonl", split), samples.pairs(split, _dpo_row, one_turn=False))
    output.write("README.md", _README)
    limit = [f"--max_length {output.settings.max_length}"] if output.settings.max_length else []
    for stage, command in (("sft", "swift sft"), ("dpo", "swift rlhf --rlhf_type dpo")):
        data = ['--model "$model"', f'--dataset "$here/{stage}.jsonl"']
        output.write_launcher(stage, command, [*data, "--loss_scale default", "--strict true", *limit])


def _objection(dialogue: Dialogue) -> str | None:
    """ms-swift takes a reply with both of these words for ReAct, and then joins the results on to the reply."""
    texts = (json.dumps(turn.reply) for turn in dialogue.turns if turn.reply.get("tool_calls"))
    return "read_as_react" if any("Action:" in text and "Action Input:" in text for text in texts) else None


def _sft_row(sample: Sample) -> Json:
    columns = {"messages": _messages(sample.dialogue), "tools": json.dumps(sample.tools, ensure_ascii=False)}
    return sample.about | columns


def _dpo_row(pair: Pair) -> Json:
    row = _sft_row(Sample(pair.about, pair.chosen, pair.tools))
    return row | {"rejected_messages": _messages(pair.rejected), "rejected_tools": row["tools"]}


def _messages(dialogue: Dialogue) -> list[Json]:
    found: list[Json] = []
    for message, trained in dialogue.weighted():
        for role, content in _parts(message):
            before = found[-1]["role"] if found else None
            # It takes one system message, first, and between two replies either results or one user's turn.
            if role == "system" and before not in (None, "system"):
                role = "user"  # noqa: PLW2901
            if before == role == "system" or (before, role) in {("tool", "user"), ("user", "user"), ("user", "tool")}:
                found[-1]["content"] += f"\n\n{content}"
            else:
                found.append({"role": role, "content": content, "loss": trained})
    return found


def _parts(message: Json) -> Iterator[tuple[str, str]]:
    calls = message.get("tool_calls", ())
    if message["content"] or not calls:
        yield message["role"], message["content"]
    for call in calls:
        yield "tool_call", json.dumps(call["function"], ensure_ascii=False)
