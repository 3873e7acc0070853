"""Runs hidden tests in fresh sandboxes, and turns their results into a verdict."""

import os
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from harnessforge.ecosystems import ecosystem_for
from harnessforge.ecosystems.protocol import Ecosystem, TestRun
from harnessforge.errors import BuildError
from harnessforge.records.files import digest, write_bytes
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Proof
from harnessforge.records.store import Store
from harnessforge.records.verdict import Outcome, Verdict
from harnessforge.sandbox import Sandboxes
from harnessforge.sandbox.protocol import Snapshot
from harnessforge.settings.base import cache_dir
from harnessforge.settings.environment import EnvironmentSpec
from harnessforge.settings.grading import GradingSettings

HANGS = "hangs"
"""The reason that a proof gives for leaving a hanging test ungraded."""
_RERUNS = (1, 2)


class Grader:
    """Safe to use from many threads. However many graders a process has, they share one bound on runs at once."""

    def __init__(self, store: Store, ecosystem: Ecosystem, sandboxes: Sandboxes, settings: GradingSettings) -> None:
        self.store, self.ecosystem, self.sandboxes, self.settings = store, ecosystem, sandboxes, settings
        self._slots = _slots(runs_at_once(settings))
        self._running: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()

    @classmethod
    def for_chain(cls, forge: Forge, name: str, language: str) -> "Grader":
        forge.trust.require("sandbox.kind")
        store, settings = Store(forge.store_path(name)), forge.settings
        return cls(store, ecosystem_for(language), Sandboxes(settings.sandbox), settings.grading)

    def run(
        self,
        tree: str,
        environment: EnvironmentSpec,
        files: Sequence[str],
        *,
        attempt: int = 0,
        timeout: float | None = None,
        skip: Sequence[str] = (),
        fresh: bool = False,
        upstream: bool = False,
    ) -> TestRun:
        """Runs test files of `tree`, or recalls the same run. Another `attempt` is an independent repeat.

        A run that timed out as a whole, or broke, is never recalled. With `fresh`, nor is one in which a test hung.
        A tree that is `upstream`'s own, with no code of a Dev's, may leave what it compiled for later runs.
        """
        if not files:
            return TestRun()
        tree, files, skip = self.store.tree_of(tree), sorted(set(files)), sorted(skip)
        # The pins say all that the date decided, so commits of different dates share their runs.
        pinned = replace(environment, as_of=environment.as_of if environment.setup else None, dockerfile=None)
        key = digest(tree, pinned, files, skip, attempt, self.ecosystem.revision, self.sandboxes.kind)
        path = cache_dir() / "runs" / key[:2] / f"{key}.json"
        with self._running.setdefault(path, threading.Lock()):
            run = _recall(path)
            if run is None or (fresh and "timeout" in run.outcomes.values()):
                run = self._run(tree, environment, files, timeout or self.settings.timeout, skip, upstream)
                if not (run.timed_out or run.broken):
                    write_bytes(path, msgspec.json.encode(run))
        return run

    def _run(
        self, tree: str, environment: EnvironmentSpec, files: list[str], timeout: float, skip: list[str], upstream: bool
    ) -> TestRun:
        runtime, artifacts = self.ecosystem.runtime(environment), self.ecosystem.artifacts
        with (
            self._slots,
            self.sandboxes.open(self.store, runtime, Snapshot(tree), artifacts=artifacts, upstream=upstream) as sandbox,
        ):
            return self.ecosystem.run_tests(sandbox, environment, files, timeout, skip)

    def grade(
        self,
        tree: str,
        start: str,
        proof: Proof,
        targets: Sequence[str] | None = None,
        guards: Sequence[str] | None = None,
    ) -> Verdict:
        """The verdict on `tree`'s source under the tests of `proof.end`. `start` is what its author began with.

        Raises `BuildError` if tests fail that also fail for upstream's own solution, which is not the author's fault.
        """
        targets = proof.targets if targets is None else targets
        guards = proof.guards if guards is None else guards
        graded = [*targets, *guards]
        files = {*proof.test_files, *self._files_of(graded)}
        combined = self.ecosystem.combine(self.store, tree, proof.end)
        run = self._hidden_tests(combined, proof, files)
        results = {test: self._result(run, test) for test in graded}
        failing = [test for test in graded if results[test][0] != "passed"]
        if failing and not set(failing) & set(targets):
            results |= dict.fromkeys(self._flukes(combined, proof, failing, run), ("passed", ""))
            failing = [test for test in failing if results[test][0] != "passed"]
        tampering = self.ecosystem.tampering(self.store, start, tree, proof.end)
        if failing or run.intrusions:
            upstream = self._check_environment(proof, files, failing)
            tampering += [f"The code {what}" for what in run.intrusions if what not in upstream.intrusions]
        return Verdict(
            passed=not failing and not tampering,
            targets={test: results[test][0] for test in targets},
            guards={test: results[test][0] for test in guards},
            messages={test: results[test][1] for test in failing},
            tampering=tampering,
        )

    def _hidden_tests(self, tree: str, proof: Proof, files: Iterable[str], attempt: int = 0) -> TestRun:
        skip, upstream = hanging_tests(proof), self.store.tree_of(tree) == self.store.tree_of(proof.end)
        return self.run(tree, proof.environment, list(files), attempt=attempt, skip=skip, fresh=True, upstream=upstream)

    def _files_of(self, tests: Iterable[str]) -> set[str]:
        return {self.ecosystem.locate_test(test)[0] for test in tests}

    def _result(self, run: TestRun, test: str) -> tuple[Outcome, str]:
        if test in run.outcomes:
            return run.outcomes[test], run.messages.get(test, "")
        if reason := run.unloadable.get(self.ecosystem.locate_test(test)[0]):
            return "error", reason
        return ("timeout", "the tests ran out of time") if run.timed_out else ("missing", "the test was not run")

    def _flukes(self, tree: str, proof: Proof, guards: list[str], run: TestRun) -> list[str]:
        """The guards that failed once and then pass twice. A few repeats in a proof cannot catch every rare flake."""
        flukes = [test for test in guards if run.outcomes.get(test) in ("failed", "error", "timeout")]
        for attempt in _RERUNS:
            # With the same files, since a test may rightly fail only after another has run.
            again = self._hidden_tests(
                tree, proof, {*proof.test_files, *self._files_of(guards)} if flukes else (), attempt
            )
            flukes = [test for test in flukes if again.outcomes.get(test) == "passed"]
        return flukes

    def _check_environment(self, proof: Proof, files: set[str], failing: list[str]) -> TestRun:
        """A run of upstream's own solution. It must pass the proved tests that another tree failed."""
        doubted = set(failing) & {*proof.targets, *proof.guards}
        for attempt in (0, *_RERUNS):
            run = self._hidden_tests(proof.end, proof, files, attempt)
            doubted = {test for test in doubted if run.outcomes.get(test) != "passed"}
            if not doubted:
                return run
        raise BuildError(
            f"{min(doubted)} does not pass here even with upstream's solution ({self._result(run, min(doubted))[1]}), "
            "so no verdict can be given. This machine or its environment differs from the proof's: run `check` again."
        )


def hanging_tests(proof: Proof) -> list[str]:
    """The tests that the proof saw hang. Grading leaves them out, since each would cost a timeout."""
    return [test for test, reason in proof.ungraded.items() if reason == HANGS]


def _recall(path: Path) -> TestRun | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=TestRun)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def runs_at_once(settings: GradingSettings) -> int:
    """By default, one for each core that this process may use."""
    return settings.jobs or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1


@cache
def _slots(jobs: int) -> threading.Semaphore:
    return threading.Semaphore(jobs)
