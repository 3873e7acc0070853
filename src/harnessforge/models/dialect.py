"""What a provider's wire format must offer. Requests and replies are plain JSON, converted by pure functions."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import msgspec

from harnessforge.records.messages import Json, Message, Reply, Tool, ToolCall, Usage

EMPTY_REPLY = "[empty reply]"
"""Sent in place of a reply that held nothing, which endpoints refuse to take back."""


class Completion(NamedTuple):
    reply: Reply
    usage: Usage


class Dialect(Protocol):
    provider: str
    """Also the name of its SDK, and in capitals the start of its environment variables."""
    chat_path: str
    listing_path: str

    def client(self, **options: Any) -> Any:
        """The SDK's client."""

    def sampling(self) -> Json:
        """The fields of a request that the settings decide."""

    def request(self, messages: Sequence[Message], tools: Sequence[Tool]) -> Json: ...

    def completion(self, body: Json) -> Completion:
        """Reads a response. Raises `LookupError`, `TypeError` or `AttributeError` if it has another shape."""

    def listed(self, listing: Json) -> Json | None:
        """This model's entry in the answer from `listing_path`."""


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def json_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def sendable_name(name: str) -> str:
    """Endpoints refuse a history that holds a tool name which they would not accept as a tool."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def cut_short(calls: list[ToolCall]) -> list[ToolCall]:
    """The calls of a reply that ran out of tokens.

    Servers close the last call's JSON themselves, which would let half a command run. It is opened again here.
    """
    if not calls or calls[-1].parsed() is None:
        return calls
    last = calls[-1]
    return [*calls[:-1], ToolCall(last.id, last.name, last.arguments.strip()[:-1] or "{")]
