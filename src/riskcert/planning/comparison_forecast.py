"""The margin of the lower limit that `compare` will give, and its chance to pass."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from riskcert import bounds
from riskcert.checks import Floats
from riskcert.comparison.gains import LOWER_SHARE
from riskcert.planning.variation import Variation

_MOST_FLIPS = 10**4  # Beyond it the exact margin shrinks like 1 / sqrt(n), or a little faster.


@dataclass(frozen=True, eq=False)
class ComparisonForecast:
    """It follows the defaults of `compare`. Margins are in the results' units, whose range has this `width`.

    Attributes
    ----------
    variation : that of the gain, as the loss (1 - gain) / 2.
    gain, tolerance : in the results' units. They settle the chance to pass.
    """

    n_challengers: int
    delta: float
    width: float
    anytime: bool
    variation: Variation
    gain: float
    tolerance: float

    @property
    def disagreement(self) -> float | None:
        """For results of 0 or 1, the share of examples on which only one of the two is right."""
        if not self.variation.binary_trials or self.variation.repeats > 1:
            return None
        mean_square = 4 * self.variation.variance + self._mean_lead**2
        return min(round(mean_square, 14), 1.0)

    def margin_at(self, n: int) -> float:
        """How far the lower limit lies below the observed gain."""
        if self.anytime:
            return self.width * self._anytime_margin(n)
        if self.disagreement is not None:
            return self.width * self._exact_margin(n, self.disagreement)
        return self.width * self._dirichlet_margin(n)

    def chance_at(self, n: int) -> float:
        """The chance of the verdict "better" or "no worse", by the normal approximation."""
        standard_error = self.width * max(2 * self.variation.spread, 1e-9) / math.sqrt(n)
        return float(ndtr((self.gain + self.tolerance - self.margin_at(n)) / standard_error))

    @property
    def _mean_lead(self) -> float:
        return 1 - 2 * self.variation.mean

    @property
    def _price(self) -> dict[str, float]:
        return {"delta": self.delta * LOWER_SHARE, "log_prior": -math.log(self.n_challengers)}

    def _flips(self, n: int, disagreement: float) -> tuple[int, int]:
        """The challenger's expected wins and losses."""
        wins = max(round(n * (disagreement + self._mean_lead) / 2), 0)
        losses = max(round(n * (disagreement - self._mean_lead) / 2), 0)
        return wins, min(losses, n - wins)

    def _exact_margin(self, n: int, disagreement: float) -> float:
        most = int(_MOST_FLIPS / max(disagreement, 1e-3))
        if n > most:
            return self._exact_margin(most, disagreement) * math.sqrt(most / n)
        wins, losses = self._flips(n, disagreement)
        return (wins - losses) / n - bounds.exact_lead(gain=wins, harm=losses, n=n, **self._price)

    def _dirichlet_margin(self, n: int) -> float:
        values, counts = self.variation.typical_sample(n)
        limit = bounds.dirichlet(values=values, counts=counts, **self._price)
        return 2 * (limit - float(counts @ values) / n)

    def _anytime_margin(self, n: int) -> float:
        leads, counts = self._typical_leads(n)
        gains, harms = np.maximum(leads, 0), np.maximum(-leads, 0)
        limit = bounds.betting_lead(
            gain=[counts @ gains],
            harm=[counts @ harms],
            gain_squares=[counts @ gains**2],
            harm_squares=[counts @ harms**2],
            sizes=[n],
            anytime=True,
            **self._price,
        )
        return float(counts @ leads) / n - limit

    def _typical_leads(self, n: int) -> tuple[Floats, Floats]:
        if self.disagreement is not None:
            return np.array([1.0, -1.0]), np.array(self._flips(n, self.disagreement), np.float64)
        values, counts = self.variation.typical_sample(n)
        return 1 - 2 * values, counts
