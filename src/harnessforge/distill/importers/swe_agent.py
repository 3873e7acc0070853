"""SWE-agent's `.traj`: the older layout, with commands in the text, and the newer, with tool calls."""

from itertools import pairwise

from harnessforge.distill.importers.chat import clean, dig, line_of, text_of
from harnessforge.distill.importers.runs import Line, Run
from harnessforge.records.messages import Json, Usage


def recognises(document: Json) -> bool:
    return isinstance(document.get("history"), list) and ("trajectory" in document or len(document) == 1)


def read(document: Json) -> Run:
    lines = [_line(given) for given in document["history"]]
    _note_outputs(lines, document.get("trajectory") or [])
    stats = dig(document, "info", "model_stats") or {}
    return Run(
        lines=lines,
        dev="swe-agent",
        model=dig(document, "replay_config", "agent", "model", "name"),
        task_id=dig(document, "replay_config", "problem_statement", "id") or "",
        reason=dig(document, "info", "exit_status") or "",
        patch=dig(document, "info", "submission"),
        usage=Usage(
            input=stats.get("tokens_sent") or 0,
            output=stats.get("tokens_received") or 0,
            cost=stats.get("instance_cost") or None,
        ),
    )


def _line(given: Json) -> Line:
    line = line_of(given)
    line.demonstration = bool(given.get("is_demo"))
    if line.message.role == "assistant" and not line.message.calls:
        line.command = text_of(given.get("action")).strip() or None
        line.malformed = line.command is None
    return line


def _note_outputs(lines: list[Line], steps: list[Json]) -> None:
    """`history` has the results as worded for the model, and `trajectory` the bare output, with retries among them."""
    remaining = iter(steps)
    for reply, result in pairwise(line for line in lines if not line.demonstration):
        if reply.message.role == "assistant" and result.message.role != "assistant":
            step = next((s for s in remaining if clean(s.get("response") or "") == reply.message.content), {})
            output = text_of(step.get("observation"))
            if step and output in result.message.content:
                result.output = output
