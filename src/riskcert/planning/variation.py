"""How the results to come are expected to vary, and a typical sample of them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from riskcert.checks import Floats
from riskcert.data.histogram import Histogram

_BINS = 64
_BINNED_SPREADS = 6  # The bins reach this many standard deviations from the mean, and the outermost hold the rest.
_NO_SPREAD = 1e-7


@dataclass(frozen=True, eq=False)
class Variation:
    """One unit's loss, on a scale from 0 to 1. In a comparison it is (1 - gain) / 2.

    Attributes
    ----------
    between : the variance that no number of repeats averages away; all of it, if `within` is unknown.
    within : the variance among the repeats of one unit, if it is known.
    repeats : how many are averaged.
    binary_trials : whether each candidate's result is 0 or 1 if there is one repeat.
    shape, shape_repeats : a pilot's losses, and the repeats behind each.
    """

    mean: float
    between: float
    within: float | None = None
    repeats: int = 1
    binary_trials: bool = False
    shape: Histogram | None = None
    shape_repeats: int = 1

    @property
    def variance(self) -> float:
        return self.between + (self.within or 0.0) / self.repeats

    @property
    def spread(self) -> float:
        return math.sqrt(self.variance)

    def typical_sample(self, n: int) -> tuple[Floats, Floats]:
        """Some losses and their counts, which add up to n, with about this mean and variance."""
        values, weights = self._law()
        running_counts = np.rint(n * np.cumsum(weights) / weights.sum())
        running_counts[-1] = n
        counts = np.diff(np.minimum(running_counts, n), prepend=0)

        deviations = values - counts @ values / n
        spread = math.sqrt(counts @ deviations**2 / n)
        stretch = self.spread / spread if spread > _NO_SPREAD else 0.0
        return np.clip(self.mean + stretch * deviations, 0, 1), counts

    def _law(self) -> tuple[Floats, Floats]:
        # Fewer repeats than the pilot's would stretch its shape beyond the range.
        if self.shape is not None and self.repeats >= self.shape_repeats:
            return self.shape.values, self.shape.counts.astype(np.float64)
        if self.spread <= _NO_SPREAD or not 0 < self.mean < 1:
            return np.array([self.mean]), np.ones(1)
        return _binned_beta(self.mean, self.spread)


def _binned_beta(mean: float, spread: float) -> tuple[Floats, Floats]:
    """The beta law with this mean and spread, as each bin's mean and mass. At the largest spread it is 0 or 1."""
    concentration = max(mean * (1 - mean) / spread**2 - 1, 1e-6)
    a, b = mean * concentration, (1 - mean) * concentration
    reach = _BINNED_SPREADS * spread
    edges = np.linspace(max(mean - reach, 0), min(mean + reach, 1), _BINS + 1)
    edges[0], edges[-1] = 0, 1

    masses = np.diff(betainc(a, b, edges))
    totals = mean * np.diff(betainc(a + 1, b, edges))
    occurs = masses > 1e-12
    return totals[occurs] / masses[occurs], masses[occurs]
