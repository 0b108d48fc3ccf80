"""What the user's values mean: how they become losses in [0, 1], and how a bound becomes the user's figure."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.scale import Scale
from riskcert.certificate.wording import UNNAMED_RATE
from riskcert.checks import Floats, number
from riskcert.errors import GapError, InputError, spelled

# Names a cell for an error message, from its row and column in a block.
Locate = Callable[[int, int], str]


class OutOfRangeError(InputError):
    """A value outside the stated range. `cause` names it, for callers that have another way to state a range."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def _message(self) -> str:
        return (
            f"{self.cause} Correct it, or state the range that values can take with --value-range LOW HIGH "
            "(value_range=(low, high))."
        )


class UnitsInDoubt(InputError):
    """A threshold and the values that it is set against may be in different units, one of them in percent."""


@dataclass(frozen=True)
class Metric:
    """The direction and range are the user's statement, never inferred from the data.

    Attributes
    ----------
    missing : "worst" counts a gap as the worst value; None refuses gaps.
    name : what the values measure, if that is known.
    threshold : makes the loss 1 where a value is strictly worse than this, and 0 elsewhere. The range is then unused.
    threshold_written : "plain" or "percent", if no range says which units the threshold and the values share.
    per_try : whether it is about a single try, as a limit on cost is, even if the results are read as pass@K.
    preferences : whether the values are verdicts against a baseline: a win tops the range, and a tie is its middle.
    sparse : whether an empty cell only means that the row was not drawn, as among human labels.
    """

    higher_is_better: bool
    value_range: tuple[float, float] = (0.0, 1.0)
    missing: Literal["worst"] | None = None
    name: str | None = None
    threshold: float | None = None
    threshold_written: Literal["plain", "percent"] | None = None
    per_try: bool = False
    preferences: bool = False
    sparse: bool = False

    def __post_init__(self) -> None:
        try:
            low, high = map(float, self.value_range)
        except (TypeError, ValueError):
            low = high = math.nan
        if not (low < high and math.isfinite(high - low)):
            raise InputError(
                f"{spelled('value_range')} must be two finite numbers, the lower first, such as 0 and 100; got "
                f"{self.value_range!r}. Unbounded values cannot be certified: clip them at a limit chosen in advance."
            )
        if self.missing not in (None, "worst"):
            raise InputError(f"missing must be 'worst' or left out; got {self.missing!r}.")
        if self.preferences and not self.higher_is_better:
            raise InputError("Among preferences a win is the highest value. Say --scores (higher_is_better=True).")
        object.__setattr__(self, "value_range", (low, high))
        if self.threshold is not None:
            object.__setattr__(self, "threshold", number("threshold", self.threshold))

    def scale(self, binary: bool) -> Scale:
        """The user's units. `binary` says that every value is at an end of the range."""
        if self.threshold is not None:
            side = "below" if self.higher_is_better else "above"
            return Scale(f"share of {self.name or 'values'} {side} {self.threshold:.15g}", percent=True)
        low, high = self.value_range
        rate = binary and (low, high) == (0, 1)
        if self.higher_is_better:
            return Scale(self.name or (UNNAMED_RATE if rate else "mean score"), high, low, rate)
        return Scale(self.name or ("error rate" if rate else "mean loss"), low, high, rate)

    def as_loss(self, values: Any) -> Floats:
        """Values already known to be in range, as losses in [0, 1]."""
        low, high = self.value_range
        if self.threshold is not None:
            values = np.asarray(values, dtype=np.float64)
            return (values < self.threshold if self.higher_is_better else values > self.threshold).astype(np.float64)
        losses = np.subtract(*((high, values) if self.higher_is_better else (values, low)), dtype=np.float64)
        return losses if (low, high) == (0, 1) else np.clip(losses / (high - low), 0, 1)

    def losses(self, values: NDArray[Any], locate: Locate) -> tuple[Floats, NDArray[np.bool_] | None]:
        """A block of values, with NaN for gaps, as checked losses; and the gaps, if any were counted as the worst."""
        low, high = self.value_range if self.threshold is None else (-math.inf, math.inf)
        if self.threshold_written == "percent" and (np.abs(values) > 1).any():
            large = np.abs(values) > 1
            row, column = map(int, np.unravel_index(np.argmax(large), large.shape))
            raise UnitsInDoubt(f"{locate(row, column)} is {values[row, column]:g}, which is over 100% as a fraction.")
        valid = (values >= low) & (values <= high)
        if valid.all():
            return self.as_loss(values), None
        gaps = np.isnan(values)
        refused = ~valid & ~gaps if self.missing else ~valid
        if refused.any():
            row, column = map(int, np.unravel_index(np.argmax(refused), refused.shape))
            if gaps[row, column]:
                raise GapError(f"{locate(row, column)} has no value.")
            raise OutOfRangeError(
                f"{locate(row, column)} is {values[row, column]}, outside the range {low:g} to {high:g}."
            )
        return np.where(gaps, 1.0, self.as_loss(values)), gaps


LOSSES = Metric(higher_is_better=False)
