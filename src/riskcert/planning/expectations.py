"""What the user expects of the results: stated figures or a pilot, checked and put on the scale of losses."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from riskcert.checks import Floats, number, whole
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError, spelled
from riskcert.planning.pilot import Pilot, check_pilot
from riskcert.planning.variation import Variation

_SHOWN_BY_A_PILOT = (
    "expected_score",
    "expected_loss",
    "expected_spread",
    "repeat_spread",
    "expected_disagreement",
    "value_range",
    "binary",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Expectations:
    """The options of `plan` that describe the results, by the same names."""

    expected_score: float | None
    expected_loss: float | None
    expected_spread: float | None
    repeat_spread: float | None
    expected_disagreement: float | None
    expected_gain: float
    value_range: tuple[float, float] | None
    binary: bool
    n_repeats: int | None
    pilot: LossTable | None

    def __post_init__(self) -> None:
        if self.pilot is not None:
            check_pilot(self.pilot)
            stated = [name for name in _SHOWN_BY_A_PILOT if self._is_given(name)]
            if stated:
                raise InputError(f"The pilot settles {spelled(stated[0])}. Leave out one of the two.")
        self._refuse_both("expected_score", "expected_loss")
        self._refuse_both("expected_spread", "expected_disagreement")
        self._refuse_both("expected_spread", "binary")
        if self.repeat_spread is not None and self.expected_spread is None:
            raise InputError(
                f"{spelled('repeat_spread')} is a part of {spelled('expected_spread')}, the standard deviation of a "
                "single result. Give that too."
            )

    def _is_given(self, name: str) -> bool:
        value = getattr(self, name)
        return value is not None and value is not False

    def _refuse_both(self, first: str, second: str) -> None:
        if self._is_given(first) and self._is_given(second):
            raise InputError(f"Give {spelled(first)} or {spelled(second)}, not both.")

    @property
    def scoring(self) -> Metric:
        if self.pilot is not None:
            return self.pilot.scoring
        return Metric(self.expected_score is not None, (0.0, 1.0) if self.value_range is None else self.value_range)

    @property
    def width(self) -> float:
        low, high = self.scoring.value_range
        return high - low

    def mean_loss(self) -> float | None:
        """The pick's, if there is a guess."""
        expected = self.expected_loss if self.expected_score is None else self.expected_score
        if expected is None:
            return None
        low, high = self.scoring.value_range
        if not (isinstance(expected, Real) and low <= expected <= high):
            raise InputError(
                f"The expected result must be from {low:g} to {high:g}, or set {spelled('value_range')}; "
                f"got {expected!r}."
            )
        return float(self.scoring.as_loss([expected])[0])

    def possible_means(self) -> Floats:
        """For the worst case. An upper margin is widest at a loss of at most a half."""
        mean = self.mean_loss()
        return np.linspace(0, 0.5, 51) if mean is None else np.array([mean])

    def of_pick(self, pilot: Pilot | None) -> Variation | None:
        """How the pick's losses vary; None if nothing says so."""
        if pilot is not None:
            return self._repeated(pilot.variation)
        if self.expected_spread is None:
            self._check_repeats(None)
            return None
        mean = self.mean_loss()
        return self._repeated(self._from_spread(0.5 if mean is None else mean, self.width))

    def of_gain(self, pilot: Pilot | None) -> Variation:
        """How the challenger's gain varies."""
        gain = number("expected_gain", self.expected_gain, -self.width, self.width) / self.width
        if pilot is not None:
            return self._repeated(pilot.variation)
        if self.expected_spread is not None:
            return self._repeated(self._from_spread((1 - gain) / 2, 2 * self.width))
        return self._repeated(self._from_disagreement(gain))

    def _from_spread(self, mean: float, scale: float) -> Variation:
        """`scale` is what a loss of 1 comes to in the results' units."""
        spread = number("expected_spread", self.expected_spread, 0)
        largest = scale * math.sqrt(mean * (1 - mean))
        if spread > largest * (1 + 1e-9):
            raise InputError(
                f"{spelled('expected_spread')} is {spread:g}, but in this range and at this mean a standard deviation "
                f"is at most {largest:.3g}. Lower it, or state the {spelled('value_range')}."
            )
        if self.repeat_spread is None:
            return Variation(mean, (spread / scale) ** 2)
        name = f"{spelled('repeat_spread')}, which is a part of {spelled('expected_spread')},"
        within = (number(name, self.repeat_spread, 0, spread) / scale) ** 2
        return Variation(mean, (spread / scale) ** 2 - within, within)

    def _from_disagreement(self, gain: float) -> Variation:
        name = spelled("expected_disagreement")
        if self.expected_disagreement is None:
            raise InputError(
                f"To plan a comparison, say how much the two differ: give {name} for results of 0 or 1, "
                f"{spelled('expected_spread')} for graded ones, or a {spelled('pilot')}."
            )
        share = number(f"{name}, the share of examples on which the two differ,", self.expected_disagreement, 0, 1)
        if abs(gain) > share:
            raise InputError(f"{spelled('expected_gain')} cannot exceed what the examples in {name} could give.")
        return Variation((1 - gain) / 2, (share - gain**2) / 4, binary_trials=True)

    def _repeated(self, variation: Variation) -> Variation:
        self._check_repeats(variation.within)
        if self.n_repeats is None:
            return variation
        return replace(variation, repeats=whole("n_repeats", self.n_repeats, 1, 10**6))

    def _check_repeats(self, within: float | None) -> None:
        if self.n_repeats is not None and within is None:
            raise InputError(
                f"{spelled('n_repeats')} needs to know how an example's repeats differ. Give a {spelled('pilot')} "
                f"whose repeats are averaged, or {spelled('expected_spread')} and {spelled('repeat_spread')}."
            )
