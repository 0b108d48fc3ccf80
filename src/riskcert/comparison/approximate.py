"""The usual paired t limits. They have no guarantee, and are never part of a certificate."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from riskcert.bounds.judged import overhang, unsqueezed
from riskcert.certificate import Certificate
from riskcert.scores.gaps import NOISE, Lead


class Interval(NamedTuple):
    """Limits on a gain, in the results' units."""

    lower: float
    upper: float


def t_limits(leads: tuple[Lead, Lead], limits: tuple[Certificate, Certificate]) -> Interval | None:
    """On the units of the certified `limits`, and at their levels; None if the differences have no spread."""
    return _interval(*map(_least_lead, leads, limits))


def judged_t_limits(limits: tuple[Certificate, Certificate]) -> Interval | None:
    """The same on the labelled units' differences, as the judge corrects them."""
    return _interval(*map(_least_judged_lead, limits))


def _interval(lower: float | None, minus_upper: float | None) -> Interval | None:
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
    return _t_limit(lead.observed, math.sqrt(variances.sum()), freedom, certificate)


def _least_judged_lead(certificate: Certificate) -> float | None:
    """The certificate holds a histogram of the corrected differences, squeezed into the range from 0 to 1."""
    inputs: Any = certificate.steps[-1].inputs
    if np.ptp(inputs["values"]) <= NOISE:
        return None
    n, weight, block = inputs["n"], inputs["weight"], inputs["largest_block"]
    lead = 1 - 2 * unsqueezed(inputs["empirical_loss"], weight, block)
    stretch = 2 * (1 + 2 * overhang(weight, block))
    variance = np.cov(inputs["values"], fweights=inputs["counts"])
    return _t_limit(lead, stretch * math.sqrt(variance / n), n - 1, certificate)


def _t_limit(lead: float, standard_error: float, freedom: float, certificate: Certificate) -> float:
    level = certificate.steps[-1].delta / (certificate.claim.n_candidates or 1)
    least = lead + stdtrit(freedom, level) * standard_error
    return float(np.clip(least, -1, 1) * abs(certificate.claim.scale.at_one))
