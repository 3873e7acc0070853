"""Every finished episode in the Agent Trajectory Interchange Format, unfiltered. Our own fields stand in `extra`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from itertools import compress, groupby

import msgspec

from harnessforge.distill.exporters.output import SPLITS, Output, placed
from harnessforge.records.cards import Analysis, read_analyses
from harnessforge.records.conversation import conversation
from harnessforge.records.datasets import read_manifest, read_sft
from harnessforge.records.episode import EpisodeInfo, Result
from harnessforge.records.messages import Json, Message, Usage
from harnessforge.records.steps import Shrink, Step
from harnessforge.records.trajectory import total_usage, trajectories
from harnessforge.signals.secrets import redact_all

_README = """# Episodes in ATIF

One ATIF v1.8 file for each finished episode, as `episodes/NAME/MILESTONE/EPISODE.json`. Check one with Harbor:

    python -m harbor.utils.trajectory_validator FILE

These are records, not training rows: failed runs and malformed turns are here too. An agent step's `extra.trained`
says whether the SFT dataset trains it, and a file's `extra.left_out_of_sft` says why none of its steps is. To train,
use the export for TRL, ms-swift or verl. The episodes in `held_out/` are for evaluation.
"""
_RESOLVED = {"success": True, "stuck": False}


def write(output: Output) -> None:
    read_manifest(output.forge)
    analyses = {analysis.episode: analysis for analysis in read_analyses(output.forge)}
    trained: defaultdict[str, set[int]] = defaultdict(set)
    for row in (row for split in SPLITS for row in read_sft(output.forge, "sft", split)):
        trained[row.episode].update(compress(row.turns, row.trained))
    for trajectory in trajectories(output.forge):
        analysis, result = analyses.get(trajectory.id), trajectory.result()
        if result is None or analysis is None or analysis.status != result.status:
            # Only `distill` knows which split it belongs to.
            output.count("episodes", "train", "unfinished" if result is None else "newer_than_distill")
            continue
        document = redact_all(_document(trajectory.info, trajectory.steps(), result, analysis, trained[trajectory.id]))
        text = json.dumps(document, ensure_ascii=False, indent=1)
        output.write(placed(f"episodes/{trajectory.id}.json", analysis.split), f"{text}\n")
        output.count("episodes", analysis.split)
    output.write("README.md", _README)


def _present(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", [], ())}


def _document(info: EpisodeInfo, steps: Sequence[Step], result: Result, analysis: Analysis, trained: set[int]) -> Json:
    seat = info.seat
    by_turn = {turn: list(group) for turn, group in groupby(steps, key=lambda step: step.turn_id)}
    entries: list[Json] = []
    for turn, group in groupby(conversation(seat, steps, Shrink()), key=lambda message: message.turn):
        messages = list(group)
        entries += _turn(messages, by_turn[turn], turn in trained) if turn else map(_plain, messages)
    totals = {f"total_{key}": value for key, value in _metrics(result.usage).items()}
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": info.id,
        "trajectory_id": info.id,
        "agent": _present(
            name=seat.dev,
            version="unknown" if seat.origin == "imported" else version("harnessforge"),
            model_name=seat.model,
            tool_definitions=[tool.as_openai() for tool in seat.tools],
        ),
        "steps": [{"step_id": number, **entry} for number, entry in enumerate(entries, 1)],
        "final_metrics": totals | {"total_steps": len(entries)},
        "extra": _present(
            repo=info.repo,
            instance_id=info.milestone_id,
            origin=seat.origin,
            status=result.status,
            resolved=False if "tampered" in result.flags else _RESOLVED.get(result.status),
            flags=result.flags,
            max_hint_level=result.max_hint_level,
            left_out_of_sft=analysis.dropped,
            fork_of=msgspec.to_builtins(info.parent),
        ),
    }


def _plain(message: Message) -> Json:
    if message.role == "assistant":
        return {"source": "agent", "message": message.content, "is_copied_context": True, **_calls(message)}
    return {"source": "system" if message.role == "system" else "user", "message": message.content}


def _calls(reply: Message) -> Json:
    calls = [
        {"tool_call_id": call.id, "function_name": call.name, "arguments": call.parsed() or {}}
        | ({"extra": {"raw_arguments": call.arguments}} if call.parsed() is None else {})
        for call in reply.calls
    ]
    return _present(tool_calls=calls)


def _turn(messages: Sequence[Message], steps: Sequence[Step], trained: bool) -> list[Json]:
    reply, *rest = messages
    if reply.role != "assistant":
        return list(map(_plain, messages))
    answered = len(rest) - len(steps[-1].followed_by)
    results = [{"content": result.content} | _present(source_call_id=result.call_id) for result in rest[:answered]]
    entry = _present(
        timestamp=steps[0].timestamp.isoformat(),
        reasoning_content=reply.reasoning,
        observation={"results": results} if results else None,
        metrics=_metrics(total_usage(step.token_usage for step in steps)),
        is_copied_context=steps[0].copied or None,
        extra=_present(
            turn=reply.turn,
            trained=trained,
            malformed=any(step.malformed for step in steps) or None,
            hints=[msgspec.to_builtins(step.mentor_hint) for step in steps if step.mentor_hint],
            history_cut=msgspec.to_builtins(steps[0].shrink),
        ),
    )
    return [{"source": "agent", "message": reply.content, **_calls(reply), **entry}, *map(_plain, rest[answered:])]


def _metrics(usage: Usage) -> Json:
    return _present(
        prompt_tokens=usage.input, completion_tokens=usage.output, cached_tokens=usage.cached, cost_usd=usage.cost
    )
