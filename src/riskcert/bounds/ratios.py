"""Dirichlet limits on ratios of means, on their average, and on a difference of two. docs/proofs.md has the proofs.

A unit gives figures 0 <= A <= B <= 1, and the loss is E A / E B. For a difference it gives A and B for a challenger,
and then for a baseline.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from riskcert.bounds._checks import PAD
from riskcert.bounds.dirichlet_limit import _first_rejected, _single_surprise, limit_of_ratio
from riskcert.bounds.pools import Pools
from riskcert.checks import Floats

# (A, B) for a row that is a true negative, a false positive, a false negative and a true positive.
PRECISION_ROWS = np.array([[0, 0], [1, 1], [0, 0], [0, 1]], np.float64)
F1_ROWS = np.array([[0, 0], [0.5, 0.5], [0.5, 0.5], [0, 1]])

_END_SHARE = 1 / 40  # This share of the level pays for each end of the interval for the baseline's loss.
_CELLS = 32
# The cells at the ends come first, since one of them usually gives the limit. The others then need only one test each.
_CELL_ORDER = sorted(range(_CELLS), key=lambda cell: (0 < cell < _CELLS - 1, cell * 13 % _CELLS))
_LEAST_TOP = 1e-9
_A, _B = np.eye(2)


def paired_rows(rows: Floats) -> Floats:
    """The figures of the eight kinds of row, at 4 x label + 2 x the challenger's flag + the baseline's flag."""
    kinds = [(label, first, second) for label in (0, 1) for first in (0, 1) for second in (0, 1)]
    return np.array([[*rows[2 * label + first], *rows[2 * label + second]] for label, first, second in kinds])


def mean_of_ratios(parts: Sequence[Pools], *, top: float, delta: float, log_prior: float = 0.0) -> float:
    """An upper limit on the mean of several ratios, each of which gets an equal share of delta.

    No A may be able to exceed `top`, seen or not. A ratio whose B was always 0 counts as 1.
    """
    nats = _single_surprise(delta, log_prior) + math.log(len(parts))
    return _mean([_ratio_limit(part, _A, _B, top, nats) for part in parts])


def median_of_limits(samples: Sequence[Pools], *, delta: float, log_prior: float = 0.0) -> float:
    """An upper limit on one ratio from several samples of it, which may depend on each other in any way.

    It fails only if most of their limits do, so by Markov's inequality each may take a little over half of delta.
    """
    majority = len(samples) // 2 + 1
    nats = _single_surprise(delta, log_prior) + math.log(len(samples) / majority)
    return sorted(_ratio_limit(sample, _A, _B, 1.0, nats) for sample in samples)[majority - 1]


def mean_of_ratio_gaps(parts: Sequence[Pools], *, rows: Floats, delta: float, log_prior: float = 0.0) -> float:
    """An upper limit on the mean, over `parts`, of the challenger's ratio minus the baseline's.

    Each unit must be a mean over rows, and `rows` lists what a row can give one model, as `F1_ROWS` does.
    """
    nats = _single_surprise(delta, log_prior) + math.log(len(parts))
    return _mean([_gap_limit(part, rows, nats) for part in parts])


def observed_ratio(totals: Sequence[Floats]) -> float:
    """The mean of sum A / sum B over the parts that have one, from each part's two sums; NaN if none has."""
    ratios = [min(above / below, 1.0) for above, below in totals if below > 0]
    return math.fsum(ratios) / len(ratios) if ratios else math.nan


def _mean(limits: Sequence[float]) -> float:
    return min(math.fsum(limits) / len(limits) + PAD, 1.0)


def _ratio_limit(pools: Pools, numerator: Floats, denominator: Floats, top: float, nats: float) -> float:
    """The limit on E(numerator @ figures) / E(denominator @ figures)."""
    below = pools.means @ denominator
    above = np.clip(pools.means @ numerator, 0, below)
    if nats == math.inf or (above == below).all():
        return 1.0
    if pools.leverage == 0:
        # The level goes in as a prior mass, because exp(-nats) can underflow.
        return limit_of_ratio(
            numerators=above,
            denominators=below,
            counts=pools.counts,
            top_denominator=top,
            delta=0.5,
            log_prior=min(math.log(2) - nats, 0.0),
        )

    def log_p(u: float) -> float:
        return pools.log_p(np.array([numerator - u * denominator]), max((1 - u) * top, _LEAST_TOP), nats)

    total = float(pools.counts @ below) + top
    centre = float(pools.counts @ above) / total
    spread = math.sqrt(pools.counts @ (above - centre * below) ** 2 + top**2) / total
    return min(_first_rejected(log_p, nats * (1 + PAD), centre, spread) + PAD, 1.0)


def _gap_limit(pools: Pools, rows: Floats, nats: float) -> float:
    """The greatest difference that is not rejected for some plausible loss of the baseline's."""
    if nats == math.inf:
        return 1.0
    totals = pools.totals
    # The limit is never put below the observed difference, so no cell needs a search below it.
    observed = observed_ratio([totals[:2]]) - observed_ratio([totals[2:]])
    limit = 0.0 if math.isnan(observed) else observed
    spread = 1 / math.sqrt(totals[1] + 1) / 8
    edges = np.linspace(*_baseline_interval(pools, rows, nats - math.log(_END_SHARE)), _CELLS + 1)
    test_nats = (nats - math.log1p(-2 * _END_SHARE)) * (1 + PAD)
    kinds = paired_rows(rows)
    for cell in _CELL_ORDER:
        ends = edges[cell : cell + 2]
        largest = 1 - float(ends[0])
        log_p = partial(_log_p_of_gap, pools, kinds, ends, test_nats)
        if limit < largest and log_p((1 + limit) / 2) > -test_nats:
            halved = _first_rejected(log_p, test_nats, (1 + limit) / 2, spread)
            limit = max(limit, min(2 * halved - 1, largest))
    return min(limit + 4 * PAD, 1.0)


def _baseline_interval(pools: Pools, rows: Floats, nats: float) -> tuple[float, float]:
    """Limits on the baseline's loss. The lower one is one minus the upper limit for B - A."""
    wrong, counted = np.array([0.0, 0.0, 1.0, 0.0]), np.array([0.0, 0.0, 0.0, 1.0])
    upper = _ratio_limit(pools, wrong, counted, float(rows[:, 0].max()), nats)
    return 1 - _ratio_limit(pools, counted - wrong, counted, 1.0, nats), upper


def _log_p_of_gap(pools: Pools, kinds: Floats, ends: Floats, nats: float, halved: float) -> float:
    """ln p for the difference 2 `halved` - 1, at the worst loss of the baseline's between the two `ends`."""
    difference = 2 * halved - 1
    combinations = np.array([[1, -(baseline + difference), -1, baseline] for baseline in ends])
    top = max(float((kinds @ combinations.T).max()), _LEAST_TOP)
    return pools.log_p(combinations, top, nats)
