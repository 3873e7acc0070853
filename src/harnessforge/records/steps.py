"""A line of `trajectory.jsonl`: one action, and all that came of it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from harnessforge.records.files import Record
from harnessforge.records.messages import Message, Reply, Usage

ActionType = Literal["search", "read_file", "edit_file", "run_test", "submit", "ask_mentor", "other"]


class Action(Struct, frozen=True, kw_only=True):
    type: ActionType
    tool: str
    """Empty for a reply that called no tool."""
    content: str = ""
    """The command or the question."""
    paths: tuple[str, ...] = ()
    """Files of the workspace that the command names."""
    call_id: str | None = None


class Hint(Struct, frozen=True, kw_only=True):
    level: int
    content: str
    source: str
    trigger: str


class TestStatus(Struct, frozen=True, kw_only=True):
    """Counts from the Dev's own test run, or the targets and broken guards of a submission."""

    __test__ = False

    passed: int
    failed: int
    source: Literal["dev", "verifier"] = "dev"


class Shrink(Struct, frozen=True, kw_only=True):
    """How the history is cut to fit the model's context. It holds from the turn that records it onwards."""

    hide_output_before: int = 0
    """Command output of earlier turns is left out; their help is kept."""
    hide_reasoning_before: int = 0
    """Reasoning of earlier turns is left out: a provider may bind its signature to an unchanged history."""
    drop_before: int = 0
    """Earlier turns are left out whole, but for their help."""


class Step(Record, kw_only=True):
    """One reply is one turn. A reply with several calls gives several steps, and the first holds the reply."""

    repo: str
    milestone_id: str
    milestone_desc: str
    """The milestone's one-line `feature`. The whole task is in `episode.json`."""
    turn_id: int
    timestamp: datetime
    role: str = "dev"
    action: Action
    observation: str = ""
    """The command's output, bounded."""
    exit_code: int | None = None
    notice: str | None = None
    """What the harness said that is no help with the task: a timeout, a malformed call, an accepted submission."""
    feedback: str | None = None
    """The Verifier's account of a failed submission. It counts as help."""
    correction: str | None = None
    """The correction of a plan or checkpoint, at harness v2 and v3. It counts as help."""
    mentor_hint: Hint | None = None
    malformed: bool = False
    tampered: bool = False
    """A submission that tried to bend the verdict."""
    files_touched: tuple[str, ...] = ()
    """Files that the action changed."""
    test_status: TestStatus | None = None
    cumulative_edits: int = 0
    cumulative_test_runs: int = 0
    direction_change: bool = False
    token_usage: Usage = field(default_factory=Usage)
    help_usage: Usage | None = None
    """What the Mentor's model used."""
    reply: Reply | None = None
    shrink: Shrink | None = None
    shown: str | None = None
    """The result as an outside scaffold worded it for its model, where that differs from ours."""
    unanswered: bool = False
    """An imported action to which its model was shown no result."""
    followed_by: tuple[Message, ...] = ()
    """Further messages that an outside scaffold sent after the result."""
    snapshot: str | None = None
    """The workspace after the action, as a tree in the chain's git store."""
    scratch: str | None = None
    """The rest of the sandbox's files after the action: `/tmp` and the Dev's own git state."""
    copied: bool = False
    """Part of the prefix that a fork took from its parent."""

    @property
    def usages(self) -> list[Usage]:
        """The model calls that this step paid for."""
        return [] if self.copied else [usage for usage in (self.token_usage, self.help_usage) if usage]

    @property
    def helped(self) -> bool:
        return bool(self.mentor_hint or self.feedback or self.correction)
