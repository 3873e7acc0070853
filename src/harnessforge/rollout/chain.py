"""A plan, loaded with all that running it takes."""

from functools import cached_property

from harnessforge.errors import InputError
from harnessforge.grading import Grader
from harnessforge.records.episode import EpisodeInfo
from harnessforge.records.forge import Forge
from harnessforge.records.measures import graded_tests
from harnessforge.records.plan import Milestone, Proof, read_plan, read_proof
from harnessforge.records.verdict import Verdict
from harnessforge.sandbox.protocol import Runtime


class Chain:
    def __init__(self, forge: Forge, name: str) -> None:
        self.forge, self.name = forge, name
        self.plan = read_plan(forge, name)
        self._proofs: dict[str, Proof] = {}

    @cached_property
    def grader(self) -> Grader:
        """Also holds the chain's store, ecosystem and sandboxes."""
        return Grader.for_chain(self.forge, self.name, self.plan.language)

    def milestone(self, milestone_id: str) -> Milestone:
        for milestone in self.plan.milestones:
            if milestone.id == milestone_id:
                return milestone
        known = ", ".join(milestone.id for milestone in self.plan.milestones)
        raise InputError(f"{self.name} has no milestone {milestone_id!r}. It has {known}.")

    def proof(self, milestone_id: str) -> Proof:
        if milestone_id not in self._proofs:
            self._proofs[milestone_id] = read_proof(self.forge, self.name, self.plan, self.milestone(milestone_id))
        return self._proofs[milestone_id]

    def runtime(self, milestone_id: str) -> Runtime:
        return self.grader.ecosystem.runtime(self.proof(milestone_id).environment)

    def owns(self, info: EpisodeInfo) -> bool:
        """Whether the episode was run on a milestone as the plan now has it."""
        planned = any(milestone.id == info.milestone_id for milestone in self.plan.milestones)
        return planned and self.proof(info.milestone_id).key == info.milestone_key

    def grade(self, info: EpisodeInfo, tree: str) -> Verdict:
        """The Verifier: the hidden tests' verdict on a tree of this episode."""
        proof = self.proof(info.milestone_id)
        targets, guards = graded_tests(info, proof)
        if not targets:
            raise InputError(f"The tests of {info.id} have changed. Run `harnessforge regrade {self.name}`.")
        return self.grader.grade(tree, info.start_tree, proof, targets, guards)
