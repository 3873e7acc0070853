"""Branches a recorded episode: the same files and conversation, continued with and without the next hint."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from itertools import islice

from msgspec.structs import replace

from harnessforge.errors import InputError
from harnessforge.records.episode import EpisodeInfo, ForkPoint, Seat
from harnessforge.records.files import digest
from harnessforge.records.steps import Hint, Step
from harnessforge.records.trajectory import Trajectory
from harnessforge.rollout import recorder
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.devs.protocol import Dev
from harnessforge.rollout.guidance import hint_material
from harnessforge.rollout.mentor import next_hint
from harnessforge.rollout.navigator import briefing_of, finished
from harnessforge.rollout.prompts import LAST_SUBMISSION, NO_HINT
from harnessforge.rollout.wording import shown
from harnessforge.settings.distill import SignalSettings
from harnessforge.signals import Tracker

MIN_TURNS_LEFT = 3


def decides(step: Step) -> bool:
    """Whether nothing after this step can change the result: it is the last submission, or one that tampered."""
    return step.tampered or (step.action.type == "submit" and not step.feedback)


def fork_points(episode: str, steps: Sequence[Step], settings: SignalSettings) -> list[ForkPoint]:
    """Each turn that ended with a hint, a failed submission, or the failure that made a stuck point. Hints first.

    There is none once the episode is decided: both sides would get its result, whatever the hint is worth.
    """
    tracker, repeats = Tracker(), 0
    points: dict[int, ForkPoint] = {}
    for step in steps:
        if decides(step):
            points.pop(step.turn_id, None)
            break
        tracker.add(step)
        stuck, repeats = repeats < settings.stuck_failures <= tracker.same_failures, tracker.same_failures
        if step.mentor_hint:
            points[step.turn_id] = ForkPoint(episode=episode, turn=step.turn_id, reason="hint")
        elif stuck:
            points[step.turn_id] = ForkPoint(episode=episode, turn=step.turn_id, reason="stuck")
        elif step.feedback:
            points[step.turn_id] = ForkPoint(episode=episode, turn=step.turn_id, reason="failed_submission")
    return sorted(points.values(), key=lambda point: (point.reason != "hint", point.turn))


def begin_fork(
    chain: Chain, dev: Dev, parent: Trajectory, point: ForkPoint, hint: Hint | None, name: str, sample: int = 1
) -> Trajectory:
    """The episode `name` beside `parent`, which goes on after `point.turn`, with `hint` in place of that turn's own.

    It gets no further help and ends at its first submission, unless it is a whole new attempt from turn 0.
    """
    trajectory = Trajectory(parent.folder.with_name(name))
    if trajectory.info_path.exists():
        return trajectory
    point = replace(point, hint_level=hint.level if hint else None)
    who = dev.seat(briefing_of(parent.info)._replace(rollout=sample, fork=point))
    steps = [
        _copied(step, who.model != parent.info.seat.model) for step in parent.steps() if step.turn_id <= point.turn
    ]
    if steps:
        _reword_last(parent.info, steps, hint)
    info = replace(parent.info, id=trajectory.id, parent=point, rollout=sample, started=datetime.now(UTC))
    info.seat, info.sandbox = _seat(parent.info.seat, who, copies=bool(steps)), chain.grader.sandboxes.kind
    if point.turn:
        info.mentor, info.settings = "off", {**info.settings, "mentor": {"policy": "off"}}
    else:
        # No person attends a fork, and the Mentor's model is the one that is set now.
        info.mentor = "rules" if info.mentor == "human" else info.mentor
        mentor = {"policy": info.mentor, "model": chain.forge.settings.mentor.model}
        info.settings = {**info.settings, "mentor": info.settings["mentor"] | mentor}
    return recorder.begin(chain.forge.trajectories_dir, info, steps)


def _seat(parent: Seat, who: Seat, *, copies: bool) -> Seat:
    """The parent's prompt and tools, with the new Dev. A prefix that no model wrote marks the whole episode."""
    origin = parent.origin if copies and who.origin == "model" else who.origin
    return replace(parent, dev=who.dev, model=who.model, origin=origin, sampling=who.sampling)


def _copied(step: Step, other_model: bool) -> Step:
    # Signed reasoning is valid only for the model that wrote it.
    reply = replace(step.reply, opaque=None) if step.reply and other_model else step.reply
    return replace(step, copied=True, reply=reply)


def _reword_last(parent: EpisodeInfo, steps: Sequence[Step], hint: Hint | None) -> None:
    """Gives the last result this side's hint, and takes back the prompt's promise of further submissions."""
    step = steps[-1]
    step.mentor_hint, step.shown = hint, None
    if step.action.type == "ask_mentor":
        step.notice = None if hint else NO_HINT
    if parent.mentor != "off":
        step.notice = " ".join(filter(None, [step.notice, LAST_SUBMISSION]))
    calls = (call for one in steps if one.turn_id == step.turn_id and one.reply for call in one.reply.calls)
    step.shown = shown(parent.seat, step, next((call for call in calls if call.id == step.action.call_id), None))


def can_fork(chain: Chain, trajectory: Trajectory) -> bool:
    info = trajectory.info
    return bool(not info.parent and info.targets and finished(trajectory) and chain.owns(info))


def has_forks(chain: Chain, parent: Trajectory) -> bool:
    """Whether `forks_of` has anything to give. It needs no Dev, so no endpoint."""
    model = chain.forge.settings.model.name
    points = islice(_hinted_points(chain, parent), chain.forge.settings.fork.points)
    return can_fork(chain, parent) and (bool(model and model != parent.info.seat.model) or any(points))


def _hinted_points(chain: Chain, parent: Trajectory) -> Iterator[tuple[ForkPoint, Hint]]:
    """The fork points that have turns to spare and a next hint, each with that hint."""
    if parent.info.mentor == "off":
        # Such a run is a measurement, and its prompt promises that there are no hints.
        return
    info, steps, material = parent.info, parent.steps(), cache(partial(hint_material, chain, parent.info))
    last_turn = info.settings["run"]["max_turns"] - MIN_TURNS_LEFT
    for point in fork_points(info.id, steps, chain.forge.settings.signals):
        prefix = [step for step in steps if step.turn_id <= point.turn]
        level = max((step.mentor_hint.level for step in prefix if step.mentor_hint), default=0)
        if point.turn <= last_turn and (hint := prefix[-1].mentor_hint or next_hint(material(), level, "fork")):
            yield point, hint


def forks_of(chain: Chain, dev: Dev, parent: Trajectory) -> Iterator[Trajectory]:
    """Every fork that the settings ask for of one episode, begun if need be."""
    settings, info = chain.forge.settings.fork, parent.info
    who = dev.seat(briefing_of(info))
    if (info.seat.protocol, who.protocol) == ("tools", "text"):
        raise InputError(
            f"{info.id} was recorded with tool calls, and a fork keeps its prompt. Use an endpoint that has them, "
            'without `protocol = "text"`, or choose another run with --label.'
        )
    model = who.model
    stem = parent.folder.name if model == info.seat.model else f"{parent.folder.name}.{digest(model)[:6]}"
    if model != info.seat.model:
        start = ForkPoint(episode=info.id, turn=0, reason="start")
        yield begin_fork(chain, dev, parent, start, None, f"{stem}.t0")
    for point, hint in islice(_hinted_points(chain, parent), settings.points):
        for sample in range(1, settings.samples + 1):
            for side, given in (("hinted", hint), ("unhinted", None)):
                yield begin_fork(chain, dev, parent, point, given, f"{stem}.t{point.turn}-{side}-{sample}", sample)
