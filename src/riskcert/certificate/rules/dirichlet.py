"""The rules of the Dirichlet limit: for a mean, for a difference of two, and for who could be the best."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from riskcert.bounds import comparison
from riskcert.bounds.dirichlet_limit import limit_from_histogram
from riskcert.certificate.rule import Rule
from riskcert.certificate.rules.paired import on_differences
from riskcert.certificate.rules.selection import count_unbeaten

_MEAN = Rule(limit_from_histogram, "Dirichlet limit", "Dirichlet average")
_EXCESS = on_differences(_MEAN)


def beats(histogram: dict[str, Any], gain: float, harm: float, n: int, delta: float) -> bool:
    """Whether a rival is shown to be better. The histogram is of (1 + its loss - the other's) / 2."""
    mean = min(max((1 + (harm - gain) / n) / 2, 0.0), 1.0)
    return bool(_EXCESS.function(**histogram, n=n, empirical_loss=mean, log_prior=0.0, delta=delta) < 0)


def _unbeaten(
    *,
    gain: Sequence[float],
    harm: Sequence[float],
    n: int,
    tested: Sequence[int],
    levels: Sequence[int],
    values: Sequence[float],
    counts: Sequence[int],
    roundings: Sequence[float],
    delta: float,
    beaten: int = 0,
    excess: float = 0.0,
) -> float:
    """How many candidates are not beaten by their strongest rival, whose gain and harm are given.

    The sums decide for most. Each of those `tested` has a histogram too, of so many `levels` of the values and counts.
    """
    if len(gain) != len(harm):
        raise ValueError("gain and harm differ in length")
    each = delta / max(len(gain) - 1, 1)
    unbeaten = np.array(comparison.dirichlet_lead(gain=gain, harm=harm, n=n, delta=each) <= 0)
    for position, size, end, rounding in zip(tested, levels, accumulate(levels), roundings, strict=True):
        histogram = {"values": values[end - size : end], "counts": counts[end - size : end], "rounding": rounding}
        unbeaten[position] &= not beats(histogram, gain[position], harm[position], n, each)
    return count_unbeaten(unbeaten, beaten, excess)


RULES = {
    "dirichlet": _MEAN,
    "dirichlet_excess": _EXCESS,
    "unbeaten_by_dirichlet": Rule(
        _unbeaten,
        "paired Dirichlet tests",
        "paired Dirichlet tests",
        upper_inputs=("excess",),
        covers=("set of candidates",),
    ),
}
