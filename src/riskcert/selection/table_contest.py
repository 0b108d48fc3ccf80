"""Candidates whose losses stand in a table. Their sums suffice for most bounds, so the table may be of any size."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from riskcert.certificate import Limit
from riskcert.checks import Floats
from riskcert.data.histogram import Histogram
from riskcert.data.loss_table import LossTable
from riskcert.priors.listed import ListedPrior
from riskcert.scores import Derivation, Terms, gaps, moments
from riskcert.scores.score import IMPROVEMENT
from riskcert.scores.terms import DIRICHLET
from riskcert.selection import claims
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.contest import Contest, Request
from riskcert.selection.parts import Part, Slice
from riskcert.selection.picks import Pick, candidate_bounds, prepare_bounds, random_pick, single_pick

_FOR_TWO_VALUES = ("occam_binomial", "drawn_occam_binomial", "localised_binomial", "localised_draw", "exact_excess")


class TableContest(Contest):
    """A recorded `beta` takes the place of the search for the Gibbs posterior."""

    def __init__(self, request: Request, table: LossTable, prior: ListedPrior, beta: float | None = None) -> None:
        super().__init__(request, table.names)
        self.table, self.prior, self._beta = table, prior, beta
        self._histograms: dict[int, Mapping[Any, Histogram]] = {}
        self._leads: dict[tuple[int, int], gaps.Lead] = {}
        self.is_macro = self.settings.macro is not None
        self.candidates = ScoredCandidates(table, prior, moments=self.settings.needs_moments, macro=self.is_macro)

    @property
    def random_share(self) -> float:
        return 0.0 if self.prior.size == 1 else 1 - self.call.recipe.single_share

    @property
    def observed(self) -> Floats:
        return self.candidates.means

    def log_prior(self) -> Floats:
        return self.candidates.log_prior()

    def subject(self, position: int) -> str:
        return claims.name_of(self.names, position)

    def bounds(self) -> Floats:
        return self._bounds

    @property
    def rule(self) -> str:
        """The rule for one candidate, under the plain prior."""
        return self.settings.single_rule(self.call, self.table)

    @cached_property
    def _bounds(self) -> Floats:
        delta, target = self.call.shares[self.pick_events.single or ""], self.settings.target_guarantee
        prepare_bounds(self.candidates, self.rule, delta)
        if target is not None:
            prepare_bounds(self.candidates, self.rule, delta, self.request.criteria.score.scale.loss(target))
        return candidate_bounds(self.candidates, self.rule, delta)

    def picks(self, named: int | None) -> list[Pick]:
        single_event, random_event = self.pick_events
        found = []
        if single_event is not None:
            found.append(single_pick(self.candidates, self.settings, self.call, single_event, self.rule, named))
        if random_event is not None:
            found.append(random_pick(self.candidates, self.settings, self.call, random_event, self._beta))
        return found

    def _figures(self, pick: Pick) -> tuple[Floats, Floats | None]:
        bounds = self.bounds() if pick.rivals is None else pick.rivals.bounds
        return self.observed, np.where(np.isnan(self.observed), np.nan, bounds)

    def headline(self, pick: Pick) -> Derivation:
        return Derivation.of(pick.limit)

    def on_part(self, pick: Pick, part: Part) -> Derivation | None:
        assert part.slice is not None
        label, sums = part.slice.label, self.table.slices[part.slice.label]
        measured = pick.on(sums.n, sums.sums, binary=sums.binary, moments=self._slice_moments.get(label))
        if pick.position is None:
            return Derivation.of(Limit(measured, part.event, pick.rule))
        # One stratum of a macro average is a plain mean.
        rule = self.settings.rule_for_mean(self.call, self.table)
        if rule == DIRICHLET:
            measured = replace(measured, further=self._slice_histograms(pick.position)[label].inputs)
        elif self.is_macro:
            rule = self.call.default_rule()
        return Derivation.of(Limit(measured, part.event, rule))

    def _slice_histograms(self, position: int) -> Mapping[Any, Histogram]:
        if position not in self._histograms:
            self._histograms[position] = self.table.slice_histograms(position)
        return self._histograms[position]

    @cached_property
    def _slice_moments(self) -> Mapping[Any, moments.Moments]:
        return moments.of_slices(self.table) if self.settings.needs_moments else {}

    def gap(self, ahead: int | Floats, behind: int, terms: Terms, where: Slice | None = None) -> Derivation | None:
        return gaps.limit_on(self.lead(ahead, behind, where), terms)

    def lead(self, ahead: int | Floats, behind: int, where: Slice | None = None) -> gaps.Lead:
        """The lead that `gap` rests on. One pass over the table serves all the slices."""
        if not isinstance(ahead, int):
            whole = gaps.measure(self.table, ahead, behind)
        else:
            if (ahead, behind) not in self._leads:
                self._leads[ahead, behind] = gaps.measure(self.table, ahead, behind)
            whole = self._leads[ahead, behind]
        if where is not None:
            return whole.part(self.table.slice_codes[where.label])
        return whole if self.is_macro else whole.pooled()

    def pair_losses(self, ahead: int, behind: int, where: Slice | None = None) -> Floats:
        lead = self.lead(ahead, behind, where)
        return np.clip([lead.own_loss, lead.own_loss + lead.observed], 0, 1)

    def least_gaps(self, prices: Floats) -> Floats:
        """No limit comes near three quarters of the normal margin. One pass finds that for every candidate."""
        if self.is_macro:
            return super().least_gaps(prices)
        mean, mean_square = np.zeros((2, len(prices)))
        for block in self.table.blocks():
            lead = gaps.leads(block, np.arange(len(prices)), [self.baseline])
            mean += lead.sum(axis=0) / self.table.n
            mean_square += (lead**2).sum(axis=0) / self.table.n
        z = np.clip(-ndtri(self.call.shares[IMPROVEMENT] * np.exp(-prices)), 0, 30)
        return 0.75 * z * np.sqrt(np.maximum(mean_square - mean**2, 0) / self.table.n) - mean

    def loss_table(self) -> LossTable:
        return self.table

    def assumptions(self, rule: str) -> tuple[str, ...]:
        """That the results are 0 or 1 was seen in the table, and nothing else vouches for it."""
        if rule == DIRICHLET:
            return (claims.range_assumption(self.table),)
        return (claims.ONLY_TWO_VALUES,) if rule in _FOR_TWO_VALUES else ()
