"""Rebuilds what the model saw at any turn. Live requests, resume, forks and training rows all use this.

The wording here is part of the record's format: changing it would misreport recorded episodes.
"""

import re
from collections.abc import Sequence

from harnessforge.records.episode import Seat
from harnessforge.records.messages import Message, Reply
from harnessforge.records.steps import Shrink, Step

_MARK = re.compile(r"<(?=\s*/?\s*hf:)", re.IGNORECASE)


def _inert(text: str) -> str:
    """`text` with no way to open or close one of our blocks."""
    return _MARK.sub("&lt;", text) if "<" in text else text


def _block(tag: str, text: str, attributes: str = "") -> str:
    return f"<hf:{tag}{attributes}>\n{_inert(text)}\n</hf:{tag}>"


def help_blocks(step: Step) -> list[str]:
    """The help that came with a step, as the model saw it."""
    blocks = [_block("verifier", step.feedback)] if step.feedback else []
    if step.correction:
        blocks.append(_block("review", step.correction))
    if hint := step.mentor_hint:
        blocks.append(_block("mentor", hint.content, f' level="{hint.level}"'))
    return blocks


def tool_result(step: Step, *, hide_output: bool = False) -> str:
    """The answer to one action: its output, then the marked blocks that output cannot forge."""
    if step.shown is not None and not hide_output:
        return step.shown
    parts = []
    if step.observation:
        parts.append("[output left out to save space]" if hide_output else _inert(step.observation).removesuffix("\n"))
    if step.exit_code:
        parts.append(f"[exit code {step.exit_code}]")
    if step.notice:
        parts.append(_block("harness", step.notice))
    return "\n".join([*parts, *help_blocks(step)]) or "[no output]"


def shrink_in_force(steps: Sequence[Step]) -> Shrink:
    return next((step.shrink for step in reversed(steps) if step.shrink), Shrink())


def conversation(seat: Seat, steps: Sequence[Step], shrink: Shrink | None = None) -> list[Message]:
    """The prompt, then the replies and results of `steps`, cut by `shrink` or else by the last one they record.

    So the steps through turn N give that turn's request, then its reply and its results.
    """
    shrink = shrink or shrink_in_force(steps)
    messages = list(seat.prompt)
    if dropped := [step for step in steps if step.turn_id < shrink.drop_before]:
        note = _block("harness", f"Your first {dropped[-1].turn_id} turns are left out. Your edits are in place.")
        kept = [block for step in dropped for block in help_blocks(step)]
        messages.append(Message(role="user", content="\n".join([messages.pop().content, note, *kept])))
    for step in steps[len(dropped) :]:
        if step.reply:
            messages.append(_reply_message(seat, step.reply, step.turn_id, shrink))
        if not step.unanswered:
            result = tool_result(step, hide_output=step.turn_id < shrink.hide_output_before)
            if seat.protocol == "tools" and step.action.call_id is not None:
                messages.append(Message(role="tool", content=result, call_id=step.action.call_id, turn=step.turn_id))
            else:
                earlier = [] if step.reply else [messages.pop().content]
                messages.append(Message(role="user", content="\n\n".join([*earlier, result]), turn=step.turn_id))
        messages.extend(step.followed_by)
    return messages


def _reply_message(seat: Seat, reply: Reply, turn: int, shrink: Shrink) -> Message:
    reasoned = turn >= shrink.hide_reasoning_before
    return Message(
        role="assistant",
        content=reply.text,
        reasoning=reply.reasoning if reasoned else "",
        calls=reply.calls if seat.protocol == "tools" else (),
        opaque=reply.opaque if reasoned else None,
        turn=turn,
    )
