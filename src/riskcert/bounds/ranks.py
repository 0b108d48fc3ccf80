"""Which of all pairs of candidates are told apart, and the ranks that follow. docs/proofs.md has the proofs.

Each p-value is for the hypothesis that one candidate is no better than another. It is never below the Dirichlet test's
p-value on their differences, so the least of several is valid too. A lead is how much less the first one lost on a
unit, from -1 to 1. `gain` and `harm` are the sums of the leads' positive and negative parts.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc

from riskcert.bounds._checks import unit
from riskcert.bounds.dirichlet_limit import distinct_levels, rounding_to_take_off
from riskcert.bounds.dirichlet_tail import log_p_value
from riskcert.checks import Floats, Indices
from riskcert.errors import InputError

# The entry [i, j] says whether the candidate i is shown to be better than j.
Relation = NDArray[np.bool_]

# Stored certificates depend on these two.
_TILTS = 1 / (1 + 2.0 ** (np.arange(-40, 57) / 4))
_ROUNDING_SHARE = 0.01

_LOG_UP, _LOG_DOWN = np.log1p(_TILTS), np.log1p(-_TILTS)
_SUMMING_NOISE = 1e-9


def log_p_of_signs(*, gain: int, harm: int, n: int) -> float:
    """ln Pr(Binomial(gain + harm, 1/2) >= gain), for leads of -1, 0 or 1: the one-sided exact sign test."""
    if not (gain >= 0 and harm >= 0 and gain + harm <= n) or gain % 1 or harm % 1:
        raise InputError("gain and harm must count wins and losses, at most n together.")
    if gain == 0:
        return 0.0
    # The incomplete beta function loses its digits as it nears underflow, and no level is that small.
    tail = max(float(betainc(gain, harm + 1, 0.5)), 1e-170)
    return min(math.log(tail) + 1e-9, 0.0)


def log_p_from_sums(*, gain: float, harm: float, gain_squares: float, harm_squares: float, n: int) -> float:
    """Chernoff's bound on the Dirichlet test's ln p, from the sums of the leads' two parts and of their squares."""
    slack = _SUMMING_NOISE * n
    for total, squares in ((gain, gain_squares), (harm, harm_squares)):
        if not (total >= 0 and total**2 / n - slack <= squares <= total + slack and gain + harm <= n + slack):
            raise InputError("These sums and sums of squares are not those of n leads from -1 to 1.")
    from_gains = np.maximum(gain * _LOG_UP, _TILTS * gain - _TILTS**2 / 2 * gain_squares)
    from_harms = (_LOG_DOWN + _TILTS) * harm_squares - _TILTS * harm
    # The last term is the added example, on which the first candidate loses all that it can.
    evidence = float((from_gains + from_harms + _LOG_DOWN).max())
    return min(1e-10 * (gain + harm + 1) - evidence, 0.0)


def log_p_from_histogram(
    *, values: ArrayLike, counts: ArrayLike, rounding: float, n: int, mean_lead: float, first_level: float
) -> float:
    """The Dirichlet test's ln p, from the histogram of (1 - lead) / 2, rounded up by at most `rounding`.

    What the rounding added is taken off again, for which p rises by a hundredth of `first_level`.
    """
    levels, weights = distinct_levels(unit("values", values), counts)
    spare = first_level * _ROUNDING_SHARE
    taken_off = rounding_to_take_off(levels, weights, rounding, n, (1 - mean_lead) / 2, spare)
    even = 0.5 + taken_off
    log_p = log_p_value(coefficients=levels - even, counts=weights, top=1 - even)
    return float(np.logaddexp(log_p, math.log(spare))) if rounding else log_p


def holm_level(*, delta: float, n_candidates: int, n_shown: int = 0) -> float:
    """The level for each further test, once `n_shown` of all the ordered pairs have been shown."""
    return delta / (n_candidates * (n_candidates - 1) - n_shown)


def holm(*, ahead: Indices, behind: Indices, log_p: Floats, n_candidates: int, delta: float) -> Relation:
    """The pairs that Holm's procedure shows, with those that follow from them. All are right, but for a chance delta.

    Each p-value is for "`ahead` is no better than `behind`". Of all the ordered pairs, those not listed have p = 1.
    """
    size = 1 + int(max(ahead.max(initial=0), behind.max(initial=0)))
    shown = np.zeros((size, size), bool)
    while True:
        level = holm_level(delta=delta, n_candidates=n_candidates, n_shown=int(shown.sum()))
        is_new = (log_p <= math.log(level)) & ~shown[ahead, behind]
        if not is_new.any():
            return shown
        shown[ahead[is_new], behind[is_new]] = True
        shown = with_chains(shown)


def with_chains(shown: Relation) -> Relation:
    """The transitive closure: if a is better than b, and b than c, then a is better than c."""
    closed = shown.copy()
    for middle in range(len(closed)):
        closed[closed[:, middle]] |= closed[middle]
    if closed.diagonal().any():
        raise InputError("These pairs contradict each other: they put a candidate ahead of itself.")
    return closed


def rank_ranges(shown: Relation) -> tuple[Indices, Indices]:
    """Each candidate's best and worst possible rank, where 1 is the best."""
    return 1 + shown.sum(axis=0), len(shown) - shown.sum(axis=1)
