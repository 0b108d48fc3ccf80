"""The best Gibbs posterior of any class that supplies its curve, with a proof that it is the best."""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from riskcert import bounds
from riskcert.bounds._checks import count, surprise
from riskcert.bounds.mixture import invert_mixture
from riskcert.errors import InputError

_MOST_EVALUATIONS = 300


@dataclass(frozen=True)
class GibbsPoint:
    """The posterior proportional to prior * exp(-beta * mean loss): its empirical loss and its KL from the prior."""

    beta: float
    empirical_loss: float
    kl: float


class GibbsCurve(Protocol):
    """A class of hypotheses, as the optimiser sees it."""

    @property
    def smallest_loss(self) -> float:
        """The least empirical loss of any hypothesis. A lower limit, such as 0, only costs evaluations."""

    def at(self, beta: float) -> GibbsPoint:
        """The Gibbs posterior at a finite beta >= 0."""


# A bound as a function of (empirical loss, KL). It must be concave, and increasing in both.
Objective = Callable[[float, float], float]


def objective(rule: str, n: int, delta: float) -> Objective:
    """The bound "pac_bayes_kl", "pac_bayes_kl_anytime", "catoni_mixture" or "mcallester".

    It takes a negative KL as it is, which particles can have: clamping it would break concavity.
    """
    log_n, nats = math.log(count("n", n)), float(surprise(delta))
    if rule == "mcallester":
        cost = log_n + nats + 2
        return lambda loss, kl: loss + math.sqrt(max(kl + cost, 0) / (2 * n - 1))
    if rule == "catoni_mixture":
        return lambda loss, kl: invert_mixture(min(max(loss, 0), 1), max(kl + nats, 0), n)
    constants = {"pac_bayes_kl": bounds.xi, "pac_bayes_kl_anytime": bounds.anytime_constant}
    if rule not in constants:
        raise InputError(f"rule must be one of {['mcallester', 'catoni_mixture', *constants]}; got {rule!r}.")
    log_constant = math.log(constants[rule](n)) + nats
    return lambda loss, kl: bounds.kl_inverse(min(max(loss, 0), 1), max(kl + log_constant, 0) / n)


@dataclass(frozen=True)
class Optimum:
    """No posterior has a bound below `bound - gap`. A certificate recomputes its bound from the posterior."""

    point: GibbsPoint
    bound: float
    gap: float
    evaluations: int


def minimise(curve: GibbsCurve, bound: Objective, *, gap: float = 1e-9) -> Optimum:
    """The global minimum of `bound` over all posteriors, by branch and bound along the Gibbs curve.

    The bound can have several local minima in beta. But the curve is convex in the (loss, KL) plane, so between two
    of its points it lies in the triangle that they make with the crossing of their tangents, and a concave bound is
    least at a corner of that triangle.
    """
    best = curve.at(0.0)
    least = bound(best.empirical_loss, best.kl)
    stretches: list[tuple[float, float, GibbsPoint, GibbsPoint | None]] = []

    def keep(left: GibbsPoint, right: GibbsPoint | None) -> None:
        heapq.heappush(stretches, (bound(*_corner(left, right, curve.smallest_loss)), left.beta, left, right))

    keep(best, None)
    evaluations = 1
    while least - stretches[0][0] > gap and evaluations < _MOST_EVALUATIONS:
        _, _, left, right = stretches[0]
        beta = _split(left, right)
        if not left.beta < beta < (right.beta if right else math.inf):
            break
        heapq.heappop(stretches)
        middle = curve.at(beta)
        evaluations += 1
        value = bound(middle.empirical_loss, middle.kl)
        if value < least:
            best, least = middle, value
        keep(left, middle)
        keep(middle, right)
    return Optimum(best, least, max(least - stretches[0][0], 0.0), evaluations)


def _corner(left: GibbsPoint, right: GibbsPoint | None, smallest_loss: float) -> tuple[float, float]:
    if right is None:
        loss = min(smallest_loss, left.empirical_loss)
    else:
        drop = max(left.empirical_loss - right.empirical_loss, 0.0)
        rise = (right.kl - left.kl - left.beta * drop) / (right.beta - left.beta)
        loss = right.empirical_loss + min(max(rise, 0.0), drop)
    return loss, left.kl + left.beta * (left.empirical_loss - loss)


def _split(left: GibbsPoint, right: GibbsPoint | None) -> float:
    if right is None:
        return max(8 * left.beta, 64.0)
    drop = left.empirical_loss - right.empirical_loss
    # The curve is furthest from its chord where its tangent has the chord's slope.
    slope = (right.kl - left.kl) / drop if drop > 0 else math.nan
    edge = (right.beta - left.beta) / 1000
    return slope if left.beta + edge < slope < right.beta - edge else (left.beta + right.beta) / 2
