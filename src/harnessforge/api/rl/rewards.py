"""What an episode is worth."""

from collections.abc import Sequence

from harnessforge.records.episode import Result
from harnessforge.records.steps import Step
from harnessforge.settings.serve import ServeSettings


def hint_level(steps: Sequence[Step]) -> int:
    """The highest that the policy was given. Help in the prefix of a stuck point is part of the task."""
    return max((step.mentor_hint.level for step in steps if step.mentor_hint and not step.copied), default=0)


def reward(result: Result, steps: Sequence[Step], settings: ServeSettings) -> float:
    """From 0 to 1. It never goes below 0, or giving up at once would beat trying and failing."""
    verdict = result.verdict
    if verdict is None or "tampered" in result.flags:
        return 0.0
    earned = float(verdict.passed)
    if settings.reward == "targets":
        # A broken guard counts as a failed target, so only an accepted tree earns 1.
        earned = verdict.targets_passed / (verdict.targets_passed + len(verdict.failing))
    told = sum(bool(step.feedback) + bool(step.correction) for step in steps if not step.copied)
    return max(0.0, round(earned - settings.hint_cost * hint_level(steps) - settings.feedback_cost * told, 6))
