"""Human labels beside a judge's losses, and whether the labelled units look like a random part of all."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp

from riskcert.checks import Floats, Indices

_MOST_CUTS = 9
_DIGITS = 9  # Losses that differ only by the order of a sum are ties.


@dataclass(frozen=True, eq=False)
class HumanLabels:
    """Matrices of units x candidates.

    Attributes
    ----------
    human : the human's losses, and NaN where nobody labelled the unit.
    judge : the judge's losses, with a gap as the worst.
    judge_gaps : where the judge's loss rests on a gap.
    slices : each unit's slice, as one of the table's `slice_codes`.
    column : what the labels are called in their source, if they have a name.
    averages_binary : whether every label was 0 or 1, before any were averaged.
    """

    human: Floats
    judge: Floats
    judge_gaps: NDArray[np.bool_]
    slices: Indices | None = None
    column: str | None = None
    averages_binary: bool = False

    @property
    def is_labelled(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.human)


def chance_if_random(values: NDArray[Any], is_labelled: NDArray[np.bool_]) -> float:
    """A p-value for the hypothesis that the labelled units are a uniform draw, whatever their `values`.

    At each of a few cuts, the number of labelled units above it is then hypergeometric. Several cuts also expose a
    choice of the middling values, which leaves the mean as it is.
    """
    values = np.round(values.astype(np.float64), _DIGITS)
    cuts = np.unique(values)[:-1]
    if len(cuts) > _MOST_CUTS:
        deciles = np.quantile(values, np.arange(1, _MOST_CUTS + 1) / (_MOST_CUTS + 1), method="lower")
        cuts = np.unique(np.minimum(deciles, cuts[-1]))
    tails = [_smaller_tail(values > cut, is_labelled) for cut in cuts]
    return min(2 * len(tails) * min(tails), 1.0) if tails else 1.0


def _smaller_tail(is_marked: NDArray[np.bool_], is_drawn: NDArray[np.bool_]) -> float:
    """Of the number of marked units among those drawn, if all draws of that size are equally likely."""
    total, marked, drawn = len(is_marked), int(is_marked.sum()), int(is_drawn.sum())
    seen = int((is_marked & is_drawn).sum())
    possible = np.arange(max(0, drawn + marked - total), min(marked, drawn) + 1)
    log_chances = _log_choose(marked, possible) + _log_choose(total - marked, drawn - possible)
    log_tail = min(logsumexp(log_chances[possible <= seen]), logsumexp(log_chances[possible >= seen]))
    return math.exp(log_tail - _log_choose(total, drawn))


def _log_choose(n: int, k: Any) -> Any:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
