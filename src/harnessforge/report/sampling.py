"""Picks the episodes that a person should read next."""

from collections.abc import Collection, Sequence
from itertools import zip_longest

from harnessforge.records.files import digest
from harnessforge.report.rows import Row, grouped


def varied_sample(rows: Sequence[Row], size: int, suspected: Collection[str] = ()) -> list[Row]:
    """Up to `size` rows, taken in turn from each outcome and, within it, from each repository.

    A plain random sample of ten would seldom hold the rare kinds, and those are the ones that teach something.
    Within a kind the order is arbitrary but fixed, so an interrupted review goes on with the same episodes.
    """
    shuffled = sorted(rows, key=lambda row: digest(row.id))
    kinds = grouped(shuffled, lambda row: (row.id in suspected, row.parent is not None, row.outcome))
    # Suspected memory first, and forks last.
    ordered = [kinds[kind] for kind in sorted(kinds, key=lambda kind: (not kind[0], kind[1]))]
    return _in_turn([_in_turn(list(grouped(kind, lambda row: row.chain).values())) for kind in ordered])[:size]


def _in_turn(groups: Sequence[Sequence[Row]]) -> list[Row]:
    return [row for layer in zip_longest(*groups) for row in layer if row is not None]
