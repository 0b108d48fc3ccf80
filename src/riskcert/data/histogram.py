"""Losses as a histogram of bounded size, which is all that the Dirichlet limit needs of them."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Measurement
from riskcert.checks import Floats

# Stored certificates are redone from their data, so these are part of the format.
MOST_LEVELS = 1024
_DIGITS = 1e12  # Losses that differ only by the order of a sum fall on one level.
_NOISE = 1e-3  # of the last of those digits
_STEPS = [2.0**power for power in range(-40, 1)]


@dataclass(frozen=True, eq=False)
class Histogram:
    """Losses in [0, 1], rounded up. It depends neither on their order nor on the pieces that it was added up from.

    Attributes
    ----------
    values, counts : the levels that occur, rising, and how many losses lie on each.
    total : the sum of the losses before they were rounded.
    rounding : the step of the finest grid on which they fill at most `MOST_LEVELS` levels; 0 if they need no grid.
    """

    values: Floats
    counts: NDArray[np.int64]
    total: float
    rounding: float = 0.0

    @classmethod
    def of(cls, losses: Floats) -> "Histogram":
        levels = np.clip(np.ceil(np.sort(losses) * _DIGITS - _NOISE) / _DIGITS, 0, 1) + 0.0  # Adding 0 mends a -0.
        return _bounded(levels, np.ones(len(levels), np.int64), float(np.sum(losses)), 0.0)

    @classmethod
    def of_errors(cls, errors: float, n: int) -> "Histogram":
        """For n losses of 0 or 1."""
        counts = np.array([n - round(errors), round(errors)])
        return cls(np.array([0.0, 1.0])[counts > 0], counts[counts > 0], float(errors))

    def __add__(self, other: "Histogram") -> "Histogram":
        values = np.concatenate([self.values, other.values])
        counts = np.concatenate([self.counts, other.counts])
        order = np.argsort(values, kind="stable")
        return _bounded(values[order], counts[order], self.total + other.total, max(self.rounding, other.rounding))

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def mean(self) -> float:
        return min(max(self.total / self.n, 0.0), 1.0)

    @property
    def inputs(self) -> dict[str, Any]:
        """What the rule "dirichlet" takes of it, besides n and the mean."""
        return {"values": self.values, "counts": self.counts, "rounding": self.rounding}

    def coarsened(self, most: int) -> "Histogram":
        """The same losses on at most so many levels."""
        return _bounded(self.values, self.counts, self.total, self.rounding, most)

    def measurement(self, price: float) -> Measurement:
        return Measurement(self.n, self.mean, price, further=self.inputs)


EMPTY = Histogram(np.zeros(0), np.zeros(0, np.int64), 0.0)


def _bounded(
    values: Floats, counts: NDArray[np.int64], total: float, rounding: float, most: int = MOST_LEVELS
) -> Histogram:
    """From sorted values. Each grid holds the coarser ones, so rounding in stages ends where rounding once would."""
    values, counts = _merged(_rounded_up(values, rounding), counts)
    if len(values) <= most:
        return Histogram(values, counts, total, rounding)

    def fits(step: float) -> bool:
        return step >= rounding and int(np.count_nonzero(np.diff(np.ceil(values / step)))) < most

    step = _STEPS[bisect_left(_STEPS, True, key=fits)]
    return Histogram(*_merged(_rounded_up(values, step), counts), total, step)


def _rounded_up(values: Floats, step: float) -> Floats:
    return np.ceil(values / step) * step if step else values


def _merged(values: Floats, counts: NDArray[np.int64]) -> tuple[Floats, NDArray[np.int64]]:
    starts = np.flatnonzero(np.diff(values, prepend=-math.inf))
    return values[starts], np.add.reduceat(counts, starts)
