"""Proves, by running tests, that a start and an end make a milestone.

Both sides run the end's tests in one environment, so the only difference between them is the source.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from harnessforge.disclosure import FileEdit, leaf
from harnessforge.ecosystems.protocol import TestRun
from harnessforge.grading.grader import HANGS, Grader
from harnessforge.records.plan import Proof
from harnessforge.settings.environment import EnvironmentSpec

FLAKY = "flaky"
FAILS_AT_END = "does not pass at the end"
FEW_TESTS = 500
_SHORTER_WAIT = 10
IMPORT_ERROR = re.compile(r"\w*(ImportError|ModuleNotFound)|.{0,20}Cannot find module")
NO_FAILING_TEST, ENVIRONMENT_BROKEN, START_BROKEN = "no failing test", "environment broken", "start broken"


class UnprovedError(Exception):
    """Why a piece of work is no milestone. `reason` is one of a few fixed phrases.

    It is `passing` if the network or the machine's load may be to blame, so that another try could end otherwise.
    """

    def __init__(self, reason: str, detail: str = "", *, passing: bool = False) -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason, self.detail, self.passing = reason, detail, passing


class Look(NamedTuple):
    """What a first run on each side shows."""

    targets: list[str]
    hanging: list[str]
    """Tests that used up their whole time at the start."""
    slow: list[str]
    """Tests that were cut short there, and may or may not hang."""
    written: int
    """How many tests are new or changed."""
    skipped: int
    """How many of those the environment does not run."""


class Trial:
    """The tests of `end`, on its own source and on that of `start`."""

    def __init__(self, grader: Grader, start: str, end: str, environment: EnvironmentSpec) -> None:
        self.grader, self.start, self.end, self.environment = grader, start, end, environment
        store, ecosystem = grader.store, grader.ecosystem
        self._changed = [change.path for change in store.changes(start, end)]
        self.affected = ecosystem.tests_affected(store, end, self._changed)
        self._edit = cache(partial(FileEdit.between, store, ecosystem, start, end))
        self._on_start = partial(grader.run, ecosystem.combine(store, start, end), upstream=True)
        self.at_start = partial(self._on_start, environment)
        self.at_end = partial(grader.run, end, environment, upstream=True)

    def first_look(self, enough: int = 1) -> Look:
        """Enough to tell which units are worth a proof. Raises `UnprovedError` if the affected files have no target.

        Most targets are seen once. Older tests are not run if those that the change wrote give `enough`.
        """
        if not self.affected:
            raise UnprovedError(NO_FAILING_TEST, "no test file is affected")
        with suppress(UnprovedError):
            if (look := self._look_at_written()) and len(look.targets) >= enough:
                return look
        start = _finished(self.at_start(self.affected))
        if not start.unloadable and set(start.outcomes.values()) == {"passed"}:
            raise UnprovedError(NO_FAILING_TEST, "its tests already pass at the start")
        end = self._working(self.at_end(self.affected))
        first = self._sort([start], [end])
        if not start.unloadable and self._unchanged(first.targets) == first.targets:
            # When only old tests failed, chance is the likelier cause.
            again = [self.at_start(self._files_of(first.targets), attempt=n, skip=_hanging(first)) for n in (1, 2)]
            first = self._sort([start, *again], [end])
        return Look(first.targets, _timeouts(start), [], *self._written_and_skipped(end))

    def _look_at_written(self) -> Look | None:
        """Runs only the new and changed tests. One that is cut short here still has its whole time in a proof."""
        edits = [self._edit(path) for path in self.affected if path in self._changed]
        if not self.grader.ecosystem.picks_tests(self.environment) or not (written := written_tests(edits)):
            return None
        end, hurried = self._working(self.at_end(written)), impatient(self.environment)
        start = _finished(self._on_start(hurried if end.seconds < hurried.test_timeout else self.environment, written))
        targets = self._sort([start], [end]).targets
        if self._unchanged(targets) == targets:
            return None
        return Look(targets, [], _timeouts(start), *self._written_and_skipped(end))

    def _written_and_skipped(self, end: TestRun) -> tuple[int, int]:
        locate, older = self.grader.ecosystem.locate_test, set(self._unchanged(list(end.outcomes)))
        written = {locate(test) for test in end.outcomes if test not in older}
        ran = {locate(test) for test, outcome in end.outcomes.items() if outcome != "skipped"}
        if self.grader.ecosystem.picks_tests(self.environment):
            # A module that skips itself names none of its tests.
            heard = {*self._files_of(end.outcomes), *end.unloadable}
            silent = [self._edit(path) for path in self.affected if path in self._changed and path not in heard]
            written |= {locate(test) for test in written_tests(silent) if "::test" in test}
        return len(written), len(written - ran)

    def prove(
        self, files: Sequence[str], repeats: int, hung: Collection[str] = (), slow: Collection[str] = ()
    ) -> Proof:
        """Sorts the tests of `files` into targets, guards and those left ungraded. Raises `UnprovedError`.

        Every file runs `repeats` times at the end. Of a large suite, only the files with a target do so at the start.
        `hung` and `slow` are what first looks at parts of this work have shown.
        """
        starts, ends = [self._first_at_start(files, hung, slow)], [self._working(self.at_end(files))]
        first = self._sort(starts, ends)
        skip = _hanging(first)
        # A file that another file keeps from loading would behave otherwise without it.
        whole = len(ends[0].outcomes) <= FEW_TESTS or not starts[0].unloadable.keys() <= set(self.affected)
        at_start = files if whole else self._files_of(first.targets)
        for attempt in range(1, repeats):
            starts.append(_finished(self.at_start(at_start, attempt=attempt, skip=skip)))
            ends.append(self._working(self.at_end(files, attempt=attempt, skip=skip)))
        proof = self._sort(starts, ends)
        if not proof.guards:
            self._refuse_a_dead_start(files)
        blocked = [test for test in proof.targets if self._failed_to_import(test, starts[0])]
        return replace(
            proof, import_targets=self._older(blocked), test_files=[f for f in files if f not in ends[0].unloadable]
        )

    def _first_at_start(self, files: Sequence[str], hung: Collection[str], slow: Collection[str]) -> TestRun:
        """A test that is known to hang is not waited for again, once a shorter wait shows that it still does.

        That goes for any of its cases, since later commits may have renamed them. Of a test that is only known to be
        slow, one case gets the whole time, and speaks for the others that the shorter wait cut off.
        """
        suspect_files = [path for path in self._files_of([*hung, *slow]) if path in files]
        locate, probe = self.grader.ecosystem.locate_test, self._on_start(impatient(self.environment), suspect_files)
        still = [test for test in _timeouts(probe) if locate(test) in map(locate, [*hung, *slow])]
        tried = {locate(test): test for test in still if locate(test) not in map(locate, hung)}
        run = _finished(self.at_start(files, skip=[test for test in still if test not in tried.values()]))
        if ended := {function for function, test in tried.items() if run.outcomes.get(test) != "timeout"}:
            still = [test for test in still if locate(test) not in ended]
            run = _finished(self.at_start(files, skip=still))
        return replace(run, outcomes=run.outcomes | dict.fromkeys(still, "timeout"))

    def _working(self, end: TestRun) -> TestRun:
        """`end`, unless it shows that the environment cannot run the tests that matter."""
        _finished(end)
        written = {path: len(self._edit(path).added) for path in self.affected} if end.unloadable else {}
        lost = [path for path in written if path in end.unloadable]
        if sum(written[path] for path in lost) * 2 > sum(written.values()) or "passed" not in end.outcomes.values():
            causes = [f"{path}: {end.unloadable[path]}" for path in lost] or list(end.messages.values())
            raise UnprovedError(ENVIRONMENT_BROKEN, causes[0] if causes else "no test passes at the end")
        return end

    def _sort(self, starts: Sequence[TestRun], ends: Sequence[TestRun]) -> Proof:
        """One proof from runs on both sides. The first on each side ran every file."""
        verdicts = {test: self._verdict(test, starts, ends) for end in ends for test in end.outcomes}
        # The other cases of a flaky test share its cause, and may only have been lucky.
        locate = self.grader.ecosystem.locate_test
        unsteady = {locate(test) for test, verdict in verdicts.items() if verdict == FLAKY}
        verdicts |= {test: FLAKY for test, verdict in verdicts.items() if locate(test) in unsteady and verdict != HANGS}
        ungraded = {test: why for test, why in sorted(verdicts.items()) if why not in ("target", "guard", "skipped")}
        ungraded |= {path: f"cannot be loaded at the end: {why}" for path, why in ends[0].unloadable.items()}
        proof = Proof(
            start=self.start,
            end=self.end,
            environment=self.environment,
            test_files=[],
            targets=sorted(test for test, verdict in verdicts.items() if verdict == "target"),
            guards=sorted(test for test, verdict in verdicts.items() if verdict == "guard"),
            ungraded=ungraded,
            intrusions=sorted({what for end in ends for what in end.intrusions}),
            seconds=round(ends[0].seconds, 1),
        )
        if not proof.targets:
            raise self._no_target(ungraded, [path for path in self.affected if path in ends[0].unloadable])
        return proof

    def _no_target(self, ungraded: Mapping[str, str], unloadable: Sequence[str]) -> UnprovedError:
        if unloadable:
            return UnprovedError(ENVIRONMENT_BROKEN, f"{unloadable[0]} {ungraded[unloadable[0]]}")
        locate = self.grader.ecosystem.locate_test
        unsteady = {f"{'::'.join(locate(test))} ({why})" for test, why in ungraded.items() if why in (FLAKY, HANGS)}
        if unsteady:
            return UnprovedError("flaky or hanging tests", ", ".join(sorted(unsteady)[:5]))
        return UnprovedError(NO_FAILING_TEST, "no test fails at the start and passes at the end")

    def _verdict(self, test: str, starts: Sequence[TestRun], ends: Sequence[TestRun]) -> str:
        after = {end.outcomes.get(test, "missing") for end in ends}
        first = starts[0].outcomes.get(test) or ("error" if self._file(test) in starts[0].unloadable else "missing")
        before = {first} | {start.outcomes[test] for start in starts if test in start.outcomes}
        if "timeout" in before | after:
            return HANGS
        if any("passed" in side and len(side) > 1 for side in (before, after)):
            return FLAKY
        if after != {"passed"}:
            why = ends[0].messages.get(test)
            return "skipped" if after == {"skipped"} else f"{FAILS_AT_END}: {why}" if why else FAILS_AT_END
        if first == "missing":
            # Its id is made from the source, so a solution of another shape would never produce it.
            return "is not collected at the start"
        return "guard" if before == {"passed"} else "target"

    def _failed_to_import(self, test: str, run: TestRun) -> bool:
        """Whether the test's module, or a helper that it loads as it runs, could not be imported."""
        return self._file(test) in run.unloadable or bool(IMPORT_ERROR.match(run.messages.get(test, "")))

    def _refuse_a_dead_start(self, files: Sequence[str]) -> None:
        """A start that passes none of its own tests gives the Dev nothing to work from, and every test is a target."""
        own = self._own_tests(files)
        if (own.outcomes or own.unloadable) and "passed" not in own.outcomes.values():
            raise UnprovedError(START_BROKEN, "it passes none of its own tests in the end's environment")

    def _own_tests(self, files: Sequence[str]) -> TestRun:
        """A run of the start's own version of these files."""
        store = self.grader.store
        start = self.grader.ecosystem.fit_start(store, self.start, self.end)
        return self.grader.run(start, self.environment, [path for path in files if store.entry(start, path)])

    def _older(self, tests: Sequence[str]) -> list[str]:
        """Those of the tests that the start has word for word, and passes."""
        own = self._own_tests(self._files_of(tests))
        return self._unchanged([test for test in tests if own.outcomes.get(test) == "passed"])

    def _unchanged(self, tests: Sequence[str]) -> list[str]:
        """Those of the tests whose definition the change does not touch."""
        edits = [self._edit(path) for path in self._files_of(tests) if path in self._changed]
        touched = {(edit.path, symbol.name) for edit in edits for symbol in edit.symbols if edit.touches(symbol)}
        return [test for test in tests if self.grader.ecosystem.locate_test(test) not in touched]

    def _file(self, test: str) -> str:
        return self.grader.ecosystem.locate_test(test)[0]

    def _files_of(self, tests: Collection[str]) -> list[str]:
        return sorted({self._file(test) for test in tests})


