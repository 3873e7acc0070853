"""The four ablation sets. The arms of a set hold about the same number of tokens, so only their source differs."""

from collections.abc import Callable, Iterator, Sequence

from harnessforge.distill.selection import Kept
from harnessforge.records.datasets import Ablation, Arm
from harnessforge.records.files import digest

Arms = dict[str, list[Kept]]
_TOLERANCE = 0.05


def ablations(rows: Sequence[Kept]) -> Iterator[tuple[Ablation, Arms]]:
    """`rows` are the SFT rows of the training split. A fork is neither mentored nor unmentored, and is left out."""
    whole = [row for row in rows if not row.case.facts.fork_turn]
    imported, ours = _parted(whole, lambda row: row.case.facts.origin == "imported")
    long, single = _parted(
        [r for r in ours if r.case.work], lambda r: bool(r.case.work and r.case.work.chain.plan.bundled)
    )
    mentored, alone = _parted(ours, lambda row: row.case.facts.mentored)
    both = "Collect solved episodes with `run`, and bring in solved ones with `import`."
    yield _matched(
        "long_vs_single",
        {"long": long, "single": single},
        "Run a chain planned as usual, and one planned with `--no-bundle`.",
    )
    yield _matched(
        "mentor_vs_none",
        {"mentor": mentored, "no_mentor": alone},
        "Run with the Mentor, and again with `--mentor off` under another label.",
    )
    yield _matched("ours_vs_imported", {"ours": ours, "imported": imported}, both)
    yield _matched("mixed_vs_alone", {"ours": ours, "imported": imported}, both, mixed=True)


def _parted(rows: Sequence[Kept], test: Callable[[Kept], bool]) -> tuple[list[Kept], list[Kept]]:
    return [row for row in rows if test(row)], [row for row in rows if not test(row)]


def _tokens(rows: Sequence[Kept]) -> int:
    return sum(row.body.tokens for row in rows)


def _matched(name: str, pools: Arms, advice: str, *, mixed: bool = False) -> tuple[Ablation, Arms]:
    if not all(pools.values()):
        return Ablation(name=name, missing=advice), {}
    budget = min(map(_tokens, pools.values()))
    arms = {arm: _filled(pool, budget) for arm, pool in pools.items()}
    if mixed:
        first = _filled(arms["ours"], budget // 2)
        second = _filled(arms["imported"], budget - _tokens(first))
        arms["mixed"] = first + second if first and second else []
    if any(abs(_tokens(rows) - budget) > _TOLERANCE * budget for rows in arms.values()):
        return Ablation(name=name, missing=f"There are too few rows to match the arms within {_TOLERANCE:.0%}."), {}
    listed = [
        Arm(name=arm, file=f"datasets/ablations/{name}/{arm}.jsonl", rows=len(rows), tokens=_tokens(rows))
        for arm, rows in arms.items()
    ]
    return Ablation(name=name, arms=listed), arms


def _filled(pool: Sequence[Kept], budget: int) -> list[Kept]:
    """Whole rows, in an order that looks random and never changes, as near to `budget` as they come."""
    taken, left = [], []
    for row in sorted(pool, key=lambda row: digest(row.head.id)):
        if row.body.tokens <= budget:
            taken.append(row)
            budget -= row.body.tokens
        else:
            left.append(row)
    nearest = min(left, key=lambda row: row.body.tokens, default=None)
    return [*taken, nearest] if nearest and nearest.body.tokens < 2 * budget else taken
