"""Finds the failures that name no error: a script prints a wrong value and exits 0. Only later turns can tell."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from harnessforge.records.steps import Step
from harnessforge.signals.actions import PRINTS, names, paths_written
from harnessforge.signals.failures import MAX_LINE, MAX_LINES, SAYS_PASSED, Run, run_of, without_noise

_SHOWINGS = 3
_STILL_WRONG = re.compile(
    r"\bstill (?:no|not|only|fail\w*|broken|wrong|missing|the same|(?:do|does|is)n't)\b"
    r"|(?:error|issue|problem|bug) persists",
    re.IGNORECASE,
)


def runs_of(steps: Sequence[Step]) -> list[Run | None]:
    """`run_of` each step. A run that seemed to pass has failed if it showed what later turns prove to be wrong."""
    runs = [run_of(step) for step in steps]
    quiet: defaultdict[str, dict[int, Run]] = defaultdict(dict)
    for index, run in enumerate(runs):
        if run and not run.failure and run.passed is None and steps[index].observation.strip():
            quiet[run.subject][index] = run
    for own in quiet.values():
        found = list(_complaints(steps, list(own)))
        if len(own) >= _SHOWINGS and not any(run.inline for run in own.values()):
            reruns = _Reruns(steps, list(own))
            found = [*reruns.traced(), *reruns.cured(), *found]
        for index, symptom in found:
            runs[index] = own[index]._replace(failure=frozenset([symptom]), error=symptom.strip().rpartition("\n")[2])
    return runs


def _complaints(steps: Sequence[Step], indexes: list[int]) -> Iterator[tuple[int, str]]:
    """The runs with an output to which the Dev answers, at some time, that it is still wrong."""
    outputs = {i: without_noise(steps[i].observation[-MAX_LINE:]) for i in indexes if not _ends_well(steps[i])}
    answers = ((index, steps[index + 1].reply) for index in outputs if index + 1 < len(steps))
    wrong = {outputs[index] for index, reply in answers if reply and _STILL_WRONG.search(reply.text[:160])}
    return ((index, output) for index, output in outputs.items() if output in wrong)


def _ends_well(step: Step) -> bool:
    return bool(SAYS_PASSED.search(step.observation[-80:]))


class _Reruns:
    """The runs of one script that seemed to pass, and what was edited between them."""

    def __init__(self, steps: Sequence[Step], indexes: list[int]) -> None:
        self._steps = steps
        self._written = [{*step.files_touched, *paths_written(step.action.content)} for step in steps]
        self._is_own = self._rewrites(range(indexes[0] + 1), indexes[0])
        self._shown = {index: self._lines(steps[index].observation) for index in indexes}
        self._gaps = [(last, after, range(last + 1, after + 1)) for last, after in pairwise(indexes)]

    def cured(self) -> Iterator[tuple[int, str]]:
        """The runs with a line that an edit, and not one of the script itself, later took away for good."""
        for last, after, between in self._gaps:
            if any(self._written[index] for index in between) and not self._rewrites(between, after):
                later = {line for index, lines in self._shown.items() if index > last for line in lines}
                yield from self._most_shown([line for line in self._shown[last] if line not in later])

    def traced(self) -> Iterator[tuple[int, str]]:
        """The runs with an output that stayed as it was while the Dev put one debugging print after another in."""
        for (first, second, one), (_, third, two) in pairwise(self._gaps):
            if self._is_own and self._adds_prints(one, second) and self._adds_prints(two, third):
                lines = self._shown[first]
                if lines.keys() <= self._shown[second].keys() & self._shown[third].keys():
                    yield from self._most_shown(list(lines)[-1:])

    def _most_shown(self, lines: list[str]) -> Iterator[tuple[int, str]]:
        doubtful = [index for index in self._shown if not _ends_well(self._steps[index])]
        showings = ([(index, line) for index in doubtful if line in self._shown[index]] for line in lines)
        if len(most := max(showings, key=len, default=[])) >= _SHOWINGS:
            yield from most

    def _rewrites(self, span: range, run: int) -> bool:
        return any(names(self._steps[run].action.content, path) for index in span for path in self._written[index])

    def _adds_prints(self, span: range, run: int) -> bool:
        edits = (self._steps[index].action.content for index in span if self._written[index])
        return not self._rewrites(span, run) and any(re.search(PRINTS, command) for command in edits)

    def _lines(self, output: str) -> dict[str, None]:
        """Those that may be a symptom. A tool's account of its progress is none, nor is a debugging print."""
        lines = (line.strip()[:MAX_LINE] for line in output.splitlines() if "debug" not in line.lower())
        kept = [line for line in lines if line and (self._is_own or "warning:" in line.lower())]
        return dict.fromkeys(map(without_noise, kept[-MAX_LINES:]))
