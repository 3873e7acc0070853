"""An episode in one line, and the sums over many. Lists, figures, comparisons and samples all start from these."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from statistics import median
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from harnessforge.records.episode import Carried, EpisodeInfo, ForkPoint, Origin, Result
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Usage
from harnessforge.records.steps import Step
from harnessforge.records.trajectory import summarise, total_usage, trajectories
from harnessforge.report.words import money
from harnessforge.signals import redact

Item = TypeVar("Item")
Key = TypeVar("Key")


class Row(Struct, kw_only=True):
    id: str
    chain: str
    milestone: str
    milestone_key: str
    feature: str
    label: str
    who: str
    """The model, or the Dev if it has none."""
    origin: Origin
    mentor: str
    harness: str
    started: datetime
    start_tree: str
    carried: Carried
    parent: ForkPoint | None
    status: str
    """The result's status, `tampered`, or `unfinished` while there is no result."""
    turns: int
    hint_level: int
    hints: list[int]
    """The level of each hint in the steps that were given."""
    unaided: bool
    rank: tuple[int, ...]
    usage: Usage

    @classmethod
    def of(cls, episode: str, info: EpisodeInfo, result: Result | None, steps: Sequence[Step] = ()) -> "Row":
        """`steps` give `hints`, and the progress of an unfinished episode."""
        so_far = result or summarise(steps, None)
        usage, own_turns = so_far.usage, so_far.total_turns - (info.parent.turn if info.parent else 0)
        if not (usage.input or usage.output or usage.cost):
            # An outside agent's model works without our seeing its tokens: that is unknown, not free.
            usage = Usage(cost=None if own_turns > 0 and info.seat.origin in ("model", "imported") else 0.0)
        chain, milestone, _ = episode.split("/")
        return cls(
            id=episode,
            chain=chain,
            milestone=milestone,
            milestone_key=info.milestone_key,
            feature=redact(info.feature),
            label=info.label,
            who=info.seat.model or info.seat.dev,
            origin=info.seat.origin,
            mentor=info.mentor,
            harness=info.harness,
            started=info.started,
            start_tree=info.start_tree,
            carried=info.carried,
            parent=info.parent,
            status="unfinished" if not result else "tampered" if "tampered" in result.flags else result.status,
            turns=so_far.total_turns,
            hint_level=so_far.max_hint_level,
            hints=[step.mentor_hint.level for step in steps if step.mentor_hint],
            unaided=so_far.unaided,
            rank=tuple(map(int, so_far.rank)),
            usage=usage,
        )

    @property
    def name(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def began(self) -> float:
        """`started` in a form that sorts, even if an imported time has no zone."""
        return self.started.timestamp()

    @property
    def solved(self) -> bool:
        return self.status == "success"

    @property
    def judged(self) -> bool:
        """The tests judged the Dev's work. An `error` is never counted against it."""
        return self.status in ("success", "stuck", "tampered")

    @property
    def attempt(self) -> bool:
        """A whole, judged try at a milestone. Only these count in rates: a fork starts from a chosen moment."""
        return self.judged and self.parent is None

    @property
    def outcome(self) -> str:
        """The status, with a success told apart by its highest hint: `solved`, `l1` ... `l5`."""
        if not self.solved:
            return self.status
        return f"l{self.hint_level}" if self.hint_level else "solved"

    @property
    def tokens(self) -> int:
        return self.usage.input + self.usage.output


class Tally(Struct, kw_only=True):
    """How a set of episodes went, and what it cost. Every episode is paid for, but only attempts count in rates."""

    episodes: int
    attempts: int
    solved: int
    unaided: int
    median_turns: float | None
    usage: Usage
    known_cost: float
    """Of the episodes that have a price. `usage.cost` is unknown unless all do."""

    @property
    def cost(self) -> str:
        return (
            f"over {money(self.known_cost)}" if self.usage.cost is None and self.known_cost else money(self.usage.cost)
        )

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Tally":
        attempts = [row for row in rows if row.attempt]
        usage = total_usage(row.usage for row in rows)
        if any(row.usage.cost is None for row in rows):
            usage = replace(usage, cost=None)
        return cls(
            episodes=len(rows),
            attempts=len(attempts),
            solved=sum(row.solved for row in attempts),
            unaided=sum(row.solved and row.unaided for row in attempts),
            median_turns=median(row.turns for row in attempts) if attempts else None,
            usage=usage,
            known_cost=sum(row.usage.cost or 0 for row in rows),
        )


def read_rows(forge: Forge) -> list[Row]:
    """A row for every episode, without reading any log."""
    return [Row.of(found.id, found.info, found.result()) for found in trajectories(forge)]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
