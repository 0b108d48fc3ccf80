"""Balanced accuracy."""

import math
from typing import ClassVar

import numpy as np

from riskcert.certificate import Limit, Measurement
from riskcert.checks import Floats
from riskcert.scores import gaps
from riskcert.scores.rates import ErrorRate
from riskcert.scores.score import ALL_CLASSES_SEEN, Ability, Score, rate_scale
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Labels, Mask, Rows, Tally, mean_loss


class BalancedAccuracy(Score):
    """The mean of the classes' recalls. A class that has no rows counts as never right in the bound."""

    name = "balanced_accuracy"
    scale = rate_scale("balanced accuracy")
    abilities: ClassVar[frozenset[Ability]] = frozenset({"gap"})
    assumptions = (ALL_CLASSES_SEEN,)

    def observed(self, rows: Rows) -> float:
        rates = [wrong.mean() for wrong in self._mistakes_by_class(rows) if len(wrong)]
        return float(np.mean(rates)) if rates else math.nan

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        if not len(rows):
            return None
        return self._over_classes(self._mistakes_by_class(rows), self.observed(rows), terms)

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        if not len(rows):
            return None
        assert rows.groups is None, "the rows of a class must be independent"
        rows = rows.with_gaps_right()
        return self._over_classes([~wrong for wrong in self._mistakes_by_class(rows)], 1 - self.observed(rows), terms)

    def _over_classes(self, by_class: list[Mask], observed: float, terms: Terms) -> Derivation:
        strata = {
            "empirical_losses": [mean_loss(wrong) if len(wrong) else 1.0 for wrong in by_class],
            "sizes": [len(wrong) for wrong in by_class],
        }
        measured = Measurement(sum(map(len, by_class)), observed, terms.price, further=strata)
        return Derivation.of(Limit(measured, terms.event, "stratified_mean"))

    def gap(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        table = ErrorRate(self.target).loss_table([challenger, baseline], strata=challenger.truth)
        if table is None or not self.tally(challenger).n:
            return None
        return gaps.limit_on(gaps.measure(table, 0, 1), terms)

    def tally(self, rows: Rows) -> Tally:
        return Tally(min(map(len, self._mistakes_by_class(rows))), self.observed(rows), matched=True)

    def blame(self, rows: Rows) -> Floats:
        _, codes, sizes = np.unique(rows.truth, return_inverse=True, return_counts=True)
        return np.asarray((rows.truth != rows.output) / sizes[codes])

    def effective_share(self, truth: Labels) -> float:
        shares = np.unique(truth, return_counts=True)[1] / len(truth)
        return float(len(shares) ** 2 / (1 / shares).sum())

    def _mistakes_by_class(self, rows: Rows) -> list[Mask]:
        assert self.target.classes is not None
        wrong = np.asarray(rows.truth != rows.output)
        return [wrong[rows.truth == label] for label in self.target.classes.tolist()]
