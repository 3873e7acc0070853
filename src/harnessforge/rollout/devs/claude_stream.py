"""Reads Claude Code's event stream into whole replies."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from harnessforge.models.anthropic_messages import read_message
from harnessforge.models.dialect import Completion
from harnessforge.records.messages import Json

_DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}


def read_events(lines: Iterable[bytes]) -> Iterator[Json | Completion]:
    """Each event, with a `Completion` in place of the pieces of a reply, once the reply is whole."""
    message: Json | None = None
    for line in lines:
        try:
            event = msgspec.json.decode(line, type=Json)
        except msgspec.DecodeError:
            continue
        if event.get("type") == "stream_event":
            piece = event["event"]
            if piece["type"] == "message_start":
                message = piece["message"] | {"content": []}
            elif message and piece["type"] == "message_stop":
                yield read_message(message)
                message = None
            elif message:
                _add(message, piece)
        elif event.get("type") == "assistant" and event["message"].get("stop_reason") and not _streamed(event, message):
            # After a broken stream, Claude Code asks again for the reply in one piece.
            yield read_message(event["message"])
            message = None
        else:
            yield event


def _streamed(event: Json, message: Json | None) -> bool:
    """Whether the event repeats a streamed block, or is Claude Code's own report of an error."""
    said = event["message"]
    return said.get("model") == "<synthetic>" or bool(message and message.get("id") == said.get("id"))


def _add(message: Json, piece: Json) -> None:
    if piece["type"] == "content_block_start":
        block = dict(piece["content_block"])
        message["content"].append(block | {"input": ""} if block["type"] == "tool_use" else block)
    elif piece["type"] == "content_block_delta":
        block, delta = message["content"][piece["index"]], piece["delta"]
        if field := _DELTAS.get(delta["type"]):
            block[field] = block.get(field, "") + delta[field]
        elif delta["type"] == "input_json_delta":
            block["input"] += delta["partial_json"]
    elif piece["type"] == "content_block_stop" and "input" in (block := message["content"][piece["index"]]):
        with suppress(msgspec.DecodeError):
            block["input"] = msgspec.json.decode(block["input"] or "{}")
    elif piece["type"] == "message_delta":
        message["stop_reason"] = piece["delta"].get("stop_reason")
        message["usage"] = message["usage"] | {name: n for name, n in piece.get("usage", {}).items() if n}
