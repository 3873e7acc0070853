"""Messages and tools in a form that belongs to no provider, and their OpenAI-style spelling."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

Json = dict[str, Any]
_OBJECT = msgspec.json.Decoder(Json)


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: Json

    def as_openai(self) -> Json:
        return {"type": "function", "function": msgspec.structs.asdict(self)}


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be valid JSON."""

    def parsed(self) -> Json | None:
        """The arguments; None if they are not a JSON object."""
        try:
            return _OBJECT.decode(self.arguments.strip() or "{}")
        except (msgspec.DecodeError, RecursionError):
            return None


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that a model answered in one turn."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    opaque: Json | None = None
    """Provider fields that must be sent back unchanged, such as signed reasoning."""


class Usage(Struct, frozen=True, kw_only=True):
    """Tokens of one model call. `input` includes `cached` and `cache_write`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0
    cost: float | None = None
    """In US dollars; None when the price is unknown."""


class Message(Struct, frozen=True, kw_only=True, omit_defaults=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    opaque: Json | None = None
    turn: int = 0
    """The turn that this message belongs to; 0 for the prompt."""

    def as_openai(self) -> Json:
        """Always valid to send: arguments that were cut off become `{}`. Opaque fields are left to the client."""
        message: Json = {"role": self.role, "content": self.content}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments if call.parsed() else "{}"},
                }
                for call in self.calls
            ]
        if self.call_id is not None:
            message["tool_call_id"] = self.call_id
        return message
