"""The Mentor releases the project's own hints, one level at a time. When it does is decided by rules alone."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harnessforge.records.hints import HintText
from harnessforge.records.messages import Usage
from harnessforge.records.steps import Hint, Step
from harnessforge.rollout.supervisor import Person
from harnessforge.settings.run import MentorSettings
from harnessforge.signals import Tracker

GUIDANCE = 5
Guide = Callable[[Sequence[Step]], tuple[str, Usage]]
"""Writes level 5 guidance for an episode's steps so far."""


class Situation(NamedTuple):
    """All that the rules look at."""

    turn: int
    level: int
    turns_since_hint: int | None
    asked: bool
    same_failures: int
    failed_runs: int
    turns_without_progress: int


def trigger(settings: MentorSettings, now: Situation) -> str | None:
    """Why the next hint is due; None if it is not."""
    if settings.policy == "off" or now.turn <= settings.silent_turns:
        return None
    if settings.policy == "failures":
        # Guidance follows L4 by as many failed runs as L4 followed L3.
        *_, third, fourth = settings.failed_runs
        needed = (*settings.failed_runs, 2 * fourth - third)
        return "failed_runs" if now.level < GUIDANCE and now.failed_runs >= needed[now.level] else None
    if now.asked and (now.turns_since_hint is None or now.turns_since_hint >= settings.ask_gap):
        return "asked"
    if not now.level and now.same_failures >= settings.same_failures:
        return "same_failure"
    patience = settings.next_hint_turns if now.level else settings.first_hint_turns
    return "no_progress" if now.turns_without_progress >= patience else None


def hint_at(material: Sequence[HintText], level: int, reason: str) -> Hint | None:
    texts = [text for text in material if text.level == level]
    if not texts:
        return None
    sources = ", ".join(dict.fromkeys(text.source for text in texts))
    return Hint(level=level, content="\n\n".join(text.content for text in texts), source=sources, trigger=reason)


def next_hint(material: Sequence[HintText], level: int, reason: str) -> Hint | None:
    """The lowest level above `level` that has any material."""
    return next(filter(None, (hint_at(material, above, reason) for above in range(level + 1, GUIDANCE))), None)


class Mentor:
    def __init__(
        self,
        settings: MentorSettings,
        material: Callable[[], Sequence[HintText]],
        guide: Guide | None = None,
        person: Person | None = None,
    ) -> None:
        self.settings, self.material, self.guide, self.person = settings, material, guide, person

    def advise(self, steps: Sequence[Step], tracker: Tracker) -> None:
        """Called at the end of a turn, with the last step not yet recorded. Puts a hint on it if one is due."""
        step = steps[-1]
        hinted = [earlier for earlier in steps if earlier.mentor_hint]
        now = Situation(
            turn=step.turn_id,
            level=max((earlier.mentor_hint.level for earlier in hinted if earlier.mentor_hint), default=0),
            turns_since_hint=step.turn_id - hinted[-1].turn_id if hinted else None,
            asked=any(s.action.tool == "ask_mentor" and not s.malformed for s in steps if s.turn_id == step.turn_id),
            same_failures=tracker.same_failures,
            failed_runs=tracker.failed_runs,
            turns_without_progress=tracker.turns_without_progress,
        )
        if not (reason := trigger(self.settings, now)):
            return
        if self.settings.policy == "human" and self.person:
            step.mentor_hint = self._consult(self.person, step, now, reason)
            tracker.restart()
            return
        step.mentor_hint = next_hint(self.material(), now.level, reason)
        if not step.mentor_hint and self.guide:
            text, step.help_usage = self.guide(steps)
            step.mentor_hint = Hint(level=GUIDANCE, content=text, source="mentor-model", trigger=reason)
        if step.mentor_hint:
            tracker.restart()

    def _consult(self, person: Person, step: Step, now: Situation, reason: str) -> Hint | None:
        offers = [f"L{text.level} ({text.source}): {text.content[:300]}" for text in self.material() if text.level]
        question = "\n".join(
            [
                f"{step.repo} {step.milestone_id}, turn {now.turn}, hint level {now.level}: {reason}",
                f"> {step.action.content[:600]}",
                (step.feedback or step.observation)[-1200:],
                *offers,
                "Type a level (1-4), your own hint (level 5, or `L2 your words`), or nothing for no hint: ",
            ]
        )
        while picked := re.fullmatch(r"[Ll]?(\d)", answer := person(question).strip()):
            if int(picked[1]) and (hint := hint_at(self.material(), int(picked[1]), reason)):
                return hint
            question = f"There is no L{picked[1]} to release. Type another level, your own hint, or nothing: "
        if worded := re.fullmatch(r"[Ll]([1-5])\W+(.+)", answer, re.DOTALL):
            return Hint(level=int(worded[1]), content=worded[2], source="human", trigger=reason)
        return Hint(level=GUIDANCE, content=answer, source="human", trigger=reason) if answer else None