def _finished(run: TestRun) -> TestRun:
    """`run`, unless it was cut short: the tests that it never reached would look like failures."""
    if run.timed_out:
        raise UnprovedError("tests time out", "raise `timeout` under [grading] if they are only slow", passing=True)
    if run.broken:
        raise UnprovedError(ENVIRONMENT_BROKEN, f"the test runner left no report: {run.log}", passing=True)
    return run


def written_tests(edits: Iterable[FileEdit]) -> list[str]:
    """What these edits add or change, for an ecosystem that `picks_tests`. A test may be made by an assignment."""
    return [
        f"{edit.path}::{leaf(symbol.name)}"
        for edit in edits
        for symbol in edit.symbols
        if symbol.kind != "class" and edit.touches(symbol)
    ]


def impatient(environment: EnvironmentSpec) -> EnvironmentSpec:
    """For a run in which taking a slow test for a hanging one does no harm."""
    return replace(environment, test_timeout=environment.test_timeout / _SHORTER_WAIT)


def _timeouts(run: TestRun) -> list[str]:
    return [test for test, outcome in run.outcomes.items() if outcome == "timeout"]


def _hanging(proof: Proof) -> list[str]:
    return [test for test, why in proof.ungraded.items() if why == HANGS]


def without(proof: Proof, ungraded: Mapping[str, str]) -> Proof:
    """`proof` with these tests ungraded, each with its reason. Raises `UnprovedError` if no new target is left."""
    graded = {*proof.targets, *proof.guards}
    ungraded = {test: why for test, why in ungraded.items() if test in graded}
    targets, import_targets, guards = (
        [test for test in tests if test not in ungraded]
        for tests in (proof.targets, proof.import_targets, proof.guards)
    )
    if not targets:
        raise UnprovedError("no fair test", f"{proof.targets[0]} {ungraded[proof.targets[0]]}")
    if targets == import_targets:
        raise UnprovedError("no fair test", "only older tests fail, on an import, so an empty definition would pass")
    return replace(
        proof, targets=targets, import_targets=import_targets, guards=guards, ungraded=proof.ungraded | ungraded
    )
