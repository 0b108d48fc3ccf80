"""The solutions of McAllester's equation 2: every stationary point of Theorem 1 along the Gibbs curve."""

import math
from dataclasses import dataclass
from functools import cache

from riskcert.posteriors.optimiser import GibbsCurve, GibbsPoint, objective

_RESOLUTION = 1e-5  # two solutions that differ by less than this fraction cancel out


@dataclass(frozen=True)
class StationaryPoint:
    """A solution of equation 2: its Gibbs `point`, Theorem 1's `bound` there, and whether that `is_minimum`."""

    point: GibbsPoint
    bound: float
    is_minimum: bool


def stationary_points(curve: GibbsCurve, *, n: int, delta: float) -> list[StationaryPoint]:
    """The solutions of beta = 2 sqrt((2n - 1) (KL + ln(1/delta) + ln n + 2)), by increasing beta."""
    from scipy.optimize import brentq

    bound = objective("mcallester", n, delta)
    g, cost = 2 * n - 1, math.log(n) - math.log(delta) + 2

    @cache
    def right_side(beta: float) -> float:
        return 2 * math.sqrt(g * max(curve.at(beta).kl + cost, 0))

    # KL grows by at most beta, which limits the solutions.
    stretches = [(0.0, 2 * g + math.hypot(2 * g, right_side(0.0)) + 1)]
    found = []
    while stretches:
        low, high = stretches.pop()
        # The right side never decreases, so it cannot meet beta here.
        if right_side(low) > high or right_side(high) < low:
            continue
        if high - low > _RESOLUTION * max(high, 1):
            middle = (low + high) / 2
            stretches += [(middle, high), (low, middle)]
            continue
        starts_above = right_side(low) > low
        ends_above = right_side(high) > high
        if starts_above != ends_above:
            point = curve.at(brentq(lambda beta: right_side(beta) - beta, low, high, xtol=1e-12))
            found.append(StationaryPoint(point, bound(point.empirical_loss, point.kl), is_minimum=starts_above))
    return found
