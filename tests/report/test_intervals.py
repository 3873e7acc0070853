import random
from itertools import product
from math import comb
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnessforge.report.intervals import mean_interval, rate_interval

rate_differences = st.lists(st.sampled_from([-1, -0.5, -0.25, 0, 0, 0.25, 0.5, 1]), min_size=6, max_size=13)


def test_five_milestones_give_no_interval_however_well_they_agree():
    assert rate_interval([1] * 5) is None
    assert mean_interval([-20] * 5) is None


def test_six_wins_of_six_leave_out_zero_but_are_not_certainty():
    low, high = rate_interval([1] * 6)
    assert 0 < low < 0.5
    assert high == 1


def test_milestones_that_all_tie_do_not_prove_the_runs_equal():
    low, high = rate_interval([0] * 10)
    assert low < -0.2
    assert high > 0.2


def test_the_ends_are_where_the_sign_flip_test_starts_to_reject():
    differences = [3.1, -1.7, 8.3, 4.9, 0.2, 12.6, 5.55, -2.05, 7.01]

    def p_value(mean):
        centred = [difference - mean for difference in differences]
        sums = [sum(map(float.__mul__, centred, signs)) for signs in product((1.0, -1.0), repeat=len(centred))]
        return fmean(abs(total) >= abs(sum(centred)) - 1e-12 for total in sums)

    low, high = mean_interval(differences)
    assert min(p_value(low + 1e-6), p_value(high - 1e-6)) > 0.05
    assert max(p_value(low - 1e-6), p_value(high + 1e-6)) <= 0.05


@given(rate_differences, st.randoms())
def test_an_interval_holds_the_mean_in_any_order_and_mirrors_when_the_sides_swap(differences, chance):
    low, high = rate_interval(differences)
    assert -1 <= low <= fmean(differences) <= high <= 1
    assert rate_interval(chance.sample(differences, len(differences))) == pytest.approx((low, high))
    assert rate_interval([-difference for difference in differences]) == pytest.approx((-high, -low))


@pytest.mark.parametrize("size", [6, 8, 10])
def test_exact_coverage_with_one_rollout_a_side_is_near_95_percent_even_at_its_worst(size):
    outcomes = [(wins, losses) for wins in range(size + 1) for losses in range(size + 1 - wins)]
    intervals = {(w, k): rate_interval([1] * w + [-1] * k + [0] * (size - w - k)) for w, k in outcomes}
    for win, loss in ((w / 20, k / 20) for w in range(21) for k in range(21 - w)):
        covered = sum(
            comb(size, w) * comb(size - w, k) * win**w * loss**k * (1 - win - loss) ** (size - w - k)
            for (w, k), (low, high) in intervals.items()
            if low - 1e-9 <= win - loss <= high + 1e-9
        )
        assert covered >= 0.935, (win, loss)


def test_many_milestones_agree_with_the_textbook_interval():
    chance = random.Random(3)
    differences = [chance.gauss(4, 10) for _ in range(100)]
    low, high = mean_interval(differences)
    assert (low + high) / 2 == pytest.approx(fmean(differences), abs=0.15)
    assert (high - low) / 2 == pytest.approx(1.98, rel=0.15)
