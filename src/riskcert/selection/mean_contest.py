"""Outputs whose score is a mean over the same units for all. Their losses form a table, which has the best bounds."""

from dataclasses import replace

import numpy as np

from riskcert.certificate import Limit
from riskcert.checks import Floats
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior
from riskcert.scores import Derivation, Terms, gaps, moments
from riskcert.scores.terms import DIRICHLET
from riskcert.scores.units import Labels
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.contest import Contest
from riskcert.selection.output_contest import OutputContest
from riskcert.selection.parts import Part, Slice
from riskcert.selection.picks import Pick, best_position, prepare_bounds, random_pick, single_pick
from riskcert.selection.table_contest import TableContest


def best_contest(
    outputs: OutputContest, prior: ListedPrior, strata: Labels | None = None, beta: float | None = None
) -> Contest:
    """The contest in which outputs on the same rows are judged. `strata` are the rows' under a macro average."""
    settings, criteria = outputs.settings, outputs.criteria
    needs_table = settings.method not in ("auto", "occam") or settings.macro is not None
    if criteria.limit is None and (criteria.score.is_plain_mean or needs_table):
        table = outputs.loss_table(strata)
        if strata is not None:
            _refuse_empty_strata(outputs, strata, table)
        return MeanContest(outputs, table, prior, beta)
    return outputs


def _refuse_empty_strata(outputs: OutputContest, strata: Labels, table: LossTable) -> None:
    """To leave out a task in which no row counts would let the rows decide what the average is over."""
    for label in dict.fromkeys(strata.tolist()):
        if label not in table.slice_codes:
            raise InputError(
                f"The {outputs.criteria.score.scale.name} is undefined where {outputs.settings.macro} is {label!r}: no "
                f"row there is of that class. Give some, or leave out {spelled('macro')}."
            )


class MeanContest(TableContest):
    """The table gives the picks and the gap. The outputs give the further claims, whose slices may overlap."""

    def __init__(self, outputs: OutputContest, table: LossTable, prior: ListedPrior, beta: float | None) -> None:
        super().__init__(outputs.request, table, prior, beta)
        self._outputs = outputs
        self._is_absent = np.array([entrant is None for entrant in outputs.entrants])

    @property
    def random_share(self) -> float:
        return super().random_share if len(self.names) > 1 else 0.0

    @property
    def rule(self) -> str:
        """Losses that are 0 or 1 by definition need no more than the binomial tail."""
        return "occam_binomial" if super().rule == DIRICHLET and self.table.binary else super().rule

    @property
    def observed(self) -> Floats:
        return np.where(self._is_absent, np.nan, super().observed)

    def log_prior(self) -> Floats:
        return self._outputs.log_prior()

    def subject(self, position: int) -> str:
        return self._outputs.subject(position)

    def bounds(self) -> Floats:
        return np.where(self._is_absent, np.nan, super().bounds())

    def picks(self, named: int | None) -> list[Pick]:
        has_failed = self._is_absent & (self.prior.log_mass() > -np.inf)
        if not has_failed.any():
            return super().picks(named)
        # The data may decide that a model fails, so that must not change the rule that bounds the single pick.
        usable = ScoredCandidates(replace(self.table, counts=self.table.n * ~has_failed), self.prior)
        single_event, random_event = self.pick_events
        assert single_event is not None
        assert random_event is not None
        if named is None:
            prepare_bounds(usable, self.rule, self.call.shares[single_event])
            named = best_position(usable, self.rule, self.call.shares[single_event])
        single = single_pick(self.candidates, self.settings, self.call, single_event, self.rule, named)
        return [single, random_pick(usable, self.settings, self.call, random_event, None)]

    def on_part(self, pick: Pick, part: Part) -> Derivation | None:
        if pick.position is not None:
            return self._outputs.on_part(pick, part)
        table = part.score.loss_table(self._outputs.rows_of_all(part))
        if table is None:
            return None
        spread = moments.of_table(table) if self.settings.needs_moments else None
        measured = pick.on(table.n, table.sums, binary=table.binary, moments=spread)
        return Derivation.of(Limit(measured, part.event, pick.rule))

    def gap(self, ahead: int | Floats, behind: int, terms: Terms, where: Slice | None = None) -> Derivation | None:
        if where is None:
            return super().gap(ahead, behind, terms)
        return self._outputs.gap(ahead, behind, terms, where)

    def lead(self, ahead: int | Floats, behind: int, where: Slice | None = None) -> gaps.Lead:
        if where is None:
            return super().lead(ahead, behind)
        # The table has no slices of its own. A lead is asked for only where `gap` has found rows that count.
        lead = self._outputs.lead(int(ahead), behind, where)
        assert lead is not None
        return lead

    def assumptions(self, rule: str) -> tuple[str, ...]:
        """A score says by definition whether its losses are 0 or 1."""
        return ()
