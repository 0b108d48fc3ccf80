"""Units that each give several figures, as a summary of bounded size. docs/proofs.md has the proofs."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds._checks import count, unit, within
from riskcert.bounds.dirichlet_tail import log_tail
from riskcert.checks import Floats, Indices
from riskcert.errors import InputError

# Stored certificates are redone from their data, so these are part of the format.
MOST_POOLS = 1024
_STEPS = [2.0 ** (power / 2) for power in range(-60, 5)]
_SIDE_WEIGHT = 1 / 16  # How much each figure counts in forming the pools, beside the direction that matters most.
_OFFSET = 0.381966  # It keeps simple fractions off the borders between pools.
_RIDGE = 1e-6
_RESIDUAL_SHARE = 0.01  # This share of the level pays for the differences within the pools.


@dataclass(frozen=True, eq=False)
class Pools:
    """Independent units, with figures from 0 to 1. Those whose figures are all 0 affect no limit, and are left out.

    Attributes
    ----------
    means, counts : for each pool, a row with its units' mean figures, and how many units it holds.
    scatter : no less than the sum of r r' over the units, where r is what a unit differs by from its pool's mean.
    leverage : no less than any unit's r' scatter^-1 r. It is 0 if the units in each pool are equal.
    """

    means: Floats
    counts: Floats
    scatter: Floats
    leverage: float

    @classmethod
    def of(cls, figures: Floats, direction: ArrayLike, counts: ArrayLike | None = None) -> "Pools":
        """From a row of figures for each unit, in any order. `direction` is about the combination to be tested."""
        counts = np.ones(len(figures)) if counts is None else np.asarray(counts, np.float64)
        matters = figures.any(axis=1) & (counts > 0)
        distinct, places = _distinct_rows(figures[matters])
        repeats = np.bincount(places, counts[matters], len(distinct)).astype(np.float64)
        if len(distinct) <= MOST_POOLS:
            return cls(distinct, repeats, np.zeros((figures.shape[1], figures.shape[1])), 0.0)
        return cls._pooled(distinct, repeats, _pool_numbers(distinct, np.asarray(direction, np.float64).round(3)))

    @classmethod
    def _pooled(cls, figures: Floats, repeats: Floats, pools: Indices) -> "Pools":
        counts = np.bincount(pools, repeats).astype(np.float64)
        means = np.column_stack([np.bincount(pools, repeats * column) / counts for column in figures.T])
        residuals = figures - means[pools]
        scatter = (residuals.T * repeats) @ residuals
        # The ridge makes the matrix safe to invert, and covers the rounding of the means.
        scatter += _RIDGE * (np.trace(scatter) + _RIDGE) * np.eye(len(scatter))
        leverages = (residuals * np.linalg.solve(scatter, residuals.T).T).sum(axis=1)
        return cls(np.minimum(means, 1.0), counts, scatter, float(leverages.max()) + _RIDGE)

    @property
    def totals(self) -> Floats:
        """Each figure's sum over the units."""
        return self.counts @ self.means

    def log_p(self, combinations: Floats, top: float, nats: float) -> float:
        """An upper bound on the log of the Dirichlet p-value of z = combination @ figures, where z cannot exceed `top`.

        It holds for each row of `combinations`, and for any weighted mean of them. It is sharpest near -`nats`.
        """
        z = (self.means @ combinations.T).max(axis=1)
        top = float(z.max(initial=top))
        if self.leverage == 0:
            return log_tail(z, self.counts, top)
        spare_nats = nats - math.log(_RESIDUAL_SHARE)
        n = float(self.counts.sum()) + 1
        if n <= 4 * spare_nats:
            return 0.0
        norm = math.sqrt(max(combination @ self.scatter @ combination for combination in combinations))
        excess = norm * (math.sqrt(2 * spare_nats) + spare_nats * math.sqrt(self.leverage))
        allowance = excess / (n - math.sqrt(2 * spare_nats * n)) * (1 + 1e-6)
        return float(np.logaddexp(log_tail(z + allowance, self.counts, top + allowance), -spare_nats))


def packed(parts: Sequence[Pools]) -> dict[str, Any]:
    """Several summaries end to end, as the flat lists that a step can hold."""
    return {
        "levels": [len(part.counts) for part in parts],
        "means": np.concatenate([part.means.ravel() for part in parts]),
        "repeats": np.concatenate([part.counts for part in parts]).astype(np.int64),
        "scatters": np.concatenate([part.scatter.ravel() for part in parts]),
        "leverages": [part.leverage for part in parts],
    }


def unpacked(
    width: int, *, levels: ArrayLike, means: ArrayLike, repeats: ArrayLike, scatters: ArrayLike, leverages: ArrayLike
) -> list[Pools]:
    """The summaries that were `packed`, of units with `width` figures."""
    sizes = count("levels", levels, smallest=0).astype(np.intp)
    rows, counts = unit("means", means).reshape(-1, width), count("repeats", repeats)
    if not sizes.size or not sizes.sum() == len(rows) == len(counts):
        raise InputError("levels, means and repeats do not describe the same pools. Give what `packed` returns.")
    matrices = within("scatters", scatters, -1e100, 1e100, "finite").reshape(len(sizes), width, width)
    reaches = within("leverages", leverages, 0, 2, "between 0 and 2").tolist()
    borders = np.cumsum(sizes)[:-1]
    parts = zip(np.split(rows, borders), np.split(counts, borders), matrices, reaches, strict=True)
    return [Pools(*part) for part in parts]


def _distinct_rows(rows: Floats) -> tuple[Floats, Indices]:
    """The rows that occur, in order, and each row's place among them. It is much faster than `np.unique` on rows."""
    order = np.lexsort(rows.T)
    is_first = np.diff(rows[order], axis=0, prepend=np.nan).any(axis=1)
    places = np.empty(len(rows), np.intp)
    places[order] = np.cumsum(is_first) - 1
    return rows[order[is_first]], places


def _pool_numbers(figures: Floats, direction: Floats) -> Indices:
    """Each unit's cell, on a fine grid of which at most `MOST_POOLS` cells are filled."""
    positions = np.column_stack([(figures * direction).sum(axis=1), figures * _SIDE_WEIGHT])

    def cells(step: float) -> Indices:
        return _distinct_rows(np.floor(positions / step + _OFFSET))[1]

    return cells(_STEPS[bisect_left(_STEPS, True, key=lambda step: cells(step).max() < MOST_POOLS)])
