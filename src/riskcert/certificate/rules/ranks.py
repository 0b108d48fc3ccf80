"""The rules of a ranking: its tests of pairs, its ranges of ranks, and the limits on a loss from below."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from riskcert.bounds import ranks
from riskcert.certificate.rule import Rule
from riskcert.checks import Indices

MOST_RANKED = 500


def positions(listed: Sequence[int], size: int) -> Indices:
    """Candidates' positions as a step lists them, checked."""
    if not all(position in range(min(size, MOST_RANKED)) for position in listed):
        raise ValueError("a pair names a candidate that is not there")
    return np.array(listed, np.intp)


def _count_shown(
    ahead: Sequence[int], behind: Sequence[int], log_p: Sequence[float], n_candidates: int, delta: float
) -> float:
    """A step lists only tests that pass, so that its pairs can be read off without taking them again."""
    if not len(ahead) == len(behind) == len(log_p):
        raise ValueError("the pairs and their sums differ in number")
    first, second = positions(ahead, n_candidates), positions(behind, n_candidates)
    shown = ranks.holm(ahead=first, behind=second, log_p=np.array(log_p), n_candidates=n_candidates, delta=delta)
    if not shown[first, second].all():
        raise ValueError("it lists a pair that Holm's procedure does not tell apart")
    return float(shown.sum())


def _sign_tests(
    *,
    ahead: Sequence[int],
    behind: Sequence[int],
    gain: Sequence[int],
    harm: Sequence[int],
    n: int,
    n_candidates: int,
    delta: float,
) -> float:
    """How many pairs are told apart, on results of 0 or 1."""
    log_p = [ranks.log_p_of_signs(gain=wins, harm=defeats, n=n) for wins, defeats in zip(gain, harm, strict=True)]
    return _count_shown(ahead, behind, log_p, n_candidates, delta)


def _dirichlet_tests(
    *,
    ahead: Sequence[int],
    behind: Sequence[int],
    gain: Sequence[float],
    harm: Sequence[float],
    gain_squares: Sequence[float],
    harm_squares: Sequence[float],
    tested: Sequence[int],
    levels: Sequence[int],
    values: Sequence[float],
    counts: Sequence[int],
    roundings: Sequence[float],
    n: int,
    n_candidates: int,
    delta: float,
) -> float:
    """How many pairs are told apart, on graded results.

    The sums decide for most. Each pair in `tested` has a histogram too, of so many `levels` of the values and counts.
    """
    log_p = [
        ranks.log_p_from_sums(gain=up, harm=down, gain_squares=up_squares, harm_squares=down_squares, n=n)
        for up, down, up_squares, down_squares in zip(gain, harm, gain_squares, harm_squares, strict=True)
    ]
    first_level = ranks.holm_level(delta=delta, n_candidates=n_candidates)
    for pair, size, end, rounding in zip(tested, levels, accumulate(levels), roundings, strict=True):
        histogram: dict[str, Any] = {"values": values[end - size : end], "counts": counts[end - size : end]}
        lead = (gain[pair] - harm[pair]) / n
        full = ranks.log_p_from_histogram(**histogram, rounding=rounding, n=n, mean_lead=lead, first_level=first_level)
        log_p[pair] = min(log_p[pair], full)
    return _count_shown(ahead, behind, log_p, n_candidates, delta)


def _open_pairs(*, best_ranks: Sequence[int], worst_ranks: Sequence[int]) -> float:
    """A pair that is not told apart widens the range of each of its two candidates by one."""
    return sum(worst - best for best, worst in zip(best_ranks, worst_ranks, strict=True)) / 2


def _f1_complement(*, loss: float) -> float:
    """F1, from the share of right answers among the rows that are positive or predicted so."""
    return min(2 * loss / (1 + loss) * (1 + 2.0**-50), 1.0)


def _root_complement(*, loss: float) -> float:
    """1 - sqrt(x), from 1 - x."""
    # The margin under the root covers the rounding of the difference, which a root near 0 magnifies.
    return min(1 - math.sqrt(max(1 - loss - 2.0**-52, 0.0)) + 2.0**-50, 1.0)


_holm = partial(Rule, family="Holm's procedure", covers=("ranking",))
_of_loss = partial(Rule, upper_inputs=("loss",))

RULES = {
    "holm_sign_tests": _holm(_sign_tests, "paired sign tests, by Holm's procedure"),
    "holm_dirichlet_tests": _holm(_dirichlet_tests, "paired Dirichlet tests, by Holm's procedure"),
    "open_pairs": Rule(_open_pairs, "the pairs that are not told apart", covers=("ranking",)),
    "f1_complement": _of_loss(_f1_complement, "F1 from the overlap", observed=lambda x: _f1_complement(**x)),
    "root_complement": _of_loss(_root_complement, "square root, from below", observed=lambda x: _root_complement(**x)),
}
