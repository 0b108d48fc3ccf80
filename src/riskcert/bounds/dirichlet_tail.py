"""The p-value behind the Dirichlet limit, computed so that every error raises it. docs/proofs.md has the proofs.

S is the sum of a_k Gamma(w_k) over independent gamma variables, and p = Pr(S >= 0). The moment generating function of S
is M(s) = prod (1 - s a_k)^(-w_k). The private functions take the a_k divided by the largest, which leaves p unchanged.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincc

from riskcert.bounds._checks import PAD, count, strictly_between, within
from riskcert.checks import Floats
from riskcert.errors import InputError

_ALIAS_NATS = 21.0  # The step is so short that the trapezoid rule errs by about exp(-21) of p.
_REMAINDER_SHARE = 1e-8  # The sum stops where the nodes left out can add only this share of p.
_MOST_NODES = 8192
_BLOCK = 2**15  # This many pairs of a node and a level are worked on together, so that they stay in the cache.
_SUM_PAD = 1e-6  # This share of p covers the rounding of the sum over the nodes.
_LOG_PAD = 2.0**-46  # This share of the size of the terms of ln M covers their rounding, which grows with n.
_LARGEST_TILT = 1 - 2.0**-40
_HOPELESS_SCORE = 8.0  # With a mean this many deviations above 0, p is too near 1 to be worth computing.


def log_p_value(*, coefficients: ArrayLike, counts: ArrayLike, top: float) -> float:
    """An upper bound on ln Pr(sum of z_i E_i + top E_0 >= 0), where the E_i are independent unit exponentials.

    The z_i are the `coefficients`, each repeated as often as `counts` says. The probability is a p-value for the
    hypothesis that independent Z_i, none of which can exceed `top`, each have a mean of at least 0.
    """
    top = single("top", strictly_between("top", top, 0, np.inf))
    rule = f"finite and at most top, which is {top}"
    z = within("coefficients", coefficients, -np.finfo(float).max, top * (1 + 1e-12), rule)
    weights = counts_for("coefficients", z, counts)
    matters = (weights > 0) & (z != 0)
    z, weights = z[matters], weights[matters]
    top = float(z.max(initial=top))

    below = z[z < top]
    if below.size and below.min() == below.max() < 0 and weights.sum() <= 1e6:
        exact = _two_level_tail(top, weights[z == top].sum() + 1, -below[0], weights[z < top].sum())
        # The incomplete beta function loses its digits as it nears underflow.
        if exact > 1e-170:
            return min(math.log(exact) + 1e-9, 0.0)
    return log_tail(z, weights, top)


def single(name: str, value: Floats) -> float:
    if np.ndim(value):
        raise InputError(f"{name} must be a single number; got an array of shape {value.shape}.")
    return float(value)


def counts_for(name: str, values: Floats, counts: ArrayLike | None) -> Floats:
    """Check that `values` is a flat list with one count for each entry. Without counts, each entry counts once."""
    if values.ndim != 1:
        raise InputError(f"{name} must be a one-dimensional array; got shape {values.shape}.")
    if counts is None:
        return np.ones(values.size)
    weights = count("counts", counts, smallest=0)
    if weights.shape != values.shape:
        raise InputError(f"{name} has shape {values.shape}, counts has shape {weights.shape}; pass one count for each.")
    return weights


def log_tail(coefficients: Floats, counts: Floats, top: float) -> float:
    """`log_p_value` for checked arguments and positive counts."""
    # Raising a coefficient only raises p, and the floor keeps the squares finite.
    a = np.minimum(np.maximum(coefficients, -1e100 * top) / top, 1.0)
    if not a.size or a.min() >= 0:
        return 0.0
    # With R for the sum without the added example, p = E min(1, exp(R)), which is at most E exp(R).
    largest = float(a.max())
    closed_form = _log_moment(a, counts, 1.0) if largest < 1 else 0.0
    if largest <= 0 or _log_excess(a, counts, largest) < closed_form + math.log(_SUM_PAD / 2):
        return min(closed_form, 0.0)
    integral = _log_integral(np.concatenate((a, [1.0])), np.concatenate((counts, [1.0])))
    return min(closed_form, integral, 0.0)


def _two_level_tail(rise: float, rises: float, fall: float, falls: float) -> float:
    """Pr(rise Gamma(rises) >= fall Gamma(falls)), from whichever end of the beta law keeps more digits."""
    if fall < rise:
        ratio = fall / rise
        return float(betaincc(rises, falls, ratio / (1 + ratio) * (1 - PAD)))
    ratio = rise / fall
    return float(betainc(falls, rises, ratio / (1 + ratio) * (1 + PAD)))


def _log_moment(a: Floats, w: Floats, c: float) -> float:
    """ln M(c), rounded upwards."""
    products = c * a
    logs = np.log1p(-products)
    size = np.abs(logs) + np.abs(products) / (1 - products)
    return float(w @ (_LOG_PAD * size - logs))


def _log_excess(a: Floats, w: Floats, largest: float) -> float:
    """An upper bound on the log of E exp(R) - p. Where it is below the padding, the integral could do no better."""
    if largest > 0.5:
        return math.inf
    tilt = -float(w @ a) / max(float(w @ (a * a)), 1e-100)
    if tilt * largest > 0.8:
        tilt = 0.8 / largest
    return _log_moment(a, w, max(tilt, 1.0))


def _log_integral(a: Floats, w: Floats) -> float:
    """An upper bound on ln p, from the trapezoid rule for the integral of M(s) / s along the line Re s = c."""
    mean = float(w @ a)
    variance = float(w @ (a * a))
    if mean > _HOPELESS_SCORE * math.sqrt(variance):
        return 0.0
    c = _saddle_point(a, w, mean, variance)
    log_moment = _log_moment(a, w, c)
    tilted = a / (1 - c * a)
    spread = math.sqrt(w @ (tilted * tilted) + 1 / c**2)
    expected_share = 1 / (c * spread * math.sqrt(2 * math.pi))  # This is the saddle point estimate of p / M(c).

    # Any period is valid. These two make the rule's excess negligible, from the left and from the right of 0.
    left = (_ALIAS_NATS + max(-log_moment - math.log(expected_share), 0)) / c
    right = math.sqrt(2 * _ALIAS_NATS) * spread + _ALIAS_NATS / (1 - c)
    step = 2 * math.pi / max(left, right)

    share = _trapezoid_sum(tilted, w, c, step, _REMAINDER_SHARE * expected_share, nodes=int(8 / (spread * step)) + 4)
    # Chernoff's bound p <= M(c) stands in where the sum is no better, or so small that it may have lost its digits.
    return log_moment + math.log(share) if expected_share / 100 < share < 1 else log_moment


def _saddle_point(a: Floats, w: Floats, mean: float, variance: float) -> float:
    """The c in (0, 1) that minimises M(c) / c. Any other c would be valid too, but need more nodes."""
    low, high = 0.0, _LARGEST_TILT
    normal_guess = (math.sqrt(mean**2 + 4 * variance) - mean) / (2 * variance)
    c = min(normal_guess / (1 + normal_guess), high)
    for _ in range(100):
        tilted = a / (1 - c * a)
        weighted = w * tilted
        slope = float(weighted.sum()) - 1 / c
        curvature = float(weighted @ tilted) + 1 / c**2
        if slope < 0:
            low = c
        else:
            high = c
        # Newton's method is applied to c (1 - c) times the slope, which has no poles at the ends.
        derivative = curvature + slope * (1 / c - 1 / (1 - c))
        proposal = min(c - slope / derivative, _LARGEST_TILT) if derivative > 0 else math.nan
        if not (low <= proposal <= high and proposal > 0):
            c = (low + high) / 2
        elif slope**2 < 1e-8 * curvature or proposal == c:
            return proposal
        else:
            c = proposal
    return c


def _trapezoid_sum(tilted: Floats, w: Floats, c: float, step: float, tolerance: float, nodes: int) -> float:
    """An upper bound on p / M(c): the trapezoid sum, plus all that the nodes left out could add.

    `nodes` is a guess at how many are needed, and affects only the speed.
    """
    terms = np.empty(0)
    remainders = np.empty(0)
    while terms.size < _MOST_NODES and (not terms.size or remainders[-1] > tolerance):
        nodes = min(nodes, _BLOCK // w.size + 1, _MOST_NODES - terms.size)
        heights = step * np.arange(terms.size + 1, terms.size + nodes + 1, dtype=np.float64)
        new_terms, new_remainders = _at_nodes(tilted, w, c, heights)
        terms = np.concatenate((terms, new_terms))
        remainders = np.concatenate((remainders, new_remainders))
        nodes = terms.size
    limits = step / math.pi * (1 / (2 * c) + terms.cumsum()) + remainders
    # Every stopping place gives an upper bound, and so does a mixture of two. Mixing those on either side of the
    # tolerance keeps the result from jumping when the number of nodes changes.
    return float(np.interp(-tolerance, -remainders, limits)) * (1 + _SUM_PAD)


def _at_nodes(tilted: Floats, w: Floats, c: float, heights: Floats) -> tuple[Floats, Floats]:
    """At each s = c + i height: Re(M(s) / s), and the most that stopping there leaves out, both divided by M(c)."""
    # The complex logarithm is taken in real parts, because NumPy's complex log1p loses digits near 0.
    tangents = heights[:, None] * tilted
    squares = tangents * tangents
    modulus = np.exp(-0.5 * (np.log1p(squares) @ w))
    phase = np.arctan(tangents) @ w
    decay = (squares / (1 + squares)) @ w
    terms = modulus * (c * np.cos(phase) + heights * np.sin(phase)) / (c * c + heights * heights)
    return terms, modulus / (math.pi * decay)
