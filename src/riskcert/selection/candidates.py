"""Candidates with their losses and prior, pooled so that ten million cost little more than a thousand."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from riskcert.bounds import dirichlet_from_sum
from riskcert.certificate import Measurement
from riskcert.certificate.support import PRIOR_ROUNDING
from riskcert.checks import Floats, Indices
from riskcert.data.histogram import Histogram
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError
from riskcert.posteriors import FiniteClass
from riskcert.posteriors.finite import undominated
from riskcert.priors.listed import ListedPrior
from riskcert.scores import moments as table_moments
from riskcert.scores.terms import DIRICHLET

FEW = 20  # Up to so many graded candidates, the Dirichlet limit beats the localised bets.
_MOST_LOOKED_AT = 128
_CELLS_FOR_LOOKING = 2**28
_BLOCK = 2**15


class ScoredCandidates:
    """Every pick is made from these, so the checks of a prior against the results stand here.

    A candidate for which no unit counts keeps its prior mass, and cannot be picked.

    Attributes
    ----------
    n : the number of units that holds for a random pick: the least of any candidate that can be picked.
    pooled : the class with the same Gibbs curve, in which candidates with equal error counts may be merged.
    leaders : those among which the best bound of a single candidate is found.
    moments : what the variance-sensitive rules need, if it was asked for.
    strata : under a macro average, candidates x slices: the mean losses, which are weighted equally.
    """

    def __init__(self, table: LossTable, prior: ListedPrior, *, moments: bool = False, macro: bool = False) -> None:
        self.table, self.prior, self.names, self.n = table, prior, table.names, table.n
        prior.refuse_reused_pilot(table.n, table.sums)
        prior.refuse_shared_examples(table)
        self._histograms: dict[int, Histogram] = {}
        self.moments = table_moments.of_table(table) if moments else None
        self.strata = np.column_stack([part.means for part in table.slices.values()]) if macro else None
        weights = prior.log_weights
        if not macro and table.counts is None and table.binary and table.n < len(weights):
            levels, log_masses, leaders = _pool(table, weights)
            prior.log_listed = float(logsumexp(log_masses))
            self.pooled = FiniteClass(levels, log_masses - prior.log_scale)
        else:
            self.pooled, leaders = self.unpooled(), np.arange(len(weights))
        if table.counts is None:
            sums = self.means if macro else table.sums
            self.leaders = _undominated(leaders, sums[leaders], weights[leaders], uniform=prior.stated is None)
        else:
            self.leaders = leaders[self.pooled.log_prior > -np.inf]
            self.leaders = self.leaders[np.argsort(table.means[self.leaders], kind="stable")]
            self.n = int(table.counts[self.leaders].min())

    @property
    def means(self) -> Floats:
        return self.table.means if self.strata is None else self.strata.mean(axis=1)

    @property
    def are_all(self) -> bool:
        """Whether these are all that were tried, and hold all the prior's mass."""
        prior = self.prior
        return prior.size == len(self.names) and (
            prior.stated is None or prior.log_listed - prior.log_scale > -PRIOR_ROUNDING
        )

    def log_prior(self, which: Any = slice(None)) -> Floats:
        masses, counts = self.prior.log_mass(which), self.table.counts
        return masses if counts is None else np.where(counts[which] > 0, masses, -np.inf)

    def unpooled(self) -> FiniteClass:
        log_prior = self.log_prior()
        if log_prior.max() == -np.inf:
            raise InputError("No candidate that was scored has any prior mass. Give at least one a positive weight.")
        return FiniteClass(self.means, log_prior)

    def measure(self, which: Any = slice(None)) -> Measurement:
        """Each of these candidates by itself; `which` is a position, or several."""
        table = self.table
        if self.strata is not None:
            strata = {"empirical_losses": self.strata[which], "sizes": [part.n for part in table.slices.values()]}
            return Measurement(table.n, self.means[which], 0.0 - self.log_prior(which), further=strata)
        n = table.n if table.counts is None else np.maximum(table.counts[which], 1)
        further = {name: column[which] for name, column in (self.moments or {}).items()}
        loss = np.clip(table.sums[which] / n, 0, 1)
        return Measurement(n, loss, 0.0 - self.log_prior(which), binary=table.binary, further=further)

    def measure_for(self, rule: str, position: int) -> Measurement:
        """One candidate, with all that a rule takes."""
        measured = self.measure(position)
        if rule != DIRICHLET:
            return measured
        self._look_at([position])
        return replace(measured, further=self._histograms[position].inputs)

    def look_closely(self, delta: float, mark: float | None = None) -> None:
        """Read the histograms of those whose limit may matter: the leaders, or those that may get under a mark."""
        from_sums = self._limits_from_sums(delta)
        may_matter = self.log_prior() > -np.inf
        if mark is not None and len(self.names) > FEW:
            may_matter &= (self.means <= mark) & (from_sums > mark)
        contenders = np.flatnonzero(may_matter)
        # Each costs some milliseconds, which should not outweigh the one pass that sums a very large table.
        most = np.clip(_CELLS_FOR_LOOKING // (self.table.n * len(self.names)), 4, _MOST_LOOKED_AT)
        if len(self.names) <= FEW or mark is not None:
            most = _MOST_LOOKED_AT
        self._look_at(contenders[np.argsort(from_sums[contenders], kind="stable")[:most]].tolist())

    def dirichlet_bounds(self, delta: float) -> Floats:
        """Every candidate's graded limit: from its histogram if that was read, and otherwise from its sum."""
        bounds = self._limits_from_sums(delta)
        for position in self._histograms:
            bounds[position] = self.measure_for(DIRICHLET, position).bound(DIRICHLET, delta)
        return bounds

    def _limits_from_sums(self, delta: float) -> Floats:
        each = self.measure()
        return np.array(dirichlet_from_sum(empirical_loss=each.loss, n=each.n, delta=delta, log_prior=-each.divergence))

    def _look_at(self, positions: list[int]) -> None:
        new = [position for position in positions if position not in self._histograms]
        if new:
            self._histograms |= zip(new, self.table.histograms(np.array(new)), strict=True)


def _pool(table: LossTable, weights: Floats) -> tuple[Floats, Floats, Indices]:
    """For each error count that occurs: its loss, its log mass, and its first candidate of greatest weight."""
    n, step = table.n, max(_BLOCK, table.n)
    blocks = [slice(start, start + step) for start in range(0, len(weights), step)]
    # Each level is summed relative to its own peak: the best candidates may have priors of e^-100000.
    peak = np.full(n + 1, np.finfo(float).min)
    for block in blocks:
        np.maximum.at(peak, table.sums[block].astype(np.intp), weights[block])
    mass, leader = np.zeros(n + 1), np.full(n + 1, len(weights))
    for block in blocks:
        errors = table.sums[block].astype(np.intp)
        relative = weights[block] - peak.take(errors)
        at_peak = np.flatnonzero(relative == 0)
        np.minimum.at(leader, errors[at_peak], at_peak + block.start)
        mass += np.bincount(errors, np.exp(relative, out=relative), n + 1)
    levels = np.flatnonzero(mass)
    if not len(levels):
        return np.zeros(1), np.full(1, -np.inf), levels
    return levels / n, peak[levels] + np.log(mass[levels]), leader[levels]


def _undominated(candidates: Indices, sums: Floats, weights: Floats, *, uniform: bool) -> Indices:
    """Those that no other beats in both loss and prior, by increasing loss."""
    if uniform:
        return candidates[[np.argmin(sums)]]
    return candidates[undominated(sums, weights)]
