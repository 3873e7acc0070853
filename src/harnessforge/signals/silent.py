"""Finds the failures that name no error: the Dev's script prints a wrong value and exits 0. Only later turns tell."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from harnessforge.records.steps import Step
from harnessforge.settings.distill import SignalSettings
from harnessforge.signals.actions import holds_editing_code, names
from harnessforge.signals.attempts import Changes, Edits, is_pleased, opening, sees_the_fault, stance_of
from harnessforge.signals.failures import Run, run_of, without_noise
from harnessforge.signals.outputs import MAX_LINE, MAX_LINES, SAYS_PASSED, is_debug
from harnessforge.signals.scripts import with_copies_known

_COMPLAINT = re.compile(
    r"\bstill\b(?! (?:work|pass|correct|succe|fixed|valid|fine|need|want))|\bpersists"
    r"|\b(?:same|identical) (?:result|output)|(?:n't|\bnot) (?:work|fix|help|chang|solv|resolv)|\bno (?:change|effect)"
)
_OF_ELSE = re.compile(
    r"debug|\b(?:my|the|no|not|any|added) `?print(?:s|ed|ing)?\b|n't print|\blog(?:s|ged|ging)?\b"
    r"|\bno\b.{0,20}output|\b(?:i should|i'll|i will|let's|let me)\b.*\bstill"
)
_WARNING = re.compile(r"^\S+:\d+: \w+Warning: .*\n(?:  .*\n)?", re.MULTILINE)
"""Many come from compiling a module, and so come and go with its cache."""
_CAUGHT = re.compile(r"(?i)caught expected|(?:failed|crashed|raised) as expected")
_AWAITED = re.compile(rf"{_CAUGHT.pattern}|(?<!not )reproduced")
_QUOTED = re.compile(r"`([^`\n]{6,})`")


class _Output(NamedTuple):
    place: int
    """Of its step."""
    run: Run
    lines: tuple[str, ...]
    after_fix: bool
    """Source was edited since the script last ran."""
    rewritten: bool
    """The script was."""


def runs_of(steps: Sequence[Step], settings: SignalSettings) -> list[Run | None]:
    """`run_of` each step. A run that seemed to pass has failed if later turns show that its output was wrong."""
    runs = with_copies_known(steps, [run_of(step) for step in steps])
    _mark_caught(steps, runs, range(len(runs)))
    # A script may print the bare message at first, and only later the traceback that shows it to be an error.
    unjudged = [n for n, run in enumerate(runs) if run and (run.failure or "expected" not in steps[n].observation)]
    _mark_caught(steps, runs, reversed(unjudged))
    if sum(map(_is_quiet, runs)) > 1:
        for outputs in _own_outputs(steps, runs):
            for same in _wrong(steps, outputs, settings.stuck_failures):
                last = min(same, key=lambda output: len(output.lines)).lines[-1]
                for output in same:
                    runs[output.place] = output.run._replace(failure=frozenset([last]), error=last)
    return runs


def _mark_caught(steps: Sequence[Step], runs: list[Run | None], places: Iterable[int]) -> None:
    """A script that catches the error that the Dev is after has failed, in whatever words it prints it."""
    last: Run | None = None
    for place in places:
        run = runs[place]
        if run and _is_quiet(run) and (shown := _caught(steps[place].observation, steps[place + 1 : place + 2], last)):
            runs[place] = run._replace(failure=frozenset(shown), error=shown[-1])
            last = runs[place]
        elif run and run.failure:
            last = run
        elif run and last and run.checks_as(last):
            last = None


def _caught(output: str, answer: Sequence[Step], last: Run | None) -> list[str]:
    """The lines that repeat the `last` failure's message, or that hold an error in which the Dev sees the fault."""
    if last and (echoes := list(filter(last.echoed_by, _lines(output)))):
        # An echo may have no heading. The error itself goes with it, so that the next echo is known too.
        return [] if "wanted" in map(stance_of, answer) else [*filter(last.echoed_by, last.failure), *echoes]
    awaited = "expected" in output and any(map(sees_the_fault, answer))
    return list(filter(_CAUGHT.search, _lines(output))) if awaited else []


