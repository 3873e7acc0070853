"""The Messages format of Anthropic."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from harnessforge.models.dialect import EMPTY_REPLY, Completion, cut_short, given, json_text, sendable_name
from harnessforge.records.messages import Json, Message, Reply, Tool, ToolCall, Usage
from harnessforge.settings.model import ModelSettings

_MAX_TOKENS = 16_384
_CACHED = {"cache_control": {"type": "ephemeral"}}


class AnthropicMessages:
    provider = "anthropic"
    chat_path = "/v1/messages"

    def __init__(self, name: str, settings: ModelSettings, base_url: str | None) -> None:
        self._name, self._settings = name, settings
        self.listing_path = f"/v1/models/{quote(name, safe='')}"

    def client(self, **options: Any) -> Any:
        from anthropic import Anthropic

        return Anthropic(**options)

    def sampling(self) -> Json:
        settings = self._settings
        usual = given(
            max_tokens=settings.max_tokens or _MAX_TOKENS, temperature=settings.temperature, top_p=settings.top_p
        )
        if settings.reasoning_effort:
            usual |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": settings.reasoning_effort}}
        return usual | settings.extra_body

    def request(self, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
        system = [_text(message.content) for message in messages if message.role == "system" and message.content]
        turns: list[Json] = []
        for message in messages:
            role = "assistant" if message.role == "assistant" else "user"
            if message.role != "system":
                if not turns or turns[-1]["role"] != role:
                    turns.append({"role": role, "content": []})
                turns[-1]["content"] += _blocks(message)
        if tools or len(turns) > 1:
            # Writing to the cache costs extra, so a single question is not marked. The mark of the last request is
            # repeated because the provider looks back only a few blocks, which parallel calls can exceed.
            for blocks in [system, *[turn["content"] for turn in turns if turn["role"] == "user"][-2:]]:
                blocks[-1:] = [block | _CACHED for block in blocks[-1:]]
        offered = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in tools]
        return self.sampling() | given(model=self._name, system=system or None, tools=offered or None, messages=turns)

    def completion(self, body: Json) -> Completion:
        return read_message(body)

    def listed(self, listing: Json) -> Json | None:
        return listing if "id" in listing else None


def read_message(body: Json) -> Completion:
    """An assistant message of this format, with its usage."""
    blocks = [block for block in body["content"] if block["type"] != "text" or block["text"].strip()]
    calls = [ToolCall(b["id"], b["name"], json_text(b.get("input", {}))) for b in blocks if b["type"] == "tool_use"]
    ran_out = body.get("stop_reason") in ("max_tokens", "model_context_window_exceeded", "refusal")
    if ran_out and blocks and blocks[-1]["type"] == "tool_use":
        calls = cut_short(calls)
    signed = any(block["type"] not in ("text", "tool_use") for block in blocks)
    reply = Reply(
        text="\n\n".join(block["text"] for block in blocks if block["type"] == "text"),
        reasoning="\n\n".join(block["thinking"] for block in blocks if block.get("thinking")),
        calls=tuple(calls),
        # Signed blocks must come back in their places among the others, so all are kept.
        opaque={"anthropic": blocks} if signed else None,
    )
    usage = body.get("usage") or {}
    read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    sent = (usage.get("input_tokens") or 0) + read + written
    return Completion(
        reply, Usage(input=sent, output=usage.get("output_tokens") or 0, cached=read, cache_write=written)
    )


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": message.content}]
    if message.role == "user":
        return [_text(message.content)]
    uses = {
        call.id: {"type": "tool_use", "id": call.id, "name": sendable_name(call.name), "input": call.parsed() or {}}
        for call in message.calls
    }
    if kept := (message.opaque or {}).get("anthropic"):
        blocks = [uses.get(block.get("id"), block) for block in kept]
    else:
        blocks = [*([_text(message.content)] if message.content.strip() else []), *uses.values()]
    return blocks if blocks and blocks[-1]["type"] in ("text", "tool_use") else [*blocks, _text(EMPTY_REPLY)]
