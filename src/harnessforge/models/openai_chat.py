"""The Chat Completions format of OpenAI, which vLLM, SGLang, llama.cpp and most gateways also speak."""

import uuid
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from harnessforge.models.dialect import EMPTY_REPLY, Completion, cut_short, given, json_text, sendable_name
from harnessforge.records.messages import Json, Message, Reply, Tool, ToolCall, Usage
from harnessforge.settings.model import ModelSettings

_REASONING = ("reasoning_content", "reasoning")
_MESSAGE_FIELDS = {"role", "content", "tool_calls", "refusal", "annotations", "audio", "function_call", *_REASONING}
_CUT_OFF = ("length", "content_filter")
_CALL_FIELDS = {"id", "type", "function", "index"}


class OpenAIChat:
    provider = "openai"
    chat_path = "/chat/completions"
    listing_path = "/models"

    def __init__(self, name: str, settings: ModelSettings, base_url: str | None) -> None:
        self._name, self._settings = name, settings
        # OpenAI's own reasoning models refuse the older field, and several other servers ignore the newer.
        own = base_url is None or (urlsplit(base_url).hostname or "").endswith((".openai.com", ".azure.com"))
        self._length_field = "max_completion_tokens" if own else "max_tokens"

    def client(self, **options: Any) -> Any:
        from openai import OpenAI

        return OpenAI(**options)

    def sampling(self) -> Json:
        settings = self._settings
        usual = given(
            temperature=settings.temperature, top_p=settings.top_p, reasoning_effort=settings.reasoning_effort
        )
        return usual | given(**{self._length_field: settings.max_tokens}) | settings.extra_body

    def request(self, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
        body = self.sampling() | {"model": self._name, "messages": [_sent(message) for message in messages]}
        return body | given(tools=[tool.as_openai() for tool in tools] or None)

    def completion(self, body: Json) -> Completion:
        choice = body["choices"][0]
        if choice.get("finish_reason") in ("error", "abort"):
            raise LookupError("the server gave up on the reply")
        return Completion(read_reply(choice["message"], choice.get("finish_reason")), _usage(body.get("usage") or {}))

    def listed(self, listing: Json) -> Json | None:
        names = (self._name, f"models/{self._name}", f"{self._name}:latest", self._name.partition(":")[0])
        entries = listing.get("data") or []
        return next((e for name in names for e in entries if name == e["id"] or fnmatchcase(name, e["id"])), None)


def _sent(message: Message) -> Json:
    sent = message.as_openai()
    if message.role != "assistant":
        return sent
    kept = (message.opaque or {}).get("openai", {})
    if "reasoning_field" in kept:
        sent[kept["reasoning_field"]] = sent.pop("reasoning_content", "")
    for call in sent.get("tool_calls", ()):
        call["function"]["name"] = sendable_name(call["function"]["name"])
        call.update(kept.get("calls", {}).get(call["id"], {}))
    if not message.calls and not message.content.strip():
        sent["content"] = EMPTY_REPLY
    return sent | kept.get("message", {})  # type: ignore[no-any-return]


def read_reply(message: Json, finish_reason: str | None = None) -> Reply:
    """An assistant message of this format."""
    calls: dict[str, ToolCall] = {}
    signed: Json = {}
    for call in message.get("tool_calls") or ():
        # Results are paired with calls by id, and some servers give none, or the same one twice.
        call_id = str(call["id"]) if call.get("id") and call["id"] not in calls else f"call_{uuid.uuid4().hex[:12]}"
        function = call["function"]
        calls[call_id] = ToolCall(call_id, function.get("name") or "", json_text(function.get("arguments") or "{}"))
        if extra := _others(call, _CALL_FIELDS):
            signed[call_id] = extra
    field = next((name for name in _REASONING if message.get(name)), None)
    if field is None and message.get("reasoning_content") == "":
        field = "reasoning_content"
    kept = given(
        message=_others(message, _MESSAGE_FIELDS) or None,
        calls=signed or None,
        reasoning_field=None if field and field == "reasoning_content" and message[field] else field,
    )
    content = message.get("content") or message.get("refusal") or ""
    return Reply(
        text=content if isinstance(content, str) else "".join(part.get("text", "") for part in content),
        reasoning=json_text(message[field]) if field else "",
        calls=tuple(cut_short([*calls.values()]) if finish_reason in _CUT_OFF else calls.values()),
        opaque={"openai": kept} if kept else None,
    )


def _others(fields: Json, known: set[str]) -> Json:
    return {name: value for name, value in fields.items() if value and name not in known}


def _usage(usage: Json) -> Usage:
    details, sent = usage.get("prompt_tokens_details") or {}, usage.get("prompt_tokens") or 0
    return Usage(
        input=sent,
        # Some servers count reasoning in the total only.
        output=max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - sent),
        cached=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
        cache_write=details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0,
    )
