"""The margin that `select` will give by default."""

import math
from dataclasses import dataclass, replace

import numpy as np

from riskcert import bounds
from riskcert.bounds.localised.bets import plain_limits
from riskcert.bounds.localised.tails import PLAIN_SHARE
from riskcert.certificate import Measurement
from riskcert.certificate.recipe import CURRENT
from riskcert.checks import Floats
from riskcert.planning.variation import Variation
from riskcert.selection.candidates import FEW
from riskcert.selection.settings import Settings


@dataclass(frozen=True, eq=False)
class SelectionForecast:
    """It follows the chooser's defaults. Margins are in the results' units, whose range has this `width`.

    Attributes
    ----------
    variation : the pick's losses. Without it, they vary as much as their mean allows.
    means : the mean losses that the pick may have. The one with the widest margin counts.
    discount : the share of its worst margin that the localised prior left on a pilot with these candidates.
    """

    n_candidates: int
    delta: float
    width: float
    anytime: bool
    binary: bool
    means: Floats
    variation: Variation | None = None
    discount: float = 1.0

    @property
    def localises(self) -> bool:
        """Whether the margin depends on how close the rivals are."""
        return not self.anytime and self.n_candidates > (1 if self.binary else FEW)

    def among(self, n_candidates: int) -> "SelectionForecast":
        if n_candidates == self.n_candidates:
            return self
        return replace(self, n_candidates=n_candidates, discount=1.0)

    def margin_at(self, n: int) -> float:
        if self.anytime:
            margins = self._anytime_margins(n)
        elif self.localises and not self.binary:
            margins = self._bet_margins(n)
        elif self.binary or self.variation is None:
            # On results that vary the most, the Dirichlet limit is the binomial one.
            margins = self._binomial_margins(n)
        else:
            margins = self._dirichlet_margin(n, self.variation)
        return self.width * self.discount * float(np.max(margins))

    @property
    def _log_prior(self) -> float:
        return -math.log(self.n_candidates)

    @property
    def _pick_delta(self) -> float:
        """Among several candidates, a random pick is made too, and takes a share."""
        return self.delta if self.n_candidates == 1 else self.delta * CURRENT.single_share

    def _anytime_margins(self, n: int) -> Floats:
        rule = Settings(anytime=True).named_rule
        assert rule is not None
        return Measurement(n, self.means, -self._log_prior, binary=self.binary).bound(rule, self.delta) - self.means

    def _bet_margins(self, n: int) -> Floats:
        """At worst, the pick has only that part of the localised prior which stays as it was given."""
        mean_squares = self.means
        if self.variation is not None:
            mean_squares = np.minimum(self.variation.variance + self.means**2, self.means)
        log_priors = np.full(len(self.means), self._log_prior)
        return plain_limits(n, n * self.means, n * mean_squares, log_priors, self._pick_delta) - self.means

    def _binomial_margins(self, n: int) -> Floats:
        errors = np.rint(self.means * n)
        log_prior = self._log_prior + (math.log(PLAIN_SHARE) if self.localises else 0.0)
        limits = bounds.occam_binomial(errors=errors, n=n, delta=self._pick_delta, log_prior=log_prior)
        return limits - np.minimum(self.means, errors / n)

    def _dirichlet_margin(self, n: int, variation: Variation) -> Floats:
        values, counts = variation.typical_sample(n)
        limit = bounds.dirichlet(values=values, counts=counts, delta=self._pick_delta, log_prior=self._log_prior)
        return np.array([limit - counts @ values / n])
