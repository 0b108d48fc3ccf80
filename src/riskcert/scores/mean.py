"""Scores that are the mean of a loss."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Limit, Measurement, Scale
from riskcert.checks import Floats
from riskcert.data.groups import group_means
from riskcert.data.histogram import Histogram
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.data.sums import is_binary
from riskcert.errors import InputError
from riskcert.scores import gaps, moments
from riskcert.scores.score import Ability, Score, Target
from riskcert.scores.terms import DIRICHLET, Derivation, Terms
from riskcert.scores.units import Labels, Mask, Rows, Tally, mean_loss


class Mean(Score):
    """The mean of a loss over the rows that count. A subclass needs only a `scale` and `losses`."""

    abilities: ClassVar[frozenset[Ability]] = frozenset({"groups", "gap", "any rule", "same units", "averaging"})
    is_plain_mean: ClassVar[bool] = True

    def losses(self, truth: Labels, output: NDArray[Any]) -> NDArray[Any]:
        """Each row's loss, from 0 to 1. It must depend on that row alone."""
        raise NotImplementedError

    def counted(self, rows: Rows) -> Mask:
        """Which rows count."""
        return np.ones(len(rows), bool)

    def unit_losses(self, rows: Rows) -> Floats:
        """The loss of each independent unit that counts."""
        rows = rows.only(self.counted(rows))
        return rows.by_unit(self._row_losses(rows))

    def tally(self, rows: Rows) -> Tally:
        return Tally.of(self.unit_losses(rows))

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        losses = self.unit_losses(rows)
        return limit_on_mean(losses, terms, binary=self._has_binary_units(rows)) if len(losses) else None

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        rows = rows.only(self.counted(rows))
        if not len(rows):
            return None
        least = rows.by_unit(np.nan_to_num(self._losses_or_gaps(rows), nan=0.0))
        return limit_on_mean(1 - least, terms, binary=self._has_binary_units(rows))

    def gap(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        table = self.loss_table([challenger, baseline])
        if table is None:
            return None
        return gaps.limit_on(gaps.measure(table, 0, 1).pooled(), terms)

    def loss_table(self, candidates: Sequence[Rows | None], strata: Labels | None = None) -> LossTable | None:
        first = next(rows for rows in candidates if rows is not None)
        counted = self.counted(first)
        if not counted.any():
            return None
        values = np.zeros((int(counted.sum()), len(candidates)), order="F")
        for column, rows in enumerate(candidates):
            if rows is not None:
                values[:, column] = self._losses_or_gaps(rows.only(counted))
        groups = first.only(counted).groups
        by = None if strata is None else strata[counted]
        table = LossTable.of(values, scoring=Metric(False, missing="worst"), groups=groups, by=by)
        return replace(table, binary=self._has_binary_units(first))

    def blame(self, rows: Rows) -> Floats:
        counted = self.counted(rows)
        losses = self._row_losses(rows) * counted
        return losses if rows.groups is None else group_means(losses, rows.groups, counted)

    def _has_binary_units(self, rows: Rows) -> bool:
        """A group's mean is a graded loss, even if its rows' losses are 0 or 1."""
        return self.binary and rows.groups is None

    def _losses_or_gaps(self, rows: Rows) -> Floats:
        """A table must know its gaps, since a comparison counts the baseline's as the best."""
        losses = self._row_losses(rows)
        return losses if rows.missing is None else np.where(rows.missing, np.nan, losses)

    def _row_losses(self, rows: Rows) -> Floats:
        if not len(rows):
            return np.zeros(0)
        losses = np.asarray(self.losses(rows.truth, rows.output), dtype=np.float64)
        if rows.missing is not None:
            losses = np.where(rows.missing, 1.0, losses)
        is_valid = is_binary(losses) if self.binary else ((losses >= 0) & (losses <= 1)).all()
        if losses.shape != (len(rows),) or not is_valid:
            allowed = "of 0 or 1" if self.binary else "from 0 to 1"
            raise InputError(f"{type(self).__name__}.losses must give each row one loss {allowed}. Correct it.")
        return losses


class GivenLosses(Mean):
    """The mean of results that come as losses already, as those of a table do."""

    def __init__(self, scale: Scale) -> None:
        super().__init__(Target())
        self.scale = scale

    def losses(self, truth: Labels, output: NDArray[Any]) -> NDArray[Any]:
        return output


def limit_on_mean(losses: Floats, terms: Terms, *, binary: bool) -> Derivation:
    """The limit on the mean of independent losses, at least one. `binary` says that they can only be 0 or 1."""
    observed = mean_loss(losses)
    if terms.rule is None and not binary:
        if not terms.call.recipe.dirichlet:
            return terms.bets([losses], observed)
        return Derivation.of(Limit(Histogram.of(losses).measurement(terms.price), terms.event, DIRICHLET))
    further = {} if terms.rule is None else moments.of_losses(losses)
    measured = Measurement(len(losses), observed, terms.price, binary=binary, further=further)
    return Derivation.of(Limit(measured, terms.event, terms.rule or terms.call.default_rule(binary=True)))
