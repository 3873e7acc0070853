"""Builds the messages of a pair. There is one prompt, so the sides cannot differ in it."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from harnessforge.distill.cache import Bodies, Body
from harnessforge.distill.facts import Retry
from harnessforge.distill.grounding import Knowledge, Side, grounded, help_text, without_help
from harnessforge.distill.replies import written_call
from harnessforge.distill.rows import content_of, redacted_turns
from harnessforge.records.conversation import conversation, shrink_in_force, tool_result
from harnessforge.records.episode import Seat
from harnessforge.records.messages import Message, Reply
from harnessforge.records.steps import Shrink, Step
from harnessforge.records.trajectory import Trajectory
from harnessforge.signals.shell import calls


class PairDraft(Struct, frozen=True, kw_only=True):
    dropped: str | None = None
    turn: int = 0
    kept_through: int = 0
    rejected_through: int = 0
    """The last turn of each side."""
    cut: str | None = None
    first_actions_differ: bool = False
    content: str = ""
    body: Body | None = None


def contrast(chosen: Trajectory, rejected: Trajectory, bodies: Bodies) -> PairDraft:
    """Two episodes that went on from one state. What they then did alike, help included, joins the prompt."""
    seat, fork = chosen.info.seat, chosen.info.parent
    turn = fork.turn if fork else 0
    sides = [chosen.steps(), rejected.steps()]
    prefixes = [[step for step in steps if step.turn_id <= turn] for steps in sides]
    hints = [prefix[-1].mentor_hint.content if prefix and prefix[-1].mentor_hint else "" for prefix in prefixes]
    if len(prefixes[0]) != len(prefixes[1]) or _story(prefixes[0][:-1]) != _story(prefixes[1][:-1]):
        return PairDraft(dropped="prompts_differ")
    if hints[0] == hints[1]:
        turn = max(turn, _last_shared_turn(*sides))
        prefix, withheld = [step for step in sides[0] if step.turn_id <= turn], ["", ""]
    elif unhinted := [prefix for prefix in prefixes if not prefix[-1].mentor_hint]:
        prefix, withheld = unhinted[0], hints
    else:
        return PairDraft(dropped="prompts_differ")
    rests = [[step for step in steps if step.turn_id > turn] for steps in sides]
    if not all(rests):
        return PairDraft(dropped="no_difference")
    # An import has no field for help, and marks the replies of a run that had some as not to be trained.
    if any(step.copied for step in rests[0]):
        return PairDraft(dropped="nothing_to_train")
    shrink, other = (shrink_in_force([*prefix, rest[0]]) for rest in rests)
    if shrink != other:
        return PairDraft(dropped="prompts_differ")
    prompt, kept = conversation(seat, prefix, shrink), list[Side]()
    for rest, text in zip(rests, withheld, strict=True):
        knowledge = Knowledge(prompt)
        knowledge.withhold(text)
        kept.append(grounded(seat, rest, knowledge, chosen=not kept))
    # A rejected side that was cut while it only looked around has done nothing to reject.
    blameless = kept[1].cut and not any(step.files_touched or step.action.type == "submit" for step in kept[1].steps)
    if blameless or not (kept[0].steps and kept[1].steps):
        return PairDraft(dropped="ungrounded")
    return replace(_draft(seat, prefix, shrink, kept[0].steps, kept[1].steps, bodies), cut=kept[0].cut)


def correction(trajectory: Trajectory, retry: Retry, bodies: Bodies) -> PairDraft:
    """The edit that worked, put in the place of the one that failed."""
    seat, steps = trajectory.info.seat, trajectory.steps()
    prefix = [step for step in steps if step.turn_id < retry.failed.turn]
    failed, *between, fixed = (step for step in steps if retry.failed.turn <= step.turn_id <= retry.fixed_turn)
    shrink = shrink_in_force([*prefix, failed])
    knowledge = Knowledge(conversation(seat, prefix, shrink))
    knowledge.show(failed.action.content)
    # What it read after the first edit is as absent from the prompt as any hint.
    for step in (failed, *between):
        knowledge.withhold(f"{step.observation}\n{help_text(step)}")
    if knowledge.leaning("", fixed.action.content):
        return PairDraft(dropped="ungrounded")
    chosen, rejected = (_bare(step, failed, seat) for step in (fixed, failed))
    if not (chosen and rejected):
        return PairDraft(dropped="no_action")
    return _draft(seat, prefix, shrink, [chosen], [rejected], bodies)


def _bare(step: Step, place: Step, seat: Seat) -> Step | None:
    """The action without its prose, which speaks of a failure that has not yet happened."""
    reply = step.reply or Reply()
    if seat.protocol == "tools":
        bare = Reply(calls=tuple(replace(call, id=place.action.call_id or call.id) for call in reply.calls))
    elif written := written_call(seat, step):
        bare = Reply(text=written.text)
    else:
        opening = reply.text.rfind("```", 0, max(0, reply.text.rfind(step.action.content)))
        bare = Reply(text=reply.text[opening:] if opening >= 0 else "")
    return replace(without_help(step), turn_id=place.turn_id, reply=bare) if bare.calls or bare.text else None


def _draft(
    seat: Seat, prefix: list[Step], shrink: Shrink, chosen: list[Step], rejected: list[Step], bodies: Bodies
) -> PairDraft:
    prompt = conversation(seat, prefix, shrink)
    better, worse = (
        _to_last_reply(conversation(seat, prefix + side, shrink)[len(prompt) :]) for side in (chosen, rejected)
    )
    said = [content_of([m for m in side if m.role == "assistant"]) for side in (better, worse)]
    actions = [[_gist(step) for step in side] for side in (chosen, rejected)]
    if (
        not (better and worse)
        or said[0] == said[1]
        or all(mine == theirs for mine, theirs in zip(*actions, strict=False))
    ):
        return PairDraft(dropped="no_difference")
    first = [[_gist(step) for step in side if step.turn_id == side[0].turn_id] for side in (chosen, rejected)]
    fields = {"prompt": prompt, "chosen": better, "rejected": worse}
    body = bodies.add(
        {name: [message.as_openai() for message in messages] for name, messages in fields.items()}
        | {"tools": [tool.as_openai() for tool in seat.tools]}
    )
    if body.secrets and redacted_turns(chosen):
        return PairDraft(dropped="secret")
    return PairDraft(
        turn=prefix[-1].turn_id if prefix else 0,
        kept_through=chosen[-1].turn_id,
        rejected_through=rejected[-1].turn_id,
        first_actions_differ=first[0] != first[1],
        content=content_of([m for m in prompt if m.turn == 0 or m.role == "assistant"]) + "".join(said),
        body=body,
    )


def _to_last_reply(messages: list[Message]) -> list[Message]:
    return messages[: max((index + 1 for index, m in enumerate(messages) if m.role == "assistant"), default=0)]


def _gist(step: Step) -> object:
    """`ls` and `ls -la` are one action. Two edits are one only if they are the same."""
    action = step.action
    if step.files_touched or action.type == "edit_file" or "\n" in action.content:
        return action.tool, action.content
    return action.tool, action.type, action.paths or [call.operands for call in calls(action.content) if not call.piped]


def _story(steps: Sequence[Step]) -> list[object]:
    """What the model saw of these steps, without the ids of its calls."""
    replies = [step.reply or Reply() for step in steps]
    said = [(reply.text, reply.reasoning, [(call.name, call.arguments) for call in reply.calls]) for reply in replies]
    return [(words, step.shrink, tool_result(step)) for words, step in zip(said, steps, strict=True)]


def _last_shared_turn(one: Sequence[Step], other: Sequence[Step]) -> int:
    shared = 0
    for (turn, mine), (_, theirs) in zip(
        *(groupby(steps, lambda s: s.turn_id) for steps in (one, other)), strict=False
    ):
        if _story(list(mine)) != _story(list(theirs)):
            break
        shared = turn
    return shared
