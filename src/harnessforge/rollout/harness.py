"""Harness levels v1 to v3: a plan first, the plan corrected, a checkpoint after each module."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from harnessforge.records.episode import EpisodeInfo
from harnessforge.records.steps import Step
from harnessforge.rollout import prompts
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.lines import added_lines

FAR_OFF = 1 / 3
"""A plan is corrected if the files it names hold less than this share of the reference's new lines."""


class Harness:
    def __init__(self, chain: Chain, info: EpisodeInfo) -> None:
        self.chain, self.info = chain, info
        self.level = int(info.harness[1:])
        if info.parent and info.parent.turn:
            self.level = min(self.level, 1)  # A fork gets no further help.

    def _source(self, paths: Sequence[str]) -> list[str]:
        return [path for path in paths if self.chain.grader.ecosystem.role(path) == "source"]

    def forbids(self, steps: Sequence[Step], changed: Sequence[str]) -> bool:
        """Whether an edit comes before the plan."""
        if self.level < 1 or not self._source(changed):
            return False
        return not any(step.action.tool == "plan" and not step.malformed for step in steps)

    def correct_plan(self, plan: str) -> str | None:
        if self.level < 2:
            return None
        ecosystem = self.chain.grader.ecosystem
        weights: dict[str, int] = {}
        for (path, _), count in added_lines(self.chain.grader, self.info.start_tree, self.info.witness_tree).items():
            weights[path] = weights.get(path, 0) + count

        def named(path: str) -> bool:
            spellings = (re.escape(PurePosixPath(path).name), re.escape(ecosystem.import_path(path)))
            return bool(re.search(rf"(?<!\w)({'|'.join(spellings)})(?!\w)", plan))

        missed = sorted((path for path in weights if not named(path)), key=lambda path: -weights[path])
        if sum(weights[path] for path in missed) <= (1 - FAR_OFF) * sum(weights.values()):
            return None
        return f"The plan leaves out where most of the work lies: {', '.join(missed[:3])}."

    def checkpoint(self, steps: Sequence[Step], changed: Sequence[str]) -> str | None:
        """When the Dev turns to a source file that is new to it, how the work stood before that."""
        if self.level < 3:
            return None
        edited = self._source([path for step in steps for path in step.files_touched])
        if not edited or set(self._source(changed)) <= set(edited):
            return None
        verdict = self.chain.grade(self.info, steps[-1].snapshot or self.info.start_tree)
        return f"Checkpoint after {edited[-1]}, before this edit: {prompts.counts(verdict)}"
