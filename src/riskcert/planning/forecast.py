"""Planning a comparison of 0-1 results from how often the two are expected to disagree."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from scipy.special import ndtr

from riskcert import bounds
from riskcert.checks import number
from riskcert.comparison.gains import LOWER_SHARE
from riskcert.errors import InputError, spelled

CHANCE_TO_PASS = 0.8
_MOST_EXAMPLES = 10**15
_MOST_FLIPS = 10**4  # beyond it the exact margin shrinks like 1 / sqrt(n), or a little faster


@dataclass(frozen=True)
class Forecast:
    """The expected disagreement and gain, and the tolerance, all as shares of the examples."""

    disagreement: float
    gain: float
    tolerance: float
    challengers: int
    delta: float
    anytime: bool

    def __post_init__(self) -> None:
        disagreement = spelled("expected_disagreement")
        number(f"{disagreement}, the share of examples on which the two differ,", self.disagreement, 0, 1)
        if not abs(self.gain) <= self.disagreement:
            raise InputError(
                f"{spelled('expected_gain')} cannot exceed what the examples in {disagreement} could give."
            )

    def margin_at(self, n: int) -> float:
        """How far the lower limit lies below the observed gain."""
        if not self.anytime and n > (fewer := int(_MOST_FLIPS / max(self.disagreement, 1e-3))):
            return self.margin_at(fewer) * math.sqrt(fewer / n)
        wins = round(n * (self.disagreement + self.gain) / 2)
        lost = min(round(n * (self.disagreement - self.gain) / 2), n - wins)
        delta, log_prior = self.delta * LOWER_SHARE, -math.log(self.challengers)
        if self.anytime:
            sums = {"gain": [wins], "harm": [lost], "gain_squares": [wins], "harm_squares": [lost]}
            limit = bounds.betting_lead(**sums, sizes=[n], delta=delta, log_prior=log_prior, anytime=True)
        else:
            limit = bounds.exact_lead(gain=wins, harm=lost, n=n, delta=delta, log_prior=log_prior)
        return (wins - lost) / n - limit

    def spread_at(self, n: int) -> float:
        return math.sqrt(max(self.disagreement - self.gain**2, 1e-18) / n)

    def chance_at(self, n: int) -> float:
        """Of the verdict "better" or "no worse", by the normal approximation."""
        return float(ndtr((self.gain + self.tolerance - self.margin_at(n)) / self.spread_at(n)))

    def examples_for(self, margin: float | None) -> int:
        """For that margin; without one, for a good chance to pass."""
        if margin is not None:
            return _least(lambda n: self.margin_at(n) <= margin)
        if self.gain + self.tolerance < 1e-5:
            raise InputError(
                f"Say what the comparison is to show: give an {spelled('expected_gain')} or a tolerance above 0, a "
                f"target margin, or {spelled('n_examples')}."
            )
        return _least(lambda n: self.chance_at(n) >= CHANCE_TO_PASS)


def _least(enough: Callable[[int], bool]) -> int:
    """To within a thousandth. Counts are rounded, so a margin does not fall with every single example."""
    low, high = 1, _MOST_EXAMPLES
    while high > max(low + 1, low * 1.001):
        middle = max(math.isqrt(low * high), low + 1)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
