"""Finds the failures that name no error: the Dev's script prints a wrong value and exits 0. Only later turns tell."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harnessforge.records.steps import Step
from harnessforge.signals.actions import names
from harnessforge.signals.attempts import Changes, Edits, opening
from harnessforge.signals.failures import MAX_LINE, MAX_LINES, SAYS_PASSED, Run, run_of, without_noise

_SHOWINGS = 3
_COMPLAINT = re.compile(
    r"\bstill\b(?! (?:work|pass|correct|succe|fixed|valid|fine|need|want))|\bpersists"
    r"|\b(?:same|identical) (?:result|output)|(?:n't|\bnot) (?:work|fix|help|chang|solv|resolv)|\bno (?:change|effect)"
)
_OF_PRINTS = re.compile(r"debug|print|\blog|\bno\b.{0,20}output")
_SATISFIED = re.compile(r"\W*(?:thought:)?\W*(?:great|perfect|excellent|good|it work)")


class _Output(NamedTuple):
    place: int
    """Of its step."""
    lines: tuple[str, ...]
    after_fix: bool
    """Source was edited since the script last ran."""
    rewritten: bool
    """The script was."""
    failed: bool


def runs_of(steps: Sequence[Step]) -> list[Run | None]:
    """`run_of` each step. A run that seemed to pass has failed if later turns show that its output was wrong."""
    runs = [run_of(step) for step in steps]
    if sum(map(_is_quiet, runs)) >= _SHOWINGS:
        for outputs in _own_outputs(steps, runs):
            for same in _wrong(steps, outputs):
                last = min(same, key=lambda output: len(output.lines)).lines[-1]
                for index, *_ in same:
                    if run := runs[index]:
                        runs[index] = run._replace(failure=frozenset([last]), error=last)
    return runs


def _is_quiet(run: Run | None) -> bool:
    return bool(run and not run.failure and run.passed is None)


def _own_outputs(steps: Sequence[Step], runs: Sequence[Run | None]) -> list[list[_Output]]:
    """What each of the Dev's own scripts printed, run by run. A tool's account of its progress shows no symptom."""
    edits, found = Edits(), defaultdict[str, list[_Output]](list)
    since: dict[str, Changes] = {}
    for index, (step, run) in enumerate(zip(steps, runs, strict=True)):
        if changes := edits.of(step, run):
            for pending in since.values():
                pending.add(changes)
        if run and edits.runs_own_script(command := step.action.content):
            pending, since[run.subject] = since.get(run.subject, Changes()), Changes()
            lines = _lines(step.observation) if _is_quiet(run) else ()
            fixed, rewritten = edits.of_source(pending, command), any(names(command, path) for path in pending.files)
            found[run.subject].append(_Output(index, lines, fixed, rewritten, bool(run.failure)))
    return [outputs for outputs in found.values() if len(outputs) >= _SHOWINGS]


def _lines(output: str) -> tuple[str, ...]:
    """Nothing if the script ends on a word of success."""
    lines = [line.strip()[:MAX_LINE] for line in output.splitlines() if line.strip() and "debug" not in line.lower()]
    return () if lines and SAYS_PASSED.search(lines[-1]) else tuple(map(without_noise, lines[-MAX_LINES:]))


def _wrong(steps: Sequence[Step], outputs: list[_Output]) -> Iterator[list[_Output]]:
    """Each stretch of one output that the Dev complains of, or that outlives its fixes until one more changes it."""
    stretches = _stretches(outputs)
    for same, following in zip(stretches, [*stretches[1:], None], strict=True):
        if len(same) < _SHOWINGS or not same[0].lines:
            continue
        answers = [opening(steps[output.place + 1]) for output in same if output.place + 1 < len(steps)]
        if any(map(_SATISFIED.match, answers[1:])) and not _complains(answers[-1]):
            continue
        fixes = sum(output.after_fix for output in same[1:])
        cured = following and following[0].after_fix and not following[0].rewritten and not following[0].failed
        if any(map(_complains, answers[1:])) or (cured and fixes >= _SHOWINGS - 1):
            yield same


def _stretches(outputs: list[_Output]) -> list[list[_Output]]:
    """Runs in a row with one output, but for lines that prints in the source have added."""
    found: list[list[_Output]] = []
    for output in outputs:
        before = found[-1] if found and found[-1][0].lines else None
        if before and (output.lines == before[-1].lines if output.rewritten else {*before[0].lines} <= {*output.lines}):
            found[-1].append(output)
        else:
            found.append([output])
    return found


def _complains(answer: str) -> bool:
    """Missing its own debugging prints is no complaint of the result."""
    sentences = re.split(r"(?<=[.!?])\s", answer)[:2]
    return any(_COMPLAINT.search(sentence) and not _OF_PRINTS.search(sentence) for sentence in sentences)
