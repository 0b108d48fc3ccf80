"""The Dirichlet limit on a bounded mean, or on a ratio of two means. docs/proofs.md has the theorem and the proofs."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri_exp

from riskcert.bounds._checks import PAD, Bound, count, elementwise, surprise, unit, within
from riskcert.bounds.dirichlet_tail import counts_for, log_tail, single
from riskcert.bounds.kl import kl_inverse
from riskcert.bounds.occam import occam_binomial
from riskcert.checks import Floats
from riskcert.errors import InputError

_ROOT_TOLERANCE = 2.0**-43  # The last bracket is this narrow, relative to the limit.
_ROUNDING_SHARE = 0.01  # This share of delta pays for taking the rounding of a histogram off again.
_LAST_DIGIT = 1e-12  # Losses are rounded up by this much before they go onto any grid.
_SUMMING_NOISE = 1e-9
_BELOW_ONE = 1 - 2.0**-53
_MOST_EXACT_LEVELS = 2048
_POOLING_COST = 3e-6  # Pooling close values aims to raise the limit by this share, and pays at most twice that.
_POOLING_SHARE = 1e-6  # This share of delta pays for the differences within the pools.


def dirichlet(*, values: ArrayLike, counts: ArrayLike | None = None, delta: float, log_prior: float = 0.0) -> float:
    """L <= the 1 - delta P quantile of a flat-Dirichlet average of the n losses and one more loss of 1.

    For n i.i.d. losses in [0, 1], with n fixed in advance. `values` lists the losses, and `counts` says how often each
    occurs (once, by default). On losses of 0 or 1 this is `occam_binomial`. Gaffke (2005) conjectured it, and Vlassis
    and Thomas (2026) proved it; docs/proofs.md says how far we have checked that source.
    """
    levels, weights = distinct_levels(unit("values", values), counts)
    nats = _single_surprise(delta, log_prior)
    n = float(weights.sum())
    if n == 0 or levels[0] == 1 or nats == math.inf:
        return 1.0

    # The exact limit is never above the limit from the sum, and the padding must not lift it there.
    ceiling = float(_limit_from_sum(min(float(weights @ levels) / n, 1.0), n, nats))
    if (levels[1:] == 1).all() and n <= 2**53:
        binomial = occam_binomial(errors=weights[1:].sum(), n=n, delta=delta, log_prior=log_prior)
        return min(_stretch(binomial, lowest=float(levels[0])), ceiling)
    if levels.size > _MOST_EXACT_LEVELS:
        return min(_pooled_limit(levels, weights, nats), ceiling)
    return min(_plain_limit(levels, weights, nats), ceiling)


@elementwise
def dirichlet_from_sum(
    *, empirical_loss: ArrayLike, n: ArrayLike, delta: ArrayLike, log_prior: ArrayLike = 0.0
) -> Bound:
    """kl((n Lh + 1) / (n + 1) || L) <= ln(1/(delta P)) / (n + 1), solved upwards, for a loss in [0, 1].

    It is never below `dirichlet` and holds on the same event, so one delta covers any mix of the two.
    """
    return _limit_from_sum(unit("empirical_loss", empirical_loss), count("n", n), surprise(delta, log_prior))


def limit_from_histogram(
    *,
    values: ArrayLike,
    counts: ArrayLike,
    rounding: float,
    n: int,
    empirical_loss: float,
    delta: float,
    log_prior: float = 0.0,
) -> float:
    """A limit that is never below `dirichlet`, from n losses that were rounded up by at most `rounding`.

    `empirical_loss` is their mean before that. It shows how much was added, and nearly all of that is taken off again.
    """
    levels, weights = distinct_levels(unit("values", values), counts)
    spare = delta * _ROUNDING_SHARE
    taken_off = rounding_to_take_off(levels, weights, rounding, n, empirical_loss, spare, log_prior)
    if rounding == 0:
        return dirichlet(values=levels, counts=weights, delta=delta, log_prior=log_prior)

    rounded = dirichlet(values=levels, counts=weights, delta=delta * (1 - _ROUNDING_SHARE), log_prior=log_prior)
    return min(rounded - taken_off, 1.0)


def rounding_to_take_off(
    levels: Floats,
    weights: Floats,
    rounding: float,
    n: int,
    empirical_loss: float,
    delta: float,
    log_prior: float = 0.0,
) -> float:
    """A lower limit on the delta P quantile of the flat-Dirichlet average of what rounding added to the losses."""
    width = single("rounding", unit("rounding", rounding)) + _LAST_DIGIT
    added = float(weights @ levels) / single("n", count("n", n)) - empirical_loss
    if weights.sum() != n or not -_SUMMING_NOISE <= added <= width + _SUMMING_NOISE:
        raise InputError("The histogram is not one of n losses with this mean. Give the counts of all of them.")
    if rounding == 0:
        return 0.0
    # What was added lies from 0 to `width`, so its average has a lower limit from its sum alone.
    not_added = min(max(1 - added / width, 0.0), 1.0)
    at_most = dirichlet_from_sum(empirical_loss=not_added, n=n, delta=delta, log_prior=log_prior)
    return width * (1 - float(at_most)) - _LAST_DIGIT


def limit_of_ratio(
    *,
    numerators: ArrayLike,
    denominators: ArrayLike,
    counts: ArrayLike | None,
    top_denominator: float = 1.0,
    delta: float,
    log_prior: float = 0.0,
) -> float:
    """An upper limit on E A / E B, from i.i.d. pairs with 0 <= A <= B <= 1.

    The worst example that is added has A = B = `top_denominator`, so no A may be able to exceed it, seen or not. It is
    1 in general, and 1/2 for one minus F1.
    """
    top = single("top_denominator", within("top_denominator", top_denominator, 1e-100, 1, "above 0 and at most 1"))
    above = within("numerators", numerators, 0, top, f"between 0 and top_denominator, which is {top}")
    below = unit("denominators", denominators)
    weights = counts_for("numerators", above, counts)
    if below.shape != above.shape:
        raise InputError(f"numerators has shape {above.shape}, denominators has shape {below.shape}; pass pairs.")
    if (above > below).any():
        position = int(np.argmax(above > below))
        pair = f"{above[position]} over {below[position]} at position {position}"
        raise InputError(f"numerators must be at most their denominators; got {pair}.")
    nats = _single_surprise(delta, log_prior)
    matters = (weights > 0) & (below > 0)
    return _ratio_limit(above[matters], below[matters], weights[matters], top, nats)


def distinct_levels(values: Floats, counts: ArrayLike | None) -> tuple[Floats, Floats]:
    """The values that occur, in rising order, and how often each does."""
    weights = counts_for("values", values, counts)
    if counts is None:
        levels, repeats = np.unique(values, return_counts=True)
        return levels, repeats.astype(np.float64)
    occurs = weights > 0
    levels, places = np.unique(values[occurs], return_inverse=True)
    return levels, np.bincount(places, weights[occurs]).astype(np.float64)


def _single_surprise(delta: float, log_prior: float) -> float:
    single("delta", within("delta", delta, 0, 1, "above 0 and below 1"))
    return single("log_prior", surprise(delta, log_prior))


def _limit_from_sum(mean: Floats | float, n: Floats | float, nats: Floats | float) -> Bound:
    return kl_inverse((n * mean + 1) / (n + 1), nats / (n + 1))


def _stretch(limit: float, lowest: float) -> float:
    """Carry a limit for losses of 0 or 1 over to losses of `lowest` or 1."""
    return limit if lowest == 0 else (lowest + (1 - lowest) * limit) * (1 + PAD)


def _plain_limit(levels: Floats, weights: Floats, nats: float) -> float:
    return _ratio_limit(levels, np.ones(levels.size), weights, 1.0, nats)


def _pooled_limit(levels: Floats, weights: Floats, nats: float) -> float:
    """The limit with close values replaced by their mean, plus a limit on the average of what that leaves over."""
    spare_nats = nats - math.log(_POOLING_SHARE)
    starts = _pool_starts(levels, weights, spare_nats)
    pool_weights = np.add.reduceat(weights, starts)
    means = np.minimum(np.add.reduceat(weights * levels, starts) / pool_weights, 1.0)
    residuals = levels - np.repeat(means, np.diff(starts, append=levels.size))
    allowance = _residual_limit(residuals, weights, spare_nats)
    if allowance > 2 * _POOLING_COST * (weights @ levels + 1) / (weights.sum() + 1):
        return _plain_limit(levels, weights, nats)
    pooled = _plain_limit(means, pool_weights, nats - math.log1p(-_POOLING_SHARE))
    return (pooled + allowance) * (1 + PAD)


def _pool_starts(levels: Floats, weights: Floats, spare_nats: float) -> NDArray[np.intp]:
    """Where each pool begins. Cells of equal width in the square root have a cost that the total alone predicts."""
    heights = levels - levels[0]
    total = float(weights @ heights) + float(1 - levels[0])
    needed = math.sqrt(2 * min(spare_nats, 1e20) / (3 * total)) / _POOLING_COST
    # A power of two keeps the last digit of the total from deciding which values are pooled.
    cells = 2.0 ** math.ceil(math.log2(max(needed, _MOST_EXACT_LEVELS)))
    return np.flatnonzero(np.diff(np.floor(np.sqrt(heights) * cells), prepend=-1))


def _residual_limit(residuals: Floats, weights: Floats, nats: float) -> float:
    """An upper bound on the 1 - exp(-nats) quantile of a flat-Dirichlet average of the residuals and one more 0."""
    n = float(weights.sum()) + 1
    if n <= 4 * nats:
        return math.inf
    excess = max(float(weights @ residuals), 0.0)
    excess += math.sqrt(2 * nats * float(weights @ residuals**2))
    excess += nats * float(residuals.max(initial=0))
    # The last factor covers the rounding of the sums.
    return excess / (n - math.sqrt(2 * nats * n)) * (1 + 1e-6)


def _ratio_limit(above: Floats, below: Floats, weights: Floats, top: float, nats: float) -> float:
    if nats == math.inf or (above == below).all():
        return 1.0

    def log_p(u: float) -> float:
        return log_tail(above - u * below, weights, (1 - u) * top)

    total = float(weights @ below) + top
    centre = min((float(weights @ above) + top) / total, _BELOW_ONE)
    spread = math.sqrt(weights @ (above - centre * below) ** 2 + ((1 - centre) * top) ** 2) / total
    # The rounding of a coefficient does no more than a change in the last place of u, which the padding covers.
    return min(_first_rejected(log_p, nats * (1 + PAD), centre, spread) * (1 + PAD), 1.0)


def _first_rejected(log_p: Callable[[float], float], nats: float, centre: float, spread: float) -> float:
    """The least u with log_p(u) <= -nats. Whatever is returned is 1, or was seen to satisfy that.

    It takes secant steps in the normal score of p against -ln(1 - u), which is nearly a straight line. `centre` and
    `spread` are those of a normal approximation, and only guide the first steps.
    """
    target = _score(-nats)
    low, high = 0.0, 1.0
    last_depth, last_score = _depth(centre), 0.0
    depth = last_depth + target * spread / (1 - centre)
    moves = [math.inf, math.inf]
    for _ in range(300):
        u = _inside(depth, low, high)
        log_chance = log_p(u)
        if log_chance <= -nats:
            high = u
        else:
            low = u
        if high - low <= _ROOT_TOLERANCE * high:
            break
        score = _score(log_chance)
        rise = score - last_score
        run = _depth(u) - last_depth
        move = (target - score) * run / rise if rise else math.inf
        last_depth, last_score = _depth(u), score
        # Steps that fail to shrink give way to bisection.
        shrinks = abs(move) < moves[-2] / 2
        depth = last_depth + move if shrinks else _halfway(low, high)
        moves.append(abs(depth - last_depth))
    return high


def _inside(depth: float, low: float, high: float) -> float:
    """The u at this depth, kept far enough from both ends of the bracket that the bracket shrinks."""
    u = -math.expm1(-max(depth, -1.0))
    if not (u > 0 and low * (1 - _ROOT_TOLERANCE) <= u <= high * (1 + _ROOT_TOLERANCE)):
        u = -math.expm1(-_halfway(low, high))
    return min(max(u, low * (1 + _ROOT_TOLERANCE / 2)), high * (1 - _ROOT_TOLERANCE / 2))


def _halfway(low: float, high: float) -> float:
    return (_depth(low) + _depth(high)) / 2


def _depth(u: float) -> float:
    return -math.log1p(-min(u, _BELOW_ONE))


def _score(log_chance: float) -> float:
    """How far out the normal law has this upper tail."""
    return -float(ndtri_exp(min(log_chance, -1e-16)))
