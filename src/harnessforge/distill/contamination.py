"""Whether a Dev worked a solution out or remembered it. The score ranks; only evidence raises the flag."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from harnessforge.disclosure import leaf
from harnessforge.distill.reference import Reference, goes_beyond, words_of
from harnessforge.records.cards import Contamination
from harnessforge.records.conversation import help_blocks
from harnessforge.records.episode import Seat
from harnessforge.records.steps import Step
from harnessforge.settings.distill import DistillSettings
from harnessforge.signals import is_source, redact

_FEWEST_BLIND_LINES = 3
_PACKAGE_FILES = frozenset({"__init__", "index", "mod", "lib"})


class _Exposure:
    """What the Dev had been shown, and what it typed, by each step."""

    def __init__(self, seat: Seat, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.prompt = "\n".join(message.content for message in seat.prompt)
        # Not only the steps that changed a file: an edit may be typed into a script that runs later, or that fails.
        self._typed = [(i, s.action.content) for i, s in enumerate(steps) if s.action.type != "read_file"]
        self.all_typed = "\n".join(command for _, command in self._typed)

    def shown_before(self, index: int) -> Iterable[str]:
        yield self.prompt
        for step in self.steps[:index]:
            yield step.observation
            if step.helped:
                yield from help_blocks(step)

    def typed_unseen(self, texts: Iterable[str]) -> list[str]:
        found = []
        for text in (text for text in texts if text in self.all_typed):
            first = next((index for index, command in self._typed if text in command), 0)
            if not any(text in shown for shown in self.shown_before(first)):
                found.append(text)
        return found

    def first_visits(self, turns: int) -> dict[str, int]:
        """The files that it went to in its first turns, each with the step that did."""
        first: dict[str, int] = {}
        for index, step in enumerate(takewhile(lambda step: step.turn_id <= turns, self.steps)):
            for path in (*step.action.paths, *step.files_touched):
                first.setdefault(path, index)
        return first

    def named(self, path: str, module: str, index: int) -> bool:
        """By its path, or by the words that it is called by: `ClientIP` names `client_ip.go`."""
        stem = PurePosixPath(path).stem
        called = leaf(module) or stem if stem in _PACKAGE_FILES else stem
        words = "[ _-]?".join(words_of(called)).removesuffix("s") or re.escape(called)
        pattern = re.compile(rf"(?:(?<![A-Za-z])|(?=[A-Z]))(?i:{words})s?(?![a-z])")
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
    visits = exposure.first_visits(settings.blind_turns)
    visited = ((path, module) for path, module in reference.files.items() if path in visits)
    hits = [path for path, module in visited if not exposure.named(path, module, visits[path])]
    share = len(hits) / max(1, len(reference.files))
    steady = not any(step.direction_change for step in steps)
    unhinted = not any(step.mentor_hint for step in steps)
    evidence = [
        *_blind_hits(hits, exposure, reference, settings),
        *_recalled_words(exposure, reference, settings),
        *_copied_lines(exposure, reference, settings),
    ]
    score = round(0.5 * share + 0.3 * steady + 0.2 * unhinted, 3)
    return Contamination(score=score, suspected_memory=bool(evidence), evidence=tuple(map(redact, evidence)))


def _blind_hits(hits: list[str], exposure: _Exposure, reference: Reference, settings: DistillSettings) -> list[str]:
    """Knowing where a project keeps things is no memory of this change, and one who opens many files hits some."""
    if not hits or len(hits) < settings.blind_share * len(reference.files):
        return []
    others = (visit for visit in exposure.first_visits(settings.blind_turns).items() if visit[0] not in reference.files)
    misses = sum(is_source(path) and not exposure.named(path, "", index) for path, index in others)
    telling = [path for path in hits if not reference.is_obvious(path, exposure.prompt)]
    if not telling or len(telling) < settings.blind_share * max(len(reference.files), len(hits) + misses):
        return []
    return [f"Went to {', '.join(telling)} in its first turns, though nothing pointed there"]


def _recalled_words(exposure: _Exposure, reference: Reference, settings: DistillSettings) -> list[str]:
    # Putting an underscore before a name that was in sight recalls nothing.
    bare = {name.lstrip("_"): name for name in exposure.typed_unseen(reference.names)}
    names = [bare[name] for name in exposure.typed_unseen(bare)]
    whole = (name for name in names if re.search(rf"(?:\b|\\n){re.escape(name)}\b", exposure.all_typed))
    recalled = [
        *reference.own_names(whole, exposure.prompt),
        *reference.own_comments(exposure.typed_unseen(reference.comments), exposure.prompt),
    ]
    wrote = f"Wrote upstream's undisclosed names or comments: {'; '.join(recalled[:5])}"
    return [wrote] if len(recalled) >= settings.recalled_names else []


def _copied_lines(exposure: _Exposure, reference: Reference, settings: DistillSettings) -> list[str]:
    """Two solutions share a few lines. Nearly all, half of many, or half with the file unread is no chance."""
    typed = [line for line in reference.lines if line in exposure.all_typed]
    if len(typed) < min(_FEWEST_BLIND_LINES, settings.recalled_lines):
        return []
    undisclosed = [line for line in reference.new_lines if line not in exposure.prompt]
    if not undisclosed or len(typed) < min(settings.blind_share, settings.recalled_share) * len(undisclosed):
        return []
    copied = exposure.typed_unseen(undisclosed)
    share = len(copied) / len(undisclosed)
    wrote = f"Wrote {len(copied)} of upstream's undisclosed lines ({share:.0%}) letter for letter"
    if len(copied) >= settings.recalled_lines and share >= settings.recalled_share:
        return [wrote]
    if share < settings.blind_share or len(copied) < _FEWEST_BLIND_LINES:
        return []
    if sum(goes_beyond(line, exposure.prompt.lower()) for line in copied) >= settings.recalled_lines:
        return [wrote]
    unread = [path for path in sorted(reference.existing) if exposure.edited_unread(path)]
    blind = unread and len(unread) >= settings.blind_share * len(reference.existing)
    return [f"{wrote}, without reading {', '.join(unread)}"] if blind else []
