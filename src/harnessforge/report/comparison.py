"""Two runs on the same milestones.

The milestone is the unit. Its rollouts share a task, so they are averaged first, and never counted as more evidence.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from msgspec import Struct

from harnessforge.errors import InputError
from harnessforge.records.files import Record
from harnessforge.report.intervals import MIN_PAIRS, mean_interval, rate_interval
from harnessforge.report.rows import Row, grouped
from harnessforge.report.words import counted

Unit = Literal["rate", "turns", "tokens", "usd"]


class Measure(Struct, kw_only=True):
    """Means over milestones. All values are None where they are unknown, such as the cost of an unpriced model."""

    name: str
    unit: Unit
    milestones: int
    a: float | None = None
    b: float | None = None
    difference: float | None = None
    """B minus A."""
    low: float | None = None
    high: float | None = None
    """The 95% interval of the difference; None on too few milestones."""

    @property
    def clear(self) -> bool:
        """The interval leaves out zero."""
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


class Side(Struct, kw_only=True):
    name: str
    who: list[str]
    episodes: int
    """Those that count: whole, judged attempts at milestones that both sides tried."""
    left_out: dict[str, int]


class Comparison(Record, kw_only=True):
    a: Side
    b: Side
    milestones: int
    measures: list[Measure]
    notes: list[str]


class _Pair(NamedTuple):
    a: list[Row]
    b: list[Row]


def compare_rows(rows: Sequence[Row], a: str, b: str) -> Comparison:
    """Compares the episodes that `a` and `b` name, each a run's label or else a model."""
    first, second = _named(rows, a), _named(rows, b)
    if {row.id for row in first if row.parent is None} & {row.id for row in second}:
        raise InputError(f"{a!r} and {b!r} share episodes. Name two different runs.")
    tried_a, tried_b = (grouped((row for row in side if row.attempt), _milestone) for side in (first, second))
    pairs = [_Pair(tried_a[key], tried_b[key]) for key in tried_a if key in tried_b]
    if not pairs:
        raise InputError(f"{a!r} and {b!r} have finished no milestone in common. Run both on the same chain.")
    used = _Pair([row for pair in pairs for row in pair.a], [row for pair in pairs for row in pair.b])
    return Comparison(
        a=_side(a, first, used.a),
        b=_side(b, second, used.b),
        milestones=len(pairs),
        measures=_measures(pairs),
        notes=[*_evidence_notes(pairs), *_setting_notes(used)],
    )


def _named(rows: Sequence[Row], name: str) -> list[Row]:
    if found := [row for row in rows if row.label == name] or [row for row in rows if row.who == name]:
        return found
    labels = ", ".join(sorted({row.label for row in rows if row.parent is None})) or "none"
    raise InputError(f"No run or model is named {name!r} (runs: {labels}). Name a run with `run --label`.")


def _milestone(row: Row) -> tuple[str, str]:
    """An id may have been given to other work since; the key names the work itself."""
    return row.chain, row.milestone_key or row.milestone


def _side(name: str, rows: Sequence[Row], used: Sequence[Row]) -> Side:
    ids = {row.id for row in used}
    reasons = ("fork" if row.parent else "unpaired" if row.judged else row.status for row in rows if row.id not in ids)
    who = sorted({row.who for row in used})
    return Side(name=name, who=who, episodes=len(used), left_out=dict(sorted(Counter(reasons).items())))


def _measures(pairs: Sequence[_Pair]) -> list[Measure]:
    # Giving up early takes few turns too, so turns are also compared where both sides did the work.
    solved = [_Pair(*([row for row in side if row.solved] for side in pair)) for pair in pairs]
    return [
        _measure("Solved", "rate", pairs, lambda row: row.solved),
        _measure("Solved without hints", "rate", pairs, lambda row: row.solved and not row.hint_level),
        _measure("Solved with no help at all", "rate", pairs, lambda row: row.solved and row.unaided),
        _measure("Turns", "turns", pairs, lambda row: row.turns),
        _measure("Turns where both solved", "turns", [pair for pair in solved if all(pair)], lambda row: row.turns),
        _measure("Tokens", "tokens", pairs, lambda row: row.tokens or None),
        _measure("Cost", "usd", pairs, lambda row: row.usage.cost),
    ]


def _measure(name: str, unit: Unit, pairs: Sequence[_Pair], value: Callable[[Row], float | None]) -> Measure:
    a, b = _means([pair.a for pair in pairs], value), _means([pair.b for pair in pairs], value)
    measure = Measure(name=name, unit=unit, milestones=len(pairs), a=fmean(a) if a else None, b=fmean(b) if b else None)
    if a and b:
        differences = [after - before for before, after in zip(a, b, strict=True)]
        measure.difference = fmean(differences)
        if interval := (rate_interval if unit == "rate" else mean_interval)(differences):
            measure.low, measure.high = interval
    return measure


def _means(milestones: Sequence[Sequence[Row]], value: Callable[[Row], float | None]) -> list[float]:
    """Each milestone's mean; nothing if any value is unknown, since a mean of the rest would pass for the whole."""
    if any(value(row) is None for rows in milestones for row in rows):
        return []
    return [fmean(value(row) or 0 for row in rows) for rows in milestones]


def _evidence_notes(pairs: Sequence[_Pair]) -> Iterator[str]:
    if len(pairs) < MIN_PAIRS:
        yield f"A 95% interval needs {MIN_PAIRS} milestones or more. More rollouts of the same ones do not add any."
    else:
        chains = counted(len({pair.a[0].chain for pair in pairs}), "repository", "repositories")
        yield f"The intervals speak for milestones like these, from {chains}. Other repositories may differ by more."
    if moved := sum({row.start_tree for row in pair.a} != {row.start_tree for row in pair.b} for pair in pairs):
        yield (
            f"On {counted(moved, 'milestone')} the sides started from different code, since each carries its own work "
            "forward. `run --milestone` gives both the same start."
        )


def _setting_notes(used: _Pair) -> Iterator[str]:
    if origins := sorted({row.origin for row in (*used.a, *used.b)} - {"model", "imported"}):
        yield f"Some episodes are {' or '.join(origins)} ones, which measure no model."
    for what, field in (("Mentor", "mentor"), ("harness level", "harness")):
        a, b = (", ".join(sorted({getattr(row, field) for row in side})) for side in used)
        if a != b:
            yield f"The {what} differs: {a} in A, {b} in B."
    for name, side in zip("AB", used, strict=True):
        if len({(row.who, row.mentor, row.harness) for row in side}) > 1:
            yield f"{name} mixes several models or settings. Give each run its own --label."
