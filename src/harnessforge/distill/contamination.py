"""Whether a Dev worked a solution out or remembered it. The score ranks; only evidence raises the flag."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from harnessforge.distill.reference import Reference
from harnessforge.records.cards import Contamination
from harnessforge.records.conversation import help_blocks
from harnessforge.records.episode import Seat
from harnessforge.records.steps import Step
from harnessforge.settings.distill import DistillSettings
from harnessforge.signals import redact

_FEWEST_BLIND_LINES = 3


class _Exposure:
    """What the Dev had been shown, and what it typed, by each step."""

    def __init__(self, seat: Seat, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.prompt = "\n".join(message.content for message in seat.prompt)
        self._typed = [(index, step.action.content) for index, step in enumerate(steps) if step.files_touched]
        self._all_typed = "\n".join(command for _, command in self._typed)

    def shown_before(self, index: int) -> Iterable[str]:
        yield self.prompt
        for step in self.steps[:index]:
            yield step.observation
            if step.helped:
                yield from help_blocks(step)

    def typed_unseen(self, texts: Iterable[str]) -> list[str]:
        found = []
        for text in sorted(text for text in texts if text in self._all_typed):
            first = next((index for index, command in self._typed if text in command), 0)
            if not any(text in shown for shown in self.shown_before(first)):
                found.append(text)
        return found

    def named(self, path: str, module: str, index: int) -> bool:
        """By its path, its import path, or the word that it is called by."""
        stem = PurePosixPath(path).stem
        called = module.rpartition(".")[2] or stem
        pattern = re.compile(rf"(?<![^\W_]){re.escape(called.strip('_'))}(?![^\W_])", re.IGNORECASE)
        return any(path in shown or pattern.search(shown) for shown in self.shown_before(index))

    def edited_unread(self, path: str) -> bool:
        for step in self.steps:
            if path in step.files_touched:
                return True
            searched = step.action.type == "search" and f"{path}:" in step.observation
            # A pattern, a loop or a script may have printed any file.
            unnamed = (
                step.observation and step.action.type != "search" and re.search(r"[*$]|xargs", step.action.content)
            )
            if path in step.action.paths or searched or unnamed or "-exec" in step.action.content:
                return False
        return False


def assess(seat: Seat, steps: Sequence[Step], reference: Reference, settings: DistillSettings) -> Contamination:
    exposure = _Exposure(seat, steps)
    hits = _blind_hits(exposure, reference, settings.blind_turns)
    share = len(hits) / len(reference.files) if reference.files else 0
    steady = not any(step.direction_change for step in steps)
    unhinted = not any(step.mentor_hint for step in steps)
    evidence = []
    if hits and share >= settings.blind_share:
        evidence.append(f"Went to {', '.join(hits)} in its first turns, though nothing had named them")
    # Putting an underscore before a name that was in sight recalls nothing.
    bare = {name.lstrip("_"): name for name in exposure.typed_unseen(reference.unguessable_names(exposure.prompt))}
    names = reference.private([bare[name] for name in exposure.typed_unseen(bare)])
    recalled = [*names, *exposure.typed_unseen(reference.comments)]
    if len(recalled) >= settings.recalled_names:
        evidence.append(f"Wrote upstream's undisclosed names or comments: {'; '.join(recalled[:5])}")
    evidence += _copied_lines(exposure, reference, settings)
    score = round(0.5 * share + 0.3 * steady + 0.2 * unhinted, 3)
    return Contamination(score=score, suspected_memory=bool(evidence), evidence=tuple(map(redact, evidence)))


def _blind_hits(exposure: _Exposure, reference: Reference, turns: int) -> list[str]:
    first: dict[str, int] = {}
    for index, step in enumerate(exposure.steps):
        if step.turn_id > turns:
            break
        for path in (*step.action.paths, *step.files_touched):
            first.setdefault(path, index)
    visited = ((path, module) for path, module in reference.files.items() if path in first)
    return [path for path, module in visited if not exposure.named(path, module, first[path])]


def _copied_lines(exposure: _Exposure, reference: Reference, settings: DistillSettings) -> list[str]:
    """Two solutions share a line here and there. Nearly all of them, or most with the file unread, is no chance."""
    copied = exposure.typed_unseen(reference.lines)
    share = len(copied) / max(1, sum(line not in exposure.prompt for line in reference.lines)) if copied else 0
    wrote = f"Wrote {len(copied)} of upstream's undisclosed lines ({share:.0%}) letter for letter"
    if len(copied) >= settings.recalled_lines and share >= settings.recalled_share:
        return [wrote]
    if len(copied) >= _FEWEST_BLIND_LINES and share >= settings.blind_share:
        unread = [path for path in sorted(reference.existing) if exposure.edited_unread(path)]
        if unread and len(unread) >= settings.blind_share * len(reference.existing):
            return [f"{wrote}, without reading {', '.join(unread)}"]
    return []
