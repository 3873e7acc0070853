"""Replies that no model should learn to write, however well their commands went."""

import re

from harnessforge.records.episode import Seat
from harnessforge.records.steps import Step
from harnessforge.records.text_calls import TextCall, first_call

_BLOCK = re.compile(r"^[ \t]*</?hf:", re.MULTILINE)


def written_call(seat: Seat, step: Step) -> TextCall | None:
    """The step's call as its reply spells it, under our own text protocol."""
    if seat.protocol != "text" or not (step.reply and step.action.tool):
        return None
    return first_call(step.reply.text, {step.action.tool: bool(step.action.content)})


def is_unsound(seat: Seat, step: Step) -> bool:
    """Whether the reply is malformed, writes one of the harness's blocks, or goes on after the call that should end it.

    What follows a call was written blind: an invented result, further calls, or words until the tokens ran out.
    """
    if step.malformed:
        return True
    if call := written_call(seat, step):
        return bool(_BLOCK.search(call.before) or call.after.strip().removeprefix("```"))
    return bool(step.reply and _BLOCK.search(step.reply.text))
