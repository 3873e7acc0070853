"""Proves the milestones of an edited or hand-written plan. The plan file itself is never rewritten."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

import pygit2
from msgspec.structs import asdict, replace

from harnessforge.disclosure import introduced_names, is_distinctive
from harnessforge.errors import BuildError, ForgeError, InputError
from harnessforge.grading import Grader
from harnessforge.grading.proof import ENVIRONMENT_BROKEN, NO_FAILING_TEST, UnprovedError, without
from harnessforge.jobs import side_by_side
from harnessforge.planning.candidates import jobs, open_trial
from harnessforge.planning.cutting import Cut, Cutter
from harnessforge.planning.files import ChainFiles
from harnessforge.planning.guards import files_to_run
from harnessforge.planning.history import unit_of
from harnessforge.planning.leaks import refuse_leaked_names, without_early_tests
from harnessforge.planning.milestones import as_commit
from harnessforge.planning.publishing import hint_contents, write_dockerfiles
from harnessforge.planning.scope import contains
from harnessforge.planning.sources.refs import resolve_commit
from harnessforge.planning.writing import Draft, Writer
from harnessforge.records.documents import fault_in
from harnessforge.records.files import write_json
from harnessforge.records.hints import read_hints
from harnessforge.records.plan import Milestone, Plan, Proof
from harnessforge.settings.environment import EnvironmentSpec

log = logging.getLogger(__name__)


def check_plan(files: ChainFiles, plan: Plan, grader: Grader, writer: Writer) -> None:
    """Proves each milestone that is new or edited. One at fault stops no other, and all faults are raised together."""
    old, recorded = files.proofs(), files.recorded()

    def check(index: int) -> ForgeError | None:
        milestone = plan.milestones[index]
        read_hints(files.forge, files.name, milestone)
        proof = old.get(milestone.id)
        if proof and proof.fingerprint == plan.fingerprint(milestone) and proof.start in grader.store.repo:
            return None
        log.info("Proving %s", milestone.id)
        try:
            MilestoneCheck(files, plan, index, grader, writer).run(proof, recorded.get(milestone.id))
        except (InputError, BuildError) as error:
            return error
        except UnprovedError as error:
            return fault_in(files.forge.plan_path(files.name), f"milestones[{index}]", f"{error}. Grade other tests.")
        return None

    if faults := list(filter(None, side_by_side(check, range(len(plan.milestones)), jobs(files.forge.settings)))):
        raise type(faults[0])("\n".join(map(str, faults)))
    proofs = files.proofs()
    write_dockerfiles(files, grader.ecosystem, {milestone.id: proofs[milestone.id] for milestone in plan.milestones})


@dataclass
class MilestoneCheck:
    files: ChainFiles
    plan: Plan
    index: int
    grader: Grader
    writer: Writer

    @property
    def milestone(self) -> Milestone:
        return self.plan.milestones[self.index]

    def run(self, old: Proof | None, recorded_key: str | None) -> None:
        """Writes the milestone's proof, and hints unless it has those of the same work."""
        forge, name, milestone = self.files.forge, self.files.name, self.milestone
        if not milestone.description.strip():
            raise self._fault("description", "it is empty. Say what the Dev is to build.")
        commits = [self._commit(f"upstream_commits[{n}]", ref) for n, ref in enumerate(milestone.upstream_commits)]
        proof = self._narrowed(self._prove(commits))
        if recorded_key not in (None, proof.key):
            raise self._fault("id", f"{milestone.id} has episodes that were run on other commits. Give it a new id.")
        draft = Draft(proof.start, proof.end, commits, proof)
        written = self.writer.write(draft)
        proof = self._fair(draft, written.ungraded)
        if old is None or old.key != proof.key:
            given = {hint.level for hint in read_hints(forge, name, milestone) if hint.source == "plan"}
            texts = {file: text for file, text in written.hint_files.items() if int(file[1]) not in given}
            self.files.write(hint_contents(self.files, milestone.id, texts), self.files.hint_files(milestone.id))
        write_json(forge.proof_path(name, milestone.id), replace(proof, fingerprint=self.plan.fingerprint(milestone)))

    def _prove(self, commits: list[str]) -> Proof:
        store, settings = self.grader.store, self.files.forge.settings
        end = self._commit("verify_commit", self.milestone.verify_commit)
        time = store.repo[end].peel(pygit2.Commit).commit_time
        date, cut = datetime.fromtimestamp(time, UTC), self._cut(end, commits)
        try:
            names = introduced_names(store, self.grader.ecosystem, cut.start, end) if cut.untouched != cut.start else ()
            refuse_leaked_names(store, self.grader.ecosystem, cut, set(filter(is_distinctive, names)))
            named = {self.grader.ecosystem.locate_test(test)[0] for test in self.milestone.verify_tests}
            present = {path for path in named if store.entry(end, path)}
            with open_trial(self.grader, cut.start, end, date, self._environment()) as trial:
                proof = trial.prove(sorted({*files_to_run(trial, settings.plan), *present}), settings.plan.repeats)
        except UnprovedError as error:
            raise self._refusal(error, cut) from None
        start = as_commit(store, without_early_tests(self.grader, cut, proof), self._base(end), time)
        store.keep(end)
        return replace(proof, start=start, date=date)

    def _base(self, end: str) -> str:
        """`base_commit`, or else the commit before the end."""
        if self.milestone.base_commit:
            return self._commit("base_commit", self.milestone.base_commit)
        if parents := self.grader.store.repo[end].peel(pygit2.Commit).parent_ids:
            return str(parents[0])
        raise self._fault("verify_commit", "no commit comes before it. Set base_commit to where the work starts.")

    def _cut(self, end: str, commits: list[str]) -> Cut:
        """With no `base_commit`, the start is the end without the `upstream_commits`, if any are listed."""
        store, base = self.grader.store, self._base(end)
        if base != end and contains(store, base, end):
            raise self._fault("base_commit", "it comes after verify_commit. Swap the two.")
        if self.milestone.base_commit or not commits:
            return Cut(base, end, base)
        line = store.git("rev-list", "--first-parent", "--reverse", end).decode().split()
        if strangers := [commit for commit in commits if commit not in line[1:]]:
            raise self._fault("upstream_commits", f"{strangers[0][:10]} is not on the main line up to verify_commit.")
        positions = sorted({line.index(commit) for commit in (*commits, end)})
        bundle = tuple(unit_of(store, self.grader.ecosystem, n, line[n - 1], line[n]) for n in positions)
        if cut := Cutter(store, self.grader.ecosystem).cut(bundle, ()):
            return cut
        raise self._fault(
            "upstream_commits", "later commits change the same lines. List those too, or set base_commit."
        )

    def _environment(self) -> EnvironmentSpec:
        """The settings' environment, under the plan's, under the milestone's own."""
        unset = asdict(EnvironmentSpec())
        layers = filter(
            None, (self.files.forge.settings.environment, self.plan.environment, self.milestone.environment)
        )
        given = {field: value for layer in layers for field, value in asdict(layer).items() if value != unset[field]}
        return EnvironmentSpec(**given)

    def _narrowed(self, proof: Proof) -> Proof:
        """`proof` with only the targets that `verify_tests` names, as ids, classes, files or folders."""
        named: set[str] = set()
        for number, entry in enumerate(self.milestone.verify_tests):
            prefixes = tuple(entry.removeprefix("./").rstrip("/") + mark for mark in ("/", "::", "[", "\0"))
            known = [
                test for test in (*proof.targets, *proof.guards, *proof.ungraded) if f"{test}\0".startswith(prefixes)
            ]
            if not known:
                problem = f"no test is named {entry!r}. Name a file or an id, such as {proof.targets[0]}."
                raise self._fault(f"verify_tests[{number}]", problem)
            named.update(known)
        if named and named.isdisjoint(proof.targets):
            problem = f"none fails at the start and passes at the end. Name one that does, such as {proof.targets[0]}."
            raise self._fault("verify_tests", problem)
        return without(proof, {test: "is not in verify_tests" for test in proof.targets if named and test not in named})

    def _fair(self, draft: Draft, private: dict[str, str]) -> Proof:
        """The proof without the tests that need something which the description does not tell."""
        untold: dict[str, str] = {}
        findings = self.writer.check(draft, self.milestone.description)
        for finding in findings:
            if finding.kind == "missing":
                untold |= dict.fromkeys(finding.tests, finding.text)
            elif finding.kind == "leak":
                log.warning("%s", self._fault("description", finding.text))
        new = set(draft.proof.targets) - set(draft.proof.import_targets) - private.keys() or set(draft.proof.targets)
        lost = new & untold.keys()
        missing = "\n  ".join(found.text for found in findings if found.kind == "missing" and lost & set(found.tests))
        if len(lost) * 2 > len(new):
            raise self._fault("description", f"nobody could pass the tests from it. State what they need:\n  {missing}")
        if lost:
            log.warning(
                "%s", self._fault("description", f"{len(lost)} tests are not graded until it tells:\n  {missing}")
            )
        # The user's own words may make a private target fair, but nothing speaks for a guard that upstream rewrote.
        return without(draft.proof, untold | {test: why for test, why in private.items() if test in draft.proof.guards})

    def _refusal(self, error: UnprovedError, cut: Cut) -> ForgeError:
        if error.reason == NO_FAILING_TEST:
            return self._fault(
                "verify_commit",
                f"no test fails at the start ({cut.start[:10]}) and passes here, so doing nothing would solve it. "
                "Choose the commit that adds the tested change, or set base_commit to one before the work.",
            )
        if error.reason == ENVIRONMENT_BROKEN:
            return BuildError(str(self._fault("verify_commit", f"{error}\nSet `environment` in the plan.")))
        return self._fault("verify_commit", f"{error}. Choose other commits.")

    def _commit(self, field: str, ref: str) -> str:
        try:
            return resolve_commit(self.grader.store, ref)
        except InputError as error:
            raise self._fault(field, str(error)) from None

    def _fault(self, field: str, problem: str) -> InputError:
        return fault_in(self.files.forge.plan_path(self.files.name), f"milestones[{self.index}].{field}", problem)
