"""The Navigator walks a chain: it makes each start, begins its episodes, and carries the best one forward.

Where a run stands is read from the episodes' files, so any stop can be resumed.
"""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from harnessforge.errors import InputError
from harnessforge.records.episode import Carried, EpisodeInfo, Result
from harnessforge.records.files import write_json
from harnessforge.records.forge import checked_name
from harnessforge.records.hints import read_hints
from harnessforge.records.plan import Milestone
from harnessforge.records.trajectory import Trajectory
from harnessforge.rollout import prompts, recorder
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.devs.protocol import Briefing, Dev
from harnessforge.rollout.history import Finished, lineage, own_lines, summaries
from harnessforge.rollout.lines import added_lines
from harnessforge.rollout.starts import Carrier, Start, Work, planned_start
from harnessforge.rollout.tools import tools_for
from harnessforge.settings.run import RunSettings

log = logging.getLogger(__name__)


def finished(trajectory: Trajectory) -> Finished | None:
    """None for an episode that has not begun, was interrupted, or ended in an error."""
    result = trajectory.result()
    return Finished(trajectory, result) if result and result.status != "error" else None


class Navigator:
    """One labelled run of one chain. Open what it returns with `Episode(chain, trajectory)`."""

    def __init__(self, chain: Chain, dev: Dev, label: str) -> None:
        self.chain, self.dev, self.label = chain, dev, checked_name(label, "label")
        self.settings = chain.forge.settings
        self._passed: list[Finished] = []
        """The episode that is carried forward from each finished milestone."""

    def next_episodes(self) -> list[Trajectory]:
        """The unfinished episodes of the first milestone that has any, begun if need be. Empty at the chain's end."""
        for milestone in self.chain.plan.milestones[len(self._passed) :]:
            rollouts = [self._trajectory(milestone, f"{number}") for number in range(1, self.settings.run.rollouts + 1)]
            if not rollouts[0].info_path.exists():
                self._begin_carried(rollouts[0], milestone, self._passed[-1] if self._passed else None)
            self._check_same_work(rollouts[0])
            if not rollouts[0].info.targets:
                self._passed.append(finished(rollouts[0]) or self._record_already_solved(rollouts[0]))
                continue
            for number, rollout in enumerate(rollouts[1:], 2):
                if not rollout.info_path.exists():
                    self._begin_like(rollout, rollouts[0].info, number)
            if waiting := [rollout for rollout in rollouts if not finished(rollout)]:
                return waiting
            self._passed.append(min(filter(None, map(finished, rollouts)), key=lambda done: done.result.rank))
        return []

    def alone(self, milestone_id: str, rollout: int = 1, tag: str | None = None) -> Trajectory:
        """An episode from the milestone's planned start, outside the chain, begun if need be.

        Its folder is named by `tag`, or else by the rollout.
        """
        milestone = self.chain.milestone(milestone_id)
        trajectory = self._trajectory(milestone, f"alone-{tag or rollout}")
        if not trajectory.info_path.exists():
            start = planned_start(self.chain.grader, self.chain.proof(milestone_id))
            info = self._describe(trajectory, milestone, start, [], rollout)
            recorder.begin(self.chain.forge.trajectories_dir, msgspec.structs.replace(info, alone=True))
        self._check_same_work(trajectory)
        return trajectory

    def _trajectory(self, milestone: Milestone, ending: str) -> Trajectory:
        return Trajectory(self.chain.forge.trajectories_dir / self.chain.name / milestone.id / f"{self.label}.{ending}")

    def _begin_carried(self, trajectory: Trajectory, milestone: Milestone, last: Finished | None) -> None:
        chain, grader, proof = self.chain, self.chain.grader, self.chain.proof(milestone.id)
        if last is None:
            info = self._describe(trajectory, milestone, planned_start(grader, proof), [], 1)
            recorder.begin(chain.forge.trajectories_dir, info)
            return
        history, last_end = lineage(chain, last), chain.proof(last.info.milestone_id).end
        before = added_lines(grader, last_end, last.left)
        own = [done for done in history if done is last or done.info.milestone_id in last.info.carried.milestones]
        own = [done for done in own if done.built]
        works = [Work(done.left, done.info.witness_tree) for done in own]
        start = Carrier(grader, proof, last_end, last.left, works).start([t for done in own for t in done.info.targets])
        standing = added_lines(grader, proof.start, start.tree)
        info = self._describe(trajectory, milestone, start, summaries(chain, history, standing), 1)
        info.carried = Carried(
            episode=last.info.id,
            lines_before=before.total(),
            lines_kept=(before & standing).total(),
            milestones=tuple(done.info.milestone_id for done in own if own_lines(chain, done) & standing),
            replaced_files=start.replaced_files,
            forced=None if last.built or last.result.status == "already_solved" else last.info.milestone_id,
        )
        if info.carried.forced:
            log.info("%s %s: force-advanced with upstream's change", chain.name, info.carried.forced)
        recorder.begin(chain.forge.trajectories_dir, info)

    def _begin_like(self, trajectory: Trajectory, first: EpisodeInfo, rollout: int) -> None:
        """A further rollout has the first one's start, task and rules, byte for byte."""
        seat = self.dev.seat(briefing_of(first)._replace(rollout=rollout))
        seat = msgspec.structs.replace(seat, prompt=first.seat.prompt, tools=first.seat.tools)
        info = msgspec.structs.replace(first, id=trajectory.id, rollout=rollout, started=datetime.now(UTC), seat=seat)
        info.sandbox = self.chain.grader.sandboxes.kind
        recorder.begin(self.chain.forge.trajectories_dir, info)

    def _describe(
        self, trajectory: Trajectory, milestone: Milestone, start: Start, earlier: Sequence[str], rollout: int
    ) -> EpisodeInfo:
        chain, run, mentor = self.chain, self.settings.run, self.settings.mentor
        proof, hints = chain.proof(milestone.id), read_hints(chain.forge, chain.name, milestone)
        task = prompts.task_prompt(
            milestone.description, hints, chain.grader.ecosystem.test_command(proof.environment), earlier
        )
        system = prompts.system_prompt(run.max_turns, run.command_timeout, mentor.policy, run.harness)
        for tree in (start.tree, start.witness):
            chain.grader.store.keep(tree)
        return EpisodeInfo(
            id=trajectory.id,
            repo=chain.name,
            milestone_id=milestone.id,
            milestone_key=proof.key,
            feature=milestone.feature or milestone.description.strip().partition("\n")[0][:120],
            language=chain.plan.language,
            label=self.label,
            rollout=rollout,
            started=datetime.now(UTC),
            seat=self.dev.seat(Briefing(system, task, tools_for(run.harness), chain.name, milestone.id, rollout)),
            task=task,
            start_tree=start.tree,
            witness_tree=start.witness,
            targets=start.targets,
            extra_guards=start.extra_guards,
            sandbox=chain.grader.sandboxes.kind,
            mentor=mentor.policy,
            harness=run.harness,
            settings={
                "run": {"max_turns": run.max_turns, "command_timeout": run.command_timeout},
                "mentor": msgspec.to_builtins(msgspec.structs.replace(mentor, base_url=None)),
            },
        )

    def _record_already_solved(self, trajectory: Trajectory) -> Finished:
        info = trajectory.info
        result = Result(status="already_solved", final_tree=info.start_tree, finished=datetime.now(UTC))
        write_json(trajectory.result_path, result)
        log.info("%s %s: already solved by earlier work", info.repo, info.milestone_id)
        return Finished(trajectory, result)

    def _check_same_work(self, trajectory: Trajectory) -> None:
        """One label never mixes two milestones, Devs or sets of rules."""
        info, advice = trajectory.info, "Start a new run with another --label."
        if not self.chain.owns(info):
            raise InputError(
                f"{info.id} was run on other commits than the plan now has for {info.milestone_id}. {advice}"
            )
        seat = self.dev.seat(briefing_of(info))
        then = (info.seat.dev, info.seat.model, info.mentor, info.harness)
        if then != (seat.dev, seat.model, self.settings.mentor.policy, self.settings.run.harness):
            raise InputError(f"The run {self.label} was begun with {', '.join(filter(None, then))}. {advice}")
        if seat.protocol != info.seat.protocol:
            raise InputError(f"The run {self.label} was begun with the {info.seat.protocol} protocol. {advice}")


def briefing_of(info: EpisodeInfo) -> Briefing:
    """The briefing that a recorded episode was given."""
    run = msgspec.convert(info.settings["run"], RunSettings)
    system = prompts.system_prompt(run.max_turns, run.command_timeout, info.mentor, info.harness)
    return Briefing(system, info.task, tools_for(info.harness), info.repo, info.milestone_id, info.rollout, info.parent)
