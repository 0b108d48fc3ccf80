"""An estimate of how many more units would settle an undecided comparison of two means."""

import math

import numpy as np
from scipy.special import ndtri

from riskcert.certificate import Certificate
from riskcert.scores.gaps import NOISE, Lead


def more_units(leads: tuple[Lead, Lead], limits: tuple[Certificate, Certificate], tolerance: float) -> int | None:
    """How many more would bring either limit past its mark, if the rates stayed as they were observed."""
    needed = min(_units_needed(leads[0], limits[0], tolerance), _units_needed(leads[1], limits[1], 0))
    if needed == math.inf:
        return None
    more = max(math.ceil(needed) - limits[0].n_examples, 1)
    step = 10 ** max(len(str(more)) - 2, 0)
    return math.ceil(more / step) * step


def _units_needed(lead: Lead, certificate: Certificate, slack: float) -> float:
    n = certificate.n_examples
    room = lead.observed + slack / abs(certificate.claim.scale.at_one)
    if room <= NOISE:
        return math.inf
    # A margin goes like sqrt(a / n + (b / n)^2): the limit for a large n, and that for no disagreement at all.
    mean_squares = (lead.totals["gain_squares"] + lead.totals["harm_squares"]) / lead.sizes
    variance = n * np.mean(np.maximum(mean_squares - lead.net**2, 0) / lead.sizes)
    level = certificate.steps[-1].delta / (certificate.claim.n_candidates or 1)
    b = -math.log(level)
    # The exact limit and the Dirichlet limit tend to the normal one, and the bets to Chernoff's.
    is_sharp = certificate.steps[-1].rule in ("exact_excess", "dirichlet_excess")
    a = (ndtri(level) ** 2 if is_sharp else 2 * b + 2) * variance / len(lead.sizes)
    # It is scaled to the margin at hand, unless the range has cut that short.
    ratio = max((lead.observed + certificate.bound) / math.sqrt(a / n + (b / n) ** 2), 0.85)
    aim = (room / ratio) ** 2
    return float((a + math.sqrt(a**2 + 4 * b**2 * aim)) / (2 * aim))
