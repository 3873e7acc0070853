"""Grades finished episodes again, after a plan's tests have changed."""

from typing import NamedTuple

from msgspec.structs import replace

from harnessforge.records.episode import Status
from harnessforge.records.files import write_json
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.history import Finished


class Regraded(NamedTuple):
    episode: str
    before: Status
    after: Status | None
    """None if the plan's milestone now has other commits, so that its tests do not apply."""


def regrade_episode(chain: Chain, done: Finished) -> Regraded:
    """Rewrites the verdict and status. The turns stay as they were recorded."""
    info, result = done.info, done.result
    if not chain.owns(info):
        return Regraded(info.id, result.status, None)
    proof = chain.proof(info.milestone_id)
    at_start = chain.grader.grade(info.start_tree, info.start_tree, proof)
    info = replace(info, targets=[test for test, outcome in at_start.targets.items() if outcome != "passed"])
    if info.targets:
        verdict = chain.grade(info, result.final_tree)
        new = replace(result, status="success" if verdict.passed else "stuck", verdict=verdict)
    else:
        new = replace(result, status="already_solved", verdict=None)
    if new.status != result.status:
        new.flags = sorted({*result.flags, "regraded"})
    write_json(done.trajectory.info_path, info)
    write_json(done.trajectory.result_path, new)
    return Regraded(info.id, result.status, new.status)
