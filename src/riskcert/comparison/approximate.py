"""The usual paired t limits. They have no guarantee, and are never part of a certificate."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from riskcert.certificate import Certificate
from riskcert.scores.gaps import NOISE, Lead


class Interval(NamedTuple):
    """Limits on a gain, in the results' units."""

    lower: float
    upper: float


def t_limits(leads: tuple[Lead, Lead], limits: tuple[Certificate, Certificate]) -> Interval | None:
    """On the units of the certified `limits`, and at their levels; None if the differences have no spread."""
    lower, minus_upper = map(_least_lead, leads, limits)
    if lower is None or minus_upper is None:
        return None
    return Interval(lower, 0.0 - minus_upper)


def _least_lead(lead: Lead, certificate: Certificate) -> float | None:
    """Several strata have equal weights, and the degrees of freedom of Welch and Satterthwaite."""
    sizes = lead.sizes
    if sizes.min() < 2:
        return None
    mean_squares = (lead.totals["gain_squares"] + lead.totals["harm_squares"]) / sizes
    spreads = np.maximum(mean_squares - lead.net**2, 0)
    # The subtraction leaves some rounding where all the differences are equal.
    if (spreads <= 1e-9 * mean_squares + NOISE**2).all():
        return None
    variances = spreads / (sizes - 1) / len(sizes) ** 2
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    level = certificate.steps[-1].delta / (certificate.claim.n_candidates or 1)
    least = lead.observed + stdtrit(freedom, level) * math.sqrt(variances.sum())
    return float(np.clip(least, -1, 1) * abs(certificate.claim.scale.at_one))
