"""Turns one bundle into a milestone: proves its cut, then has its task written."""

from typing import NamedTuple

from msgspec.structs import replace

from harnessforge.grading import Grader
from harnessforge.grading.proof import UnprovedError, without
from harnessforge.planning.candidates import open_trial
from harnessforge.planning.cutting import Bundle, Cut, asked_for
from harnessforge.planning.guards import files_to_run
from harnessforge.planning.leaks import refuse_leaked_names, without_early_tests
from harnessforge.planning.rejections import TOO_LARGE, TOO_SMALL
from harnessforge.planning.sizes import measure
from harnessforge.planning.writing import Draft, Writer, Written
from harnessforge.records.files import digest
from harnessforge.records.plan import Milestone, Proof
from harnessforge.records.store import Store
from harnessforge.settings import Settings


class Proved(NamedTuple):
    """A milestone with the files that stand beside it in the forge directory."""

    milestone: Milestone
    proof: Proof
    hint_files: dict[str, str]


def prove_bundle(grader: Grader, bundle: Bundle, cut: Cut, settings: Settings, repeats: int) -> Proof:
    """Raises `UnprovedError`."""
    newest = bundle[-1]
    lines, least = measure(grader.store, grader.ecosystem, cut.start, cut.end).lines, settings.plan.min_lines or 1
    if len(bundle) > 1 and not least <= lines <= settings.plan.max_lines:
        raise UnprovedError(TOO_SMALL if lines < least else TOO_LARGE, f"{lines} source lines")
    refuse_leaked_names(grader.store, grader.ecosystem, cut, {name for unit in bundle for name in unit.introduced})
    with open_trial(grader, cut.start, cut.end, newest.date, settings.environment) as trial:
        hung = {test for unit in bundle for test in unit.hanging}
        slow = {test for unit in bundle for test in unit.slow}
        proof = trial.prove(files_to_run(trial, settings.plan), repeats, hung, slow)
    start = as_commit(grader.store, without_early_tests(grader, cut, proof), newest.before, newest.time)
    return replace(
        proof, start=start, end=as_commit(grader.store, cut.end, newest.after, newest.time), date=newest.date
    )


def as_commit(store: Store, tree: str, upstream: str, time: int) -> str:
    """Upstream's commit if it has this tree. Else one with no parent, so that no history leads to the answer."""
    same = store.tree_of(upstream) == store.tree_of(tree)
    commit = upstream if same else store.commit(tree, "Cut from upstream's history", (), time)
    store.keep(commit)
    return commit


class Descriptions:
    """Remembers each task that it had written, since most bundles stay the same from one arrangement to the next."""

    def __init__(self, writer: Writer, grader: Grader) -> None:
        self._writer, self._grader = writer, grader
        self._written: dict[str, Written] = {}

    def describe(self, bundle: Bundle, proof: Proof, *, one_topic: bool) -> Proved:
        """The milestone, with no id yet. Raises `UnprovedError` if none of its targets is fair."""
        grader, written = self._grader, self._write(bundle, proof)
        proof = without(proof, written.ungraded)
        extent = measure(grader.store, grader.ecosystem, proof.start, proof.end, len(bundle))
        milestone = Milestone(
            id="",
            source=written.source,
            feature=written.feature,
            kind=written.kind if one_topic else "maintenance",
            description=written.description,
            upstream_commits=[commit for unit in bundle for commit in unit.commits],
            base_commit=proof.start,
            verify_commit=proof.end,
            verify_tests=sorted({grader.ecosystem.locate_test(test)[0] for test in proof.targets}),
            source_lines=extent.lines,
            estimated_difficulty=extent.difficulty,
            estimated_turns=extent.turns,
            hint_sources=written.hint_sources,
        )
        return Proved(milestone, proof, written.hint_files)

    def _write(self, bundle: Bundle, proof: Proof) -> Written:
        told = [commit for unit in asked_for(bundle) for commit in unit.commits]
        key = digest(told, proof.start, proof.end, proof.environment, proof.targets, proof.import_targets, proof.guards)
        if key not in self._written:
            self._written[key] = self._writer.write(Draft(proof.start, proof.end, told, proof))
        return self._written[key]
