"""Grades snapshots against the hidden tests, which the Dev could not run: the true progress curve.

Scores are remembered in the forge, and an episode gets grading time once. So a second `distill` gives the same bytes,
and needs no sandbox.
"""

import logging
import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harnessforge.distill.facts import Facts, Retry, State
from harnessforge.distill.work import Chain, Work
from harnessforge.errors import ForgeError, LimitError, RefusedError
from harnessforge.grading import Grader
from harnessforge.jobs import side_by_side
from harnessforge.records.cards import Point
from harnessforge.records.files import digest, read_json, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.measures import Score, Scores, graded_tests, scores_path
from harnessforge.records.trajectory import Trajectory
from harnessforge.sandbox.protocol import Snapshot

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    urgency: int
    facts: Facts
    work: Work
    state: State
    command: str = ""
    """To run on the state first."""


def _key(facts: Facts, state: State, command: str = "") -> str:
    return f"{facts.tests}:{digest(state.tree, state.scratch, command) if command else state.tree}"


class Progress:
    def __init__(self, forge: Forge) -> None:
        self._forge = forge
        self._books: dict[Work, Scores] = {}
        self._graders: dict[Chain, Grader] = {}
        self._writing = threading.Lock()
        self._failed: set[Work] = set()

    def _book(self, work: Work) -> Scores:
        if work not in self._books:
            path = scores_path(self._forge, work.chain.name, work.milestone.id)
            kept = read_json(path, Scores) if path.exists() else None
            self._books[work] = kept if kept and kept.tests == work.tests else Scores(tests=work.tests)
        return self._books[work]

    def score(self, facts: Facts, work: Work, state: State) -> Score | None:
        """None if it has not been graded. The start and the last edit are known without it."""
        if state.tree == facts.start_tree:
            return Score(())
        if facts.final and facts.edits and state.turn >= facts.edits[-1].turn:
            return facts.final
        return self._book(work).scores.get(_key(facts, state))

    def score_after(self, facts: Facts, work: Work, turn: int) -> Score | None:
        return self.score(facts, work, _source_after(facts, turn))

    def score_of_retry(self, facts: Facts, work: Work, retry: Retry) -> Score | None:
        """Of the second edit, made where the first one was."""
        return self._book(work).scores.get(_key(facts, retry.before, retry.command))

    def curve(self, facts: Facts, work: Work) -> list[Point]:
        scores = ((state.turn, self.score(facts, work, state)) for state in facts.edits)
        return [Point(turn, len(score.passing), score.broken) for turn, score in scores if score]

    def grade(self, episodes: Iterable[tuple[Facts, Work]], *, again: bool) -> None:
        """Spends the time budget on episodes that have had none; with `again`, on whatever is left of any."""
        settings = self._forge.settings
        if not settings.distill.grading_seconds:
            return
        new = [(facts, work) for facts, work in episodes if again or _visit(facts) not in self._book(work).visited]
        jobs = sorted((job for facts, work in new for job in self._jobs(facts, work)), key=lambda job: job.urgency)
        if jobs:
            log.info("Grading up to %d snapshots, for at most %g s", len(jobs), settings.distill.grading_seconds)
            deadline, workers = time.monotonic() + settings.distill.grading_seconds, settings.grading.jobs
            side_by_side(
                lambda job: self._do(job) if time.monotonic() < deadline else None, jobs, workers or os.cpu_count() or 1
            )
        waiting = {(job.facts.id, job.work): job.facts for job in jobs if job.work not in self._failed}
        for (_, work), facts in waiting.items():
            self._book(work).visited = sorted({*self._book(work).visited, _visit(facts)})
        for work in {work for _, work in waiting}:
            self._save(work)

    def _jobs(self, facts: Facts, work: Work) -> Iterator[_Job]:
        """Stuck points and retries come first, as tasks and pairs hang on them. Then each curve, coarse to fine."""
        stuck = [_source_after(facts, state.turn) for state in facts.stuck_states]
        wanted = [(0, state) for state in (*stuck, *(retry.failed for retry in facts.retries))]
        for urgency, state in (*wanted, *_halving(facts.edits, 1)):
            if self.score(facts, work, state) is None:
                yield _Job(urgency, facts, work, state)
        for retry in facts.retries:
            if self.score_of_retry(facts, work, retry) is None:
                yield _Job(0, facts, work, retry.before, retry.command)

    def _do(self, job: _Job) -> None:
        key, work = _key(job.facts, job.state, job.command), job.work
        if work in self._failed or key in self._book(work).scores:
            return
        info = Trajectory(self._forge.trajectories_dir / job.facts.id).info
        targets, guards = graded_tests(info, work.proof)
        try:
            grader = self._grader(work.chain)
            tree = self._replay(grader, job) if job.command else job.state.tree
            score = Score.of(grader.grade(tree, info.start_tree, work.proof, targets, guards))
        except LimitError:
            score = Score(())
        except RefusedError:
            raise
        except ForgeError as error:
            self._failed.add(work)
            log.warning("The snapshots of %s cannot be graded here: %s", work.name, error)
            return
        with self._writing:
            self._book(work).scores[key] = score
            self._save(work)

    def _grader(self, chain: Chain) -> Grader:
        with self._writing:
            if chain not in self._graders:
                self._graders[chain] = Grader.for_chain(self._forge, chain.name, chain.plan.language)
            return self._graders[chain]

    def _replay(self, grader: Grader, job: _Job) -> str:
        runtime, snapshot = (
            grader.ecosystem.runtime(job.work.proof.environment),
            Snapshot(job.state.tree, job.state.scratch),
        )
        with grader.sandboxes.open(
            grader.store, runtime, snapshot, artifacts=grader.ecosystem.artifacts, git_base=job.facts.start_tree
        ) as sandbox:
            sandbox.run(job.command, self._forge.settings.run.command_timeout)
            return sandbox.snapshot(full=True).tree

    def _save(self, work: Work) -> None:
        book = self._book(work)
        book.scores = dict(sorted(book.scores.items()))
        write_json(scores_path(self._forge, work.chain.name, work.milestone.id), book)


def _visit(facts: Facts) -> str:
    return f"{facts.id}@{facts.final_tree[:12]}"


def _source_after(facts: Facts, turn: int) -> State:
    return next((state for state in reversed(facts.edits) if state.turn <= turn), State(0, facts.start_tree))


def _halving(states: Sequence[State], depth: int) -> Iterator[tuple[int, State]]:
    if states:
        middle = len(states) // 2
        yield depth, states[middle]
        yield from _halving(states[:middle], depth + 1)
        yield from _halving(states[middle + 1 :], depth + 1)
