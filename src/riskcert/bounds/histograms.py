"""Small histograms that can stand for the losses in the Dirichlet limit. docs/proofs.md says why they can."""

import heapq

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riskcert.bounds._checks import count, unit
from riskcert.bounds.dirichlet_limit import dirichlet, distinct_levels
from riskcert.bounds.dirichlet_tail import single
from riskcert.checks import Floats

Integers = NDArray[np.int64]

_NOISE = 1e-12  # Values this close are taken for one value that was summed in different orders.
_CHOICES_PER_LEVEL = 16


def histogram(losses: ArrayLike, *, most_levels: int = 128) -> tuple[Floats, Integers]:
    """Rising values and their counts, with every loss rounded up. Their limit is valid at every delta.

    With at most `most_levels` distinct losses, nothing moves by more than floating-point noise. Otherwise the limit
    rises by about the mean rounding, which does not shrink with n as the margin does. For losses spread evenly, that
    is about sqrt(n) / most_levels of the margin at delta = 0.05. `tight_histogram` avoids this cost.
    """
    levels, weights = distinct_levels(unit("losses", losses), None)
    ends = _bin_ends(levels, weights, most_levels)
    return levels[ends], _bin_sums(weights, ends).astype(np.int64)


def tight_histogram(
    losses: ArrayLike, *, delta: float, log_prior: float = 0.0, most_levels: int = 128
) -> tuple[Floats, Integers]:
    """A histogram whose limit is at least that of the losses, and barely more, **at this delta and prior only**.

    It has the bins of `histogram`. Each value starts at the mean of its bin, and moves towards the bin's top until the
    limit is seen to be high enough. It says nothing of another delta, of a lower limit or of a p-value.
    """
    checked = unit("losses", losses)
    levels, weights = distinct_levels(checked, None)
    ends = _bin_ends(levels, weights, most_levels)
    tops = levels[ends]
    counts = _bin_sums(weights, ends).astype(np.int64)
    means = np.minimum(_bin_sums(weights * levels, ends) / counts, tops)
    mean_rounding = float(counts @ (tops - means)) / max(checked.size, 1)
    if mean_rounding <= 10 * _NOISE:
        return tops, counts

    needed = dirichlet(values=checked, delta=delta, log_prior=log_prior)
    lift = 0.0
    for attempt in range(8):
        values = np.minimum(means + lift * (tops - means), tops)
        shortfall = needed - dirichlet(values=values, counts=counts, delta=delta, log_prior=log_prior)
        if shortfall <= 0:
            return values, counts
        # The limit rises about as fast as the mean does. Each attempt overshoots further, in case it is slower.
        lift += 1.25 * 2**attempt * shortfall / mean_rounding
    return tops, counts


def _bin_sums(amounts: Floats, ends: Integers) -> Floats:
    return np.add.reduceat(amounts, np.concatenate(([0], ends + 1))[:-1])


def _bin_ends(levels: Floats, weights: Floats, most_levels: int) -> Integers:
    """The position among the distinct, rising `levels` of the top of each bin."""
    most_levels = int(single("most_levels", count("most_levels", most_levels)))
    ends = np.flatnonzero(np.diff(levels, append=np.inf) > _NOISE)
    if ends.size <= most_levels:
        starts = np.concatenate(([0], ends + 1))[:-1]
        # A long chain of close values is a real spread, and not noise.
        if (levels[ends] - levels[starts] <= 10 * _NOISE).all():
            return ends
    ranks = np.cumsum(weights)
    choices = _possible_ends(levels, ranks, _CHOICES_PER_LEVEL * most_levels)
    return choices[_split_greedily(levels[choices], ranks[choices], most_levels)]


def _possible_ends(levels: Floats, ranks: Floats, size: int) -> Integers:
    """A shortlist of positions, evenly spaced in rank for the bulk and in value for the outliers."""
    if levels.size <= size:
        return np.arange(levels.size)
    by_rank = np.searchsorted(ranks, np.linspace(1, ranks[-1], size))
    by_value = np.searchsorted(levels, np.linspace(levels[0], levels[-1], size), side="right") - 1
    return np.unique(np.concatenate((by_rank, by_value, [levels.size - 1])))


def _split_greedily(levels: Floats, ranks: Floats, most_levels: int) -> Integers:
    """Start from one bin, and each time make the cut that lowers the sum of the rounded losses most."""
    cuts: list[tuple[float, int, int, int]] = []

    def offer_best_cut(first: int, last: int) -> None:
        if first < last:
            earlier = ranks[first - 1] if first else 0.0
            savings = (ranks[first:last] - earlier) * (levels[last] - levels[first:last])
            best = int(savings.argmax())
            heapq.heappush(cuts, (-float(savings[best]), first, first + best, last))

    ends = [levels.size - 1]
    offer_best_cut(0, levels.size - 1)
    while cuts and len(ends) < most_levels:
        _, first, cut, last = heapq.heappop(cuts)
        ends.append(cut)
        offer_best_cut(first, cut)
        offer_best_cut(cut + 1, last)
    return np.sort(ends)
