"""All that later steps need of one episode, small enough to hold for every episode at once."""

from typing import Literal

from msgspec import Struct

from harnessforge.distill.cache import Body
from harnessforge.records.cards import Contamination, DeadEnd, Moment, Phase, Segment
from harnessforge.records.episode import ForkPoint, Origin, Status
from harnessforge.records.measures import Score


class Draft(Struct, frozen=True, kw_only=True):
    """An SFT row before anyone has asked whether its episode may be used."""

    kind: Literal["episode", "segment", "dead_end"]
    first: int
    last: int
    hint_level: int = 0
    unaided: bool = True
    content: str = ""
    """Equal for duplicates."""
    body: Body | None = None
    dropped: str | None = None


class State(Struct, frozen=True, array_like=True):
    """The files after a turn."""

    turn: int
    tree: str
    scratch: str | None = None


class Retry(Struct, frozen=True, kw_only=True):
    """An edit that a failure followed, and the next edit of the same file, after which that failure was gone."""

    before: State
    failed: State
    fixed_turn: int
    command: str
    """That of the second edit."""


class Facts(Struct, kw_only=True):
    id: str
    stamp: str = ""
    """Changes whenever the episode's files do."""
    milestone_key: str = ""
    label: str = ""
    model: str | None = None
    origin: Origin = "model"
    full_fidelity: bool = True
    mentored: bool = False
    parent: ForkPoint | None = None
    start_tree: str = ""
    prompt: str = ""
    """Equal for episodes that share a prompt and tools byte for byte."""
    tests: str = ""
    """Equal for episodes that are graded alike."""

    status: Status | None = None
    unreadable: str | None = None
    submitted: bool = False
    tampered: bool = False
    turns: int = 0
    hint_level: int = 0
    hint_turns: list[tuple[int, int]] = []
    """The turn and the level of each hint."""
    helps: int = 0
    """Hints, failed submissions and corrections."""
    answer_turn: int | None = None
    """The turn that ended with the first L4 or L5 hint."""
    targets: int = 0
    final: Score | None = None
    final_tree: str = ""

    contamination: Contamination | None = None
    moments: list[Moment] = []
    segments: list[Segment] = []
    stuck_states: list[State] = []
    """One for each segment, if there are snapshots."""
    dead_ends: list[DeadEnd] = []
    phases: list[Phase] = []
    edits: list[State] = []
    """The turns that changed source."""
    retries: list[Retry] = []
    drafts: list[Draft] = []

    @property
    def chain(self) -> str:
        return self.id.partition("/")[0]

    @property
    def milestone_id(self) -> str:
        return self.id.split("/")[1]

    @property
    def solved(self) -> bool:
        return self.status == "success"

    @property
    def judged(self) -> bool:
        """The tests have said how the Dev did."""
        return self.status in ("success", "stuck")

    @property
    def fork_turn(self) -> int:
        """The last turn that is another episode's. A fork at turn 0 is an attempt of its own."""
        return self.parent.turn if self.parent else 0

    @property
    def rank(self) -> tuple[bool, bool, int, int, int]:
        """Lower is better, as for `Result.rank`."""
        return self.tampered, not self.solved, self.hint_level, self.helps, self.turns
