"""Branches a recorded episode: the same files and conversation, continued with and without the next hint."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from harnessforge.records.episode import ForkPoint, Seat
from harnessforge.records.files import digest
from harnessforge.records.steps import Hint, Step
from harnessforge.records.trajectory import Trajectory
from harnessforge.rollout import recorder
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.devs.protocol import Dev
from harnessforge.rollout.guidance import hint_material
from harnessforge.rollout.mentor import next_hint
from harnessforge.rollout.navigator import briefing_of, finished
from harnessforge.rollout.prompts import NO_HINT
from harnessforge.rollout.wording import shown
from harnessforge.settings.distill import SignalSettings
from harnessforge.signals import Tracker

MIN_TURNS_LEFT = 3


def fork_points(episode: str, steps: Sequence[Step], settings: SignalSettings) -> list[ForkPoint]:
    """Each turn that ended with a hint, a failed submission, or the failure that made a stuck point. Hints first."""
    tracker, repeats = Tracker(), 0
    points: dict[int, ForkPoint] = {}
    for step in steps:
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
    if steps and steps[-1].mentor_hint != hint:
        _put_hint(parent.info.seat, steps[-1], hint)
    info = replace(parent.info, id=trajectory.id, parent=point, rollout=sample, started=datetime.now(UTC))
    info.seat, info.sandbox = _seat(parent.info.seat, who, copies=bool(steps)), chain.grader.sandboxes.kind
    if point.turn:
        info.mentor, info.settings = "off", {**info.settings, "mentor": {"policy": "off"}}
    return recorder.begin(chain.forge.trajectories_dir, info, steps)


def _seat(parent: Seat, who: Seat, *, copies: bool) -> Seat:
    """The parent's prompt and tools, with the new Dev. A prefix that no model wrote marks the whole episode."""
    origin = parent.origin if copies and who.origin == "model" else who.origin
    return replace(parent, dev=who.dev, model=who.model, origin=origin, sampling=who.sampling)


def _copied(step: Step, other_model: bool) -> Step:
    # Signed reasoning is valid only for the model that wrote it.
    reply = replace(step.reply, opaque=None) if step.reply and other_model else step.reply
    return replace(step, copied=True, reply=reply)


def _put_hint(seat: Seat, step: Step, hint: Hint | None) -> None:
    step.mentor_hint, step.shown = hint, None
    if step.action.type == "ask_mentor":
        step.notice = None if hint else NO_HINT
    step.shown = shown(seat, step, None)


def can_fork(chain: Chain, trajectory: Trajectory) -> bool:
    info = trajectory.info
    return bool(not info.parent and info.targets and finished(trajectory) and chain.owns(info))


def forks_of(chain: Chain, dev: Dev, parent: Trajectory) -> Iterator[Trajectory]:
    """Every fork that the settings ask for of one episode, begun if need be."""
    settings, info, steps = chain.forge.settings, parent.info, parent.steps()
    model = dev.seat(briefing_of(info)).model
    stem = parent.folder.name if model == info.seat.model else f"{parent.folder.name}.{digest(model)[:6]}"
    if model != info.seat.model:
        start = ForkPoint(episode=info.id, turn=0, reason="start")
        yield begin_fork(chain, dev, parent, start, None, f"{stem}.t0")
    last_turn = info.settings["run"]["max_turns"] - MIN_TURNS_LEFT
    points = [point for point in fork_points(info.id, steps, settings.signals) if point.turn <= last_turn]
    for point in points[: settings.fork.points]:
        prefix = [step for step in steps if step.turn_id <= point.turn]
        level = max((step.mentor_hint.level for step in prefix if step.mentor_hint), default=0)
        if hint := prefix[-1].mentor_hint or next_hint(hint_material(chain, info), level, "fork"):
            for sample in range(1, settings.fork.samples + 1):
                for side, given in (("hinted", hint), ("unhinted", None)):
                    yield begin_fork(chain, dev, parent, point, given, f"{stem}.t{point.turn}-{side}-{sample}", sample)
