"""An Episode is one Dev's attempt at one milestone. Every Dev acts only through `take_turn`.

The log is the only state. Opening an episode replays it, so a first run, a resume and a fork are one path.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, partial
from itertools import takewhile
from typing import Self

import msgspec

from harnessforge.errors import InputError
from harnessforge.records.conversation import conversation
from harnessforge.records.episode import Result
from harnessforge.records.messages import Message, Reply, ToolCall, Usage
from harnessforge.records.steps import Action, Shrink, Step, TestStatus
from harnessforge.records.store import printable
from harnessforge.records.trajectory import Trajectory, summarise
from harnessforge.records.verdict import Verdict
from harnessforge.rollout import prompts
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.guidance import hint_material, mentor_model, write_guidance
from harnessforge.rollout.harness import Harness
from harnessforge.rollout.mentor import Mentor
from harnessforge.rollout.recorder import Recorder
from harnessforge.rollout.supervisor import Supervisor
from harnessforge.rollout.tools import read_call, tools_for
from harnessforge.rollout.wording import meant, shown
from harnessforge.rollout.workbench import Workbench, snapshot_after
from harnessforge.sandbox.protocol import Snapshot
from harnessforge.settings import Settings
from harnessforge.signals import Tracker, action_type, paths_named, test_status


class Episode:
    """Use it in a `with` block, which stops the sandbox and saves the diff however the block ends."""

    def __init__(self, chain: Chain, trajectory: Trajectory, supervisor: Supervisor | None = None) -> None:
        self.chain, self.trajectory, self.supervisor = chain, trajectory, supervisor or Supervisor()
        self.info = info = trajectory.info
        if (result := trajectory.result()) and result.status != "error":
            raise InputError(f"{info.id} has ended. Fork it, or run the milestone under another label.")
        # An episode ends under the rules it began with, whatever the command line now says.
        self.settings = msgspec.convert(info.settings, Settings)
        self.tools = tools_for(info.harness)
        self._store = chain.grader.store
        self._recorder = Recorder(trajectory)
        self._tracker = Tracker()
        for step in self.steps:
            self._tracker.add(step)
        self._bench = Workbench(chain, info, snapshot_after(info, self.steps))
        self._harness = Harness(chain, info)
        model = mentor_model(chain.forge) if info.mentor != "off" else None
        self._mentor = Mentor(
            self.settings.mentor,
            cache(partial(hint_material, chain, info)),
            partial(write_guidance, model, chain, info) if model else None,
            self.supervisor.person,
        )
        self.result: Result | None = None

    def __enter__(self) -> Self:
        """Runs what is left of a turn that was cut off between two of its calls."""
        try:
            begun = [step for step in self.steps if step.turn_id == self.turn]
            if begun and begun[0].reply:
                self._answer(begun[0].reply.calls[len(begun) :], self.turn)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def steps(self) -> Sequence[Step]:
        return self._recorder.steps

    @property
    def turn(self) -> int:
        """The number of turns taken."""
        return self.steps[-1].turn_id if self.steps else 0

    @property
    def done(self) -> bool:
        return bool(self._final_submission()) or self.turn >= self.settings.run.max_turns

    def messages(self, shrink: Shrink | None = None) -> list[Message]:
        """What the model is sent next."""
        return conversation(self.info.seat, self.steps, shrink)

    def take_turn(self, reply: Reply, usage: Usage | None = None, shrink: Shrink | None = None) -> list[Step]:
        """Carries out a reply's calls in order, and records a step for each. Raises `PausedError` at the cost limit."""
        if self.done or self.result:
            raise InputError(f"{self.info.id} has ended, and takes no more turns.")
        first = len(self.steps)
        self.supervisor.charge([usage := usage or Usage()])
        self._answer(reply.calls or (None,), self.turn + 1, reply=reply, token_usage=usage, shrink=shrink)
        if not self.done:
            self.supervisor.check_budget()
        return list(self.steps[first:])

    def finish(self, reason: str = "gave_up") -> Result:
        """Grades the last tree, however the episode ended, and writes the result. `reason` is for an early end."""
        if self.result:
            return self.result
        submission = self._final_submission()
        if not submission:
            self._bench.save(full=True)
        self._bench.close()
        verdict = self.chain.grade(self.info, self._bench.snapshot.tree)
        if submission:
            reason = "accepted" if _accepted(submission) else "submitted"
        elif self.done:
            reason = "turn_limit"
        self.supervisor.check_running()
        return self._end(reason, verdict)

    def fail(self, error: Exception) -> Result:
        """Records a fault of ours or the provider's. Opening the episode again goes on from the last turn."""
        return self._end(str(error), None)

    def close(self) -> None:
        self._bench.close()
        if not self.result:
            self._recorder.save(self._diff())

    def _diff(self) -> bytes:
        return self._store.patch(self.info.start_tree, self._bench.snapshot.tree)

    def _end(self, reason: str, verdict: Verdict | None) -> Result:
        result = summarise(self.steps, verdict)
        result.reason, result.final_tree, result.finished = reason, self._bench.snapshot.tree, datetime.now(UTC)
        if self.info.sandbox == "none":
            result.flags.append("unsandboxed")
        self._store.keep(result.final_tree)
        self._recorder.save(self._diff(), result)
        self.result = result
        self.supervisor.watcher.ended(self.info, result)
        return result

    def _final_submission(self) -> Step | None:
        """The submission that ended the episode: one that was accepted, or that got no feedback to go on with."""
        last_turn = takewhile(lambda step: step.turn_id == self.turn, reversed(self.steps))
        graded = (step for step in last_turn if step.test_status and step.test_status.source == "verifier")
        return next((step for step in graded if not step.feedback), None)

    def _answer(self, calls: Sequence[ToolCall | None], turn: int, **of_reply: object) -> None:
        for index, call in enumerate(calls, 1):
            step = msgspec.structs.replace(
                self._act(meant(self.info.seat, call), turn), **(of_reply if index == 1 else {})
            )
            before = self.steps[-1] if self.steps else step
            step.cumulative_edits = before.cumulative_edits + bool(step.files_touched)
            step.cumulative_test_runs = before.cumulative_test_runs + bool(
                step.test_status or step.action.type == "run_test"
            )
            step.snapshot, step.scratch = self._bench.snapshot
            self._tracker.add(step)
            step.direction_change = self._tracker.changed_direction
            if index == len(calls) and self._goes_on_after(step):
                self._mentor.advise([*self.steps, step], self._tracker)
                self.supervisor.charge([step.help_usage] if step.help_usage else [])
            if step.action.tool == "ask_mentor" and not (step.mentor_hint or step.notice):
                last = index == len(calls)
                step.notice = prompts.NO_HINT if last else "Question noted."
            step.shown = shown(self.info.seat, step, call)
            # An interrupt may have cut the command short, and its output would then be a lie.
            self.supervisor.check_running()
            self._recorder.append(step)
            self.supervisor.watcher.stepped(self.info, self.steps)

    def _goes_on_after(self, step: Step) -> bool:
        ends = step.action.type == "submit" and not step.feedback
        return not (ends or self._final_submission() or step.turn_id >= self.settings.run.max_turns)

    def _act(self, call: ToolCall | None, turn: int) -> Step:
        content, fault = read_call(call, self.tools, self.info.seat.protocol)
        tool, call_id = (call.name, call.id) if call else ("", None)
        step = Step(
            repo=self.info.repo,
            milestone_id=self.info.milestone_id,
            milestone_desc=self.info.feature,
            turn_id=turn,
            timestamp=datetime.now(UTC),
            action=Action(type="other", tool=tool, content=content, call_id=call_id),
        )
        if fault:
            step.notice, step.malformed = fault, True
        elif self._final_submission():
            step.notice = "Not run: the episode has ended."
        elif tool == "bash":
            self._run_command(step)
        elif tool == "submit":
            self._submit(step)
        elif tool == "plan":
            step.notice, step.correction = "Plan recorded.", self._harness.correct_plan(content)
        else:
            step.action = msgspec.structs.replace(step.action, type="ask_mentor")
        return step

    def _run_command(self, step: Step) -> None:
        command, before, timeout = step.action.content, self._bench.snapshot, self.settings.run.command_timeout
        step.observation, step.exit_code, timed_out = self._bench.run(command, timeout)
        notices = [f"The command was stopped after {timeout:g} seconds, and so was every other process."] * timed_out
        notices += filter(None, [self._bench.save()])
        changed = self._changed_since(before)
        if self._harness.forbids(self.steps, changed):
            self._bench.rewind(before)
            changed = ()
            notices.append("The edit was undone. Record your plan with the plan tool first.")
        trees = (before.tree, self._bench.snapshot.tree)
        step.action = msgspec.structs.replace(
            step.action,
            type=action_type("bash", command, changed),
            paths=paths_named(command, lambda path: any(self._store.entry(tree, path) for tree in trees)),
        )
        step.files_touched, step.notice = changed, " ".join(notices) or None
        step.test_status = test_status(command, step.observation)
        step.correction = self._harness.checkpoint(self.steps, changed)

    def _changed_since(self, before: Snapshot) -> tuple[str, ...]:
        after = self._bench.snapshot.tree
        changes = self._store.changes(before.tree, after) if after != before.tree else []
        return tuple(printable(change.path) for change in changes)

    def _submit(self, step: Step) -> None:
        before = self._bench.snapshot
        undone = self._bench.save(full=True)
        verdict = self.chain.grade(self.info, self._bench.snapshot.tree)
        step.action = msgspec.structs.replace(step.action, type="submit")
        step.files_touched, step.tampered = self._changed_since(before), bool(verdict.tampering)
        step.test_status = TestStatus(passed=verdict.targets_passed, failed=len(verdict.failing), source="verifier")
        if verdict.passed:
            step.notice = "Accepted. The milestone is done."
        elif self.info.mentor == "off":
            step.notice = "Not accepted. The episode is over."
        else:
            step.notice, step.feedback = undone, prompts.feedback(verdict)


def _accepted(submission: Step) -> bool:
    return bool(submission.test_status and not submission.test_status.failed and not submission.tampered)
