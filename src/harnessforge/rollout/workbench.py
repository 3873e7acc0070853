"""The Dev's sandbox and its latest snapshot."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from harnessforge.errors import LimitError
from harnessforge.records.episode import EpisodeInfo
from harnessforge.records.steps import Step
from harnessforge.rollout.chain import Chain
from harnessforge.sandbox.protocol import CommandResult, Sandbox, Snapshot

T = TypeVar("T")


def snapshot_after(info: EpisodeInfo, steps: Sequence[Step]) -> Snapshot:
    return Snapshot(steps[-1].snapshot or info.start_tree, steps[-1].scratch) if steps else Snapshot(info.start_tree)


class Workbench:
    """Starts a sandbox at the first command, so that an episode that only needs grading starts none."""

    def __init__(self, chain: Chain, info: EpisodeInfo, snapshot: Snapshot) -> None:
        self.chain, self.info, self.snapshot = chain, info, snapshot
        self._sandbox: Sandbox | None = None

    def run(self, command: str, timeout: float) -> CommandResult:
        if self._sandbox is None:
            self._sandbox = self._in_workspace(self.chain.grader.sandboxes.open)
        return self._sandbox.run(command, timeout)

    def shell(self) -> int:
        """An interactive terminal on the snapshot's files. Returns its exit code, and keeps no edit."""
        return self._in_workspace(self.chain.grader.sandboxes.shell)

    def _in_workspace(self, start: Callable[..., T]) -> T:
        grader, runtime = self.chain.grader, self.chain.runtime(self.info.milestone_id)
        return start(
            grader.store, runtime, self.snapshot, artifacts=grader.ecosystem.artifacts, git_base=self.info.start_tree
        )

    def save(self, *, full: bool = False) -> str | None:
        """Takes a snapshot. Past a limit, goes back to the last one instead, and says why."""
        try:
            if self._sandbox:
                self.snapshot = self._sandbox.snapshot(full=full)
        except LimitError as error:
            self.rewind(self.snapshot)
            return f"{error} The files are back as they were before, and all processes were stopped."
        return None

    def rewind(self, snapshot: Snapshot) -> None:
        self.close()
        self.snapshot = snapshot

    def close(self) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            sandbox.close()
