"""Chooses the test files that a milestone is proved with: the whole suite if it is quick, else the related part."""

import math
import re
from collections import Counter

from harnessforge.disclosure import file_edits, leaf, names_in
from harnessforge.grading.proof import Trial
from harnessforge.planning.lines import read_blob
from harnessforge.settings.plan import PlanSettings

RELATED_FILES = 12
RELATED_LINES = 4000


def files_to_run(trial: Trial, settings: PlanSettings) -> list[str]:
    store, ecosystem = trial.grader.store, trial.grader.ecosystem
    entries = store.files(trial.end)
    texts = {
        path: read_blob(store, entries.get(path)).decode(errors="replace")
        for path in ecosystem.tested(trial.environment, ecosystem.test_files(store, trial.end))
    }
    suite = sorted({*texts, *trial.affected})
    small = sum(text.count("\n") for text in texts.values()) <= settings.guard_lines
    if small and not trial.at_end(suite, timeout=settings.guard_seconds).timed_out:
        return suite
    return sorted({*trial.affected, *_related(trial, texts)})


def _related(trial: Trial, texts: dict[str, str]) -> list[str]:
    """The files that are named after the changed source or use its changed definitions. Rare names count most."""
    edits = file_edits(trial.grader.store, trial.grader.ecosystem, trial.start, trial.end)
    touched = {
        leaf(symbol.name)
        for edit in edits
        for symbol in edit.symbols
        if symbol.kind != "import" and edit.touches(symbol)
    }
    folders = {word for edit in edits for word in _path_words(edit.path)}
    evidence = {
        path: (names_in(text) & touched) | {f"/{word}" for word in _path_words(path) & folders}
        for path, text in texts.items()
        if path not in trial.affected
    }
    spread = Counter(clue for clues in evidence.values() for clue in clues)
    lengths = {path: texts[path].count("\n") for path in evidence}
    # A long file meets more names by chance, and costs more to run.
    scores = {
        path: sum(math.log(len(texts) / spread[clue]) for clue in sorted(clues)) / math.log(lengths[path] + 100)
        for path, clues in evidence.items()
        if clues
    }
    chosen: list[str] = []
    room = RELATED_LINES
    for path in sorted(scores, key=lambda path: (-scores[path], path))[: RELATED_FILES * 2]:
        if len(chosen) < RELATED_FILES and lengths[path] <= room:
            chosen.append(path)
            room -= lengths[path]
    return chosen


def _path_words(path: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", path.rpartition(".")[0].lower()))
