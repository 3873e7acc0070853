"""Reads a trainer's action as a reply."""

import msgspec
from msgspec import Struct

from harnessforge.api.rl.exchange import Action
from harnessforge.errors import InputError
from harnessforge.models.openai_chat import read_reply
from harnessforge.records.messages import Json, Reply
from harnessforge.rollout.devs.text_protocol import with_call
from harnessforge.rollout.episode import Episode


class _Function(Struct):
    name: str
    arguments: str | Json | None = None


class _Call(Struct):
    function: _Function
    id: str | None = None


class _Message(Struct):
    """The shape that an assistant message must have. Further fields are left out."""

    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Call] | None = None


def reply_of(action: Action, episode: Episode) -> Reply:
    try:
        # By way of JSON, so that text which cannot be recorded is refused before any command runs.
        encoded = msgspec.json.encode({"content": action} if isinstance(action, str) else action)
        message = msgspec.json.decode(encoded, type=_Message)
    except (msgspec.ValidationError, TypeError, UnicodeEncodeError) as error:
        raise InputError(f"The action for {episode.info.id} is no text or assistant message: {error}.") from None
    if isinstance(action, dict) and action.keys().isdisjoint(("role", *_Message.__struct_fields__)):
        # Such as a whole API response, which would count as an empty reply on every turn.
        raise InputError(f"The action for {episode.info.id} has no `content` or `tool_calls`. Send the message itself.")
    reply = msgspec.structs.replace(read_reply(msgspec.to_builtins(message)), opaque=None)
    if episode.info.seat.protocol == "tools":
        return reply
    if reply.calls:
        raise InputError(f"{episode.info.id} uses the text protocol. Send the reply's text, not tool calls.")
    return with_call(reply, episode.tools, episode.turn + 1)
