"""`episode.json`, written before the first turn, and `result.json`, written after the last."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from harnessforge.records.files import Record
from harnessforge.records.messages import Json, Message, Tool, Usage
from harnessforge.records.steps import Hint
from harnessforge.records.verdict import Verdict

Status = Literal["success", "stuck", "already_solved", "error", "unknown"]
"""`error` is our fault or the provider's. `unknown` is an imported run with no label."""
Origin = Literal["model", "reference", "scripted", "replayed", "imported"]


class Seat(Struct, frozen=True, kw_only=True):
    """Who does the work, and what they are sent before the first turn."""

    dev: str
    model: str | None = None
    origin: Origin = "model"
    fidelity: Literal["full", "tool_calls"] = "full"
    """`tool_calls`: the model's own messages are not all known, so the episode is no SFT data."""
    protocol: Literal["tools", "text"] = "tools"
    """`text`: calls are written in the reply's text, and results come back as user messages."""
    wording: Literal["ours", "mini-swe-agent", "claude-code"] = "ours"
    """Whose spelling of calls and results the model uses."""
    prompt: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    sampling: Json = {}


class Carried(Struct, frozen=True, kw_only=True):
    """How much of the Dev's earlier work is in this start."""

    episode: str | None = None
    """The episode that left the tree from which this start was made."""
    lines_before: int = 0
    """The Dev's own source lines in the tree that the last milestone left."""
    lines_kept: int = 0
    milestones: tuple[str, ...] = ()
    """Earlier milestones that stand, at least in part, as the Dev wrote them."""
    replaced_files: tuple[str, ...] = ()
    """Files in which upstream's version took the place of the Dev's."""
    forced: str | None = None
    """The STUCK milestone that was force-advanced just before this one."""


class ForkPoint(Struct, frozen=True, kw_only=True):
    episode: str
    """The parent, as NAME/MILESTONE/EPISODE."""
    turn: int
    """The last turn taken from the parent."""
    reason: Literal["stuck", "hint", "failed_submission", "start"]
    hint_level: int | None = None
    """The hint that this side was given at the fork; None for the side without."""


class EpisodeInfo(Record, kw_only=True):
    id: str
    """NAME/MILESTONE/EPISODE, which is also its path under `trajectories/`."""
    repo: str
    milestone_id: str
    milestone_key: str = ""
    feature: str = ""
    language: str = ""
    label: str
    rollout: int = 1
    alone: bool = False
    """Run from its planned start, and no part of a chain."""
    started: datetime
    seat: Seat
    task: str = ""
    """The task as put to the Dev, with summaries of earlier milestones. It stands in `seat.prompt` too."""
    start_tree: str = ""
    witness_tree: str = ""
    """The start with upstream's change merged in: the reference solution."""
    targets: list[str] = []
    """The targets that fail at this start. The proof's other targets are graded as guards."""
    extra_guards: list[str] = []
    carried: Carried = field(default_factory=Carried)
    parent: ForkPoint | None = None
    sandbox: str = ""
    mentor: str = "off"
    harness: str = "v0"
    settings: Json = {}


class Result(Record, kw_only=True):
    status: Status
    reason: str = ""
    """Why the episode ended: `accepted`, `submitted`, `turn_limit`, `gave_up`, or the error."""
    total_turns: int = 0
    max_hint_level: int = 0
    hints_received: int = 0
    failed_submissions: int = 0
    corrections: int = 0
    verdict: Verdict | None = None
    flags: list[str] = []
    final_tree: str = ""
    usage: Usage = field(default_factory=Usage)
    """The sum over the episode's own turns: a fork's copied prefix is not counted again."""
    finished: datetime | None = None

    @property
    def unaided(self) -> bool:
        return not (self.hints_received or self.failed_submissions or self.corrections)

    @property
    def rank(self) -> tuple[bool, bool, int, int, int]:
        """Lower is better: by outcome, then help needed, then turns."""
        help_count = self.hints_received + self.failed_submissions + self.corrections
        return "tampered" in self.flags, self.status != "success", self.max_hint_level, help_count, self.total_turns


class Released(Struct, frozen=True):
    turn_id: int
    hint: Hint


class MentorLog(Record, kw_only=True):
    policy: str
    hints: list[Released] = []
