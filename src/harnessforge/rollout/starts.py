"""Carries the Dev's code into the next milestone, as far as that milestone stays provably solvable.

P is upstream's last end, S and E are the next start and end, and W is the tree that the last milestone left.
start = merge(P, W, S) and witness = merge(S, start, E). A clean merge proves nothing, so the tests must agree. Where
they do not, or a merge conflicts, upstream's version takes the place of the Dev's, in ever larger pieces.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harnessforge.disclosure import names_in
from harnessforge.grading import Grader
from harnessforge.records.plan import Proof
from harnessforge.records.store import printable
from harnessforge.rollout.lines import added_lines
from harnessforge.rollout.versions import with_versions


class Work(NamedTuple):
    """An earlier milestone as the Dev built it, and as upstream would have from the same start."""

    own: str
    reference: str


class Start(NamedTuple):
    tree: str
    witness: str
    targets: list[str]
    """Empty if the milestone is already solved."""
    extra_guards: list[str] = []
    replaced_files: tuple[str, ...] = ()


class _Merged(NamedTuple):
    start: str
    witness: str
    conflicts: set[str]


def planned_start(grader: Grader, proof: Proof) -> Start:
    return Start(grader.store.tree_of(proof.start), grader.store.tree_of(proof.end), proof.targets)


class Carrier:
    def __init__(self, grader: Grader, proof: Proof, last_end: str, left: str, works: Sequence[Work]) -> None:
        self.grader, self.store, self.proof = grader, grader.store, proof
        self.planned = planned_start(grader, proof)
        self.last_end = last_end
        self.upstream = self._source(last_end)
        self.left = with_versions(self.store, self._source(left), self.upstream)
        self.works = [Work(self._source(work.own), self._source(work.reference)) for work in works]

    def start(self, earlier_targets: Sequence[str]) -> Start:
        """The start that keeps most of the Dev's code and is proved; at worst the planned one."""
        if self.left == self.upstream:
            return self.planned
        whole = self._merge(self.left)
        verdict = self.grader.grade(whole.start, whole.start, self.proof)
        if verdict.passed:
            return Start(whole.start, whole.start, [], replaced_files=self._replaced(whole.start))
        carried = self._passing_at_end(earlier_targets)
        tried = {self.planned.tree}
        for merged in self._candidates(
            whole, " ".join(verdict.messages[t] for t in verdict.guards if t in verdict.messages)
        ):
            if merged.start not in tried and not merged.conflicts:
                tried.add(merged.start)
                if proved := self._prove(merged, carried):
                    return proved
        return self.planned._replace(replaced_files=self._replaced(self.planned.tree))

    def _source(self, tree: str) -> str:
        """The tree's source with the next start's tests and configuration, so that merges touch source alone."""
        return self.grader.ecosystem.combine(self.store, tree, self.planned.tree)

    def _paths(self, old: str, new: str) -> set[str]:
        return {change.path for change in self.store.changes(old, new)}

    def _merge(self, left: str) -> _Merged:
        start = self.store.merge(self.upstream, left, self.planned.tree)
        witness = self.store.merge(self.planned.tree, start.tree, self.planned.witness)
        return _Merged(start.tree, witness.tree, {*start.conflicts, *witness.conflicts})

    def _without_files(self, left: str, paths: set[str]) -> str:
        return self.store.take(left, self.upstream, paths.__contains__)

    def _without_works(self, works: Sequence[Work]) -> str:
        """W with upstream's solution of these milestones. The Dev's other lines in the same files stay."""
        left = self.left
        for work in reversed([work for work in self.works if work in works]):
            own_files = self._paths(self.upstream, left)
            swap = self.store.merge(work.own, left, work.reference)
            left = self._without_files(swap.tree, {*swap.conflicts, *(self._paths(left, swap.tree) - own_files)})
        return left

    def _faults(self, left: str, needed: set[str]) -> set[str]:
        """Files that conflict, or that lack a definition which upstream's later code relies on."""
        merged, ecosystem = self._merge(left), self.grader.ecosystem

        def defined(tree: str, path: str) -> set[str]:
            return {symbol.name.rpartition(".")[2] for symbol in ecosystem.symbols(path, self.store.text(tree, path))}

        paths = [path for path in self._paths(self.planned.tree, merged.start) if ecosystem.is_code(path)]
        present = {name for path in paths for name in defined(merged.start, path)}
        return merged.conflicts | {path for path in paths if (defined(self.planned.tree, path) - present) & needed}

    def _candidates(self, whole: _Merged, failures: str) -> Iterator[_Merged]:
        later_code = added_lines(self.grader, self.last_end, self.planned.witness)
        needed = names_in(" ".join([failures, *(line for _, line in later_code)]))
        if faults := self._faults(self.left, needed):
            blamed = [work for work in self.works if self._paths(work.own, work.reference) & faults]
            for work in list(blamed):
                rest = [other for other in blamed if other is not work]
                if not self._faults(self._without_works(rest), needed):
                    blamed = rest
            lefts = [self._without_files(self.left, faults), self._without_works(blamed)]
            yield from sorted(map(self._merge, lefts), key=self._lines_kept, reverse=True)
        else:
            blamed = []
            yield whole
        # The tests disagree, and nothing says whose code is at fault: suspect first what upstream worked on since.
        moved = self._paths(self.upstream, self._source(self.planned.witness))
        suspects = [work for work in reversed(self.works) if work not in blamed]
        suspects.sort(key=lambda work: not self._paths(work.own, work.reference) & moved)
        for count in range(len(suspects)):
            yield self._merge(self._without_works([*blamed, suspects[count]]))
        for count in range(2, len(suspects) + 1):
            yield self._merge(self._without_works([*blamed, *suspects[:count]]))

    def _lines_kept(self, merged: _Merged) -> int:
        return added_lines(self.grader, self.planned.tree, merged.start).total()

    def _replaced(self, start: str) -> tuple[str, ...]:
        lost = added_lines(self.grader, self.upstream, self.left) - added_lines(self.grader, self.planned.tree, start)
        return tuple(sorted({printable(path) for path, _ in lost}))

    def _passing_at_end(self, tests: Sequence[str]) -> list[str]:
        """Those of the earlier milestones' targets that this proof does not cover, and upstream's end still passes."""
        proof, ecosystem = self.proof, self.grader.ecosystem
        known = {*proof.targets, *proof.guards, *proof.ungraded}
        others = [
            t
            for t in dict.fromkeys(tests)
            if t not in known and self.store.entry(proof.end, ecosystem.locate_test(t)[0])
        ]
        if not others:
            return []
        at_end = self.grader.grade(proof.end, proof.end, proof, proof.targets, others)
        return [test for test in others if at_end.guards[test] == "passed"]

    def _prove(self, merged: _Merged, carried: list[str]) -> Start | None:
        proof, guards = self.proof, [*self.proof.guards, *carried]
        at_start = self.grader.grade(merged.start, merged.start, proof, proof.targets, guards)
        if any(at_start.guards[test] != "passed" for test in proof.guards):
            return None
        if not self.grader.grade(merged.witness, merged.start, proof, proof.targets, guards).passed:
            return None
        return Start(
            merged.start,
            merged.witness,
            [test for test in proof.targets if at_start.targets[test] != "passed"],
            [test for test in carried if at_start.guards[test] == "passed"],
            self._replaced(merged.start),
        )
