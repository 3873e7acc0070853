"""95% intervals for the mean of paired differences, one difference for each milestone.

The usual t and bootstrap intervals shrink to a point when a few milestones happen to agree. These do not.
"""

import random
from collections.abc import Iterable, Sequence
from itertools import compress, product
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

TAIL = 0.025
MIN_PAIRS = 6
"""Five milestones all favour one side by chance 1 time in 16, so they cannot carry a 95% interval."""
_ALL_SUBSETS_UP_TO = 12


class Interval(NamedTuple):
    low: float
    high: float


def mean_interval(differences: Sequence[float]) -> Interval | None:
    """The means that a paired sign-flip test accepts; None under `MIN_PAIRS` differences.

    The means of the subsets of the differences cut the line into equally likely parts (Hartigan's typical values).
    """
    if len(differences) < MIN_PAIRS:
        return None
    ordered = sorted(differences)
    means = sorted(sum(compress(ordered, picks)) / sum(picks) for picks in _subsets(len(ordered)) if any(picks))
    outside = int(TAIL * (len(means) + 1))
    return Interval(means[outside - 1], means[-outside])


def rate_interval(differences: Sequence[float]) -> Interval | None:
    """For differences between rates, where ties are common: `mean_interval`, widened to an adjusted Wald interval.

    The adjustment adds one milestone that each side wins outright (Bonett and Price's), and half a milestone for
    continuity, without which a few all-or-nothing outcomes are covered only 92 times in 100.
    """
    if (flipped := mean_interval(differences)) is None:
        return None
    padded = [*differences, -1.0, 1.0]
    centre, size = fmean(padded), len(padded)
    margin = NormalDist().inv_cdf(1 - TAIL) * stdev(padded) / size**0.5 + 0.5 / size
    return Interval(max(-1.0, min(flipped.low, centre - margin)), min(1.0, max(flipped.high, centre + margin)))


def _subsets(size: int) -> Iterable[Sequence[int]]:
    if size <= _ALL_SUBSETS_UP_TO:
        return product((0, 1), repeat=size)
    chance, lowest_bit = random.Random(0), bytes(byte & 1 for byte in range(256))
    drawn = [chance.randbytes(size).translate(lowest_bit) for _ in range(2**_ALL_SUBSETS_UP_TO // 2)]
    # Each with its mirror image, so that swapping the two sides only flips the interval's sign.
    return [*drawn, *(picks[::-1] for picks in drawn)]