def _is_quiet(run: Run | None) -> bool:
    return bool(run and not run.failure and run.passed is None)


def _own_outputs(steps: Sequence[Step], runs: Sequence[Run | None]) -> list[list[_Output]]:
    """What each of the Dev's scripts and its copies printed. A tool's account of its progress shows no symptom."""
    edits, found = Edits(), defaultdict[str, list[_Output]](list)
    since: dict[str, Changes] = {}
    for index, (step, run) in enumerate(zip(steps, runs, strict=True)):
        if changes := edits.of(step, run):
            for pending in since.values():
                pending.add(changes)
        command = step.action.content
        if run and (edits.runs_own_script(command) or (run.inline and not holds_editing_code(command))):
            pending, since[run.subject] = since.get(run.subject, Changes()), Changes()
            ran_through = run.passed is None and not (run.crashed or step.exit_code)
            welcome = any(map(is_pleased, steps[index + 1 : index + 2]))
            lines = _lines(step.observation) if ran_through and not welcome else ()
            fixed = edits.of_source(pending, command)
            rewritten = run.reworked or any(names(command, path) for path in pending.files)
            found[run.family or run.subject].append(_Output(index, run, lines, fixed, rewritten))
    return list(found.values())


def _lines(output: str) -> tuple[str, ...]:
    """Nothing if the script ends on a word of success. To catch the error that it was after is none."""
    output = _WARNING.sub("", output) if "Warning: " in output else output
    lines = [line.strip()[:MAX_LINE] for line in output.splitlines() if line.strip() and not is_debug(line)]
    passed = lines and SAYS_PASSED.search(lines[-1]) and not _AWAITED.search(lines[-1])
    return () if passed else tuple(map(without_noise, lines[-MAX_LINES:]))


def _wrong(steps: Sequence[Step], outputs: list[_Output], showings: int) -> Iterator[list[_Output]]:
    """Each stretch of one output that the Dev calls the fault or complains of, or that a fix then changes."""
    for same, following in _stretches(outputs):
        if len(same) < showings or not same[0].lines:
            continue
        if same[0].run.inline and not any(output.after_fix for output in same[1:]):
            # Snippets with no fix between them are experiments.
            continue
        cured = following and following.after_fix and not following.rewritten and not following.run.failure
        complaints = (
            _complains(opening(steps[now.place + 1]), same[0], grown=now.rewritten and now.lines != before.lines)
            for before, now in pairwise(same)
            if now.place + 1 < len(steps)
        )
        if cured or sees_the_fault(steps[same[0].place + 1]) or any(complaints):
            yield same


def _stretches(outputs: list[_Output]) -> list[tuple[list[_Output], _Output | None]]:
    """Runs in a row with one output, but for lines that prints have added, each with the run that ended them.

    A copy of the script can show the output too. If it shows another, it is trying another case.
    """
    ended: list[tuple[list[_Output], _Output | None]] = []
    going: dict[str, list[_Output]] = {}
    for output in outputs:
        same = next((one for one in going.values() if _holds(output.lines, one[0].lines)), None)
        if output.run.subject in going and going[output.run.subject] is not same:
            ended.append((going.pop(output.run.subject), output))
        if same:
            same.append(output)
        elif not output.run.failure:
            going[output.run.subject] = [output]
    return ended + [(same, None) for same in going.values()]


def _holds(lines: tuple[str, ...], earlier: tuple[str, ...]) -> bool:
    """Every earlier line is there, as often and in its order. A fix may only sort lines, or drop a double."""
    rest = iter(lines)
    return bool(earlier) and all(line in rest for line in earlier)


def _complains(answer: str, of: _Output, *, grown: bool) -> bool:
    """Missing its own debugging prints is no complaint of the result, nor is a plan to check something else.

    Once the script has `grown`, a complaint may be of its new lines, so it must quote an old one.
    """
    if grown and not any(quoted in line.lower() for quoted in _QUOTED.findall(answer) for line in of.lines):
        return False
    sentences = re.split(r"(?<=[.!?])\s", answer)[:2]
    return any(_COMPLAINT.search(sentence) and not _OF_ELSE.search(sentence) for sentence in sentences)
