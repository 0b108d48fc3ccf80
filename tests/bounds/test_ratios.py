"""The limits on ratios of means: known values, an independent recipe, exact coverage, and the pooled summary."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq

from harness.coverage import worst_failure_probability
from riskcert.bounds import pools, ratios
from riskcert.bounds.dirichlet_limit import limit_of_ratio
from riskcert.bounds.dirichlet_tail import log_p_value
from riskcert.bounds.pools import Pools

KINDS = ratios.paired_rows(ratios.F1_ROWS)
# By (label, new, old), from 000 to 111.
COUNTS = np.array([805, 12, 8, 15, 20, 10, 30, 100])


def gap_limit(figures, counts=None, rows=ratios.F1_ROWS, delta=0.05):
    summary = Pools.of(figures, [1, -0.2, -1, 0.2], counts)
    return ratios.mean_of_ratio_gaps([summary], rows=rows, delta=delta)


def test_a_ratio_has_its_known_value():
    summary = Pools.of(np.array([[0, 0.5], [0.1, 0.4], [0.3, 0.3], [0, 0]]), [1, 0], [50, 30, 10, 60])
    assert ratios.mean_of_ratios([summary], top=1, delta=0.05) == pytest.approx(0.2269540, abs=1e-7)
    assert ratios.mean_of_ratios([summary] * 2, top=1, delta=0.1) == pytest.approx(0.2269540, abs=1e-7)


def test_f1_as_a_ratio_is_the_binomial_bound_on_single_rows():
    summary = Pools.of(ratios.F1_ROWS, [1, 0], [800, 25, 35, 140])
    assert 1 - ratios.mean_of_ratios([summary], top=0.5, delta=0.05) == pytest.approx(0.782120, abs=1e-6)


def gain_cell_by_cell(cells):
    """The plain recipe: the challenger's limit at the top of each cell, taken from the cell's bottom."""
    new_a, new_b, old_a, old_b = KINDS.T
    ends = {"denominators": old_b, "counts": COUNTS, "delta": 0.05 / 40}
    low = 1 - limit_of_ratio(numerators=old_b - old_a, **ends)
    edges = np.linspace(low, limit_of_ratio(numerators=old_a, **ends), cells + 1)

    def excess_of_log_p(new, old):
        z = new_a - new * new_b - (old_a - old * old_b)
        return log_p_value(coefficients=z, counts=COUNTS, top=z.max()) - math.log(0.05 * 0.95)

    gains = [edges[cell] - brentq(excess_of_log_p, 0.01, 0.6, (edges[cell + 1],)) for cell in range(cells)]
    return min(gains), min(gains) + edges[1] - edges[0]


def test_a_gain_in_f1_lies_between_the_plain_recipe_and_that_with_cells_of_no_width():
    plain, without_width = gain_cell_by_cell(100)
    assert plain == pytest.approx(0.03712, abs=1e-5)
    assert plain <= -gap_limit(KINDS, COUNTS) <= without_width


@pytest.mark.parametrize("rows", [ratios.F1_ROWS, ratios.PRECISION_ROWS], ids=["f1", "precision"])
def test_a_gap_covers_exactly_on_every_small_sample(rows):
    kinds = ratios.paired_rows(rows)[[2, 6, 7]]

    def true_gap(world):
        new_a, new_b, old_a, old_b = world @ kinds
        return [new_a / new_b - old_a / old_b if old_b else -1]

    def bounds_of(sample):
        return [gap_limit(sample, rows=rows, delta=0.3)]

    assert 0.05 < worst_failure_probability(bounds_of, true_gap, kinds, n=7, steps=20) <= 0.3


def many_groups(n=1500):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(rng.integers(20, 60, n), rng.dirichlet(COUNTS / 50, n))
    return counts @ KINDS / counts.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("most", [8, 1024])
def test_pooling_bounds_the_summary_and_only_raises_the_limits(monkeypatch, most):
    figures = many_groups()

    def limits(most):
        monkeypatch.setattr(pools, "MOST_POOLS", most)
        summary = Pools.of(figures[:, :2], [1, -0.17])
        assert len(summary.counts) <= most
        return np.array([ratios.mean_of_ratios([summary], top=0.5, delta=0.05), gap_limit(figures)])

    new_a, new_b, old_a, old_b = figures.sum(axis=0)
    observed = np.array([new_a / new_b, new_a / new_b - old_a / old_b])
    widening = (limits(most) - observed) / (limits(10**6) - observed)
    assert (widening >= 1).all()
    assert most == 8 or (widening < 1.2).all()


def test_the_summary_ignores_the_order_of_the_units():
    first, second = (
        pools.packed([Pools.of(each, [1, -0.2, -1, 0.3])]) for each in (many_groups(), many_groups()[::-1])
    )
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_no_units_or_no_prior_mass_give_the_whole_range():
    assert gap_limit(np.zeros((3, 4))) == 1
    summary = Pools.of(KINDS, [1, 0, -1, 0], COUNTS)
    assert ratios.mean_of_ratio_gaps([summary], rows=ratios.F1_ROWS, delta=0.05, log_prior=-np.inf) == 1
