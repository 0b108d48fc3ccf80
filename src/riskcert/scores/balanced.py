"""Balanced accuracy."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from riskcert.certificate import Limit, Measurement
from riskcert.checks import Floats
from riskcert.scores import gaps, ratios
from riskcert.scores.rates import ErrorRate
from riskcert.scores.score import ALL_CLASSES_SEEN, Ability, Score, Target, rate_scale
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Labels, Mask, Rows, Tally, mean_loss

# (A, B) of a class's miss rate, for a true negative, a false positive, a false negative and a true positive.
_MISS_ROWS = np.array([[0, 0], [0, 0], [1, 1], [0, 1]], np.float64)


class MeanOverClasses(Score):
    """A score that gives every class the same weight."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.assumptions = (ALL_CLASSES_SEEN, ratios.ROW_WEIGHTS) if target.grouped else (ALL_CLASSES_SEEN,)

    @property
    def labels(self) -> list[Any]:
        assert self.target.classes is not None
        return list(self.target.classes.tolist())

    def effective_share(self, truth: Labels) -> float:
        shares = np.unique(truth, return_counts=True)[1] / len(truth)
        return float(len(shares) ** 2 / (1 / shares).sum())


class BalancedAccuracy(MeanOverClasses):
    """The mean of the classes' recalls. A class that has no rows counts as never right in the bound."""

    name = "balanced_accuracy"
    scale = rate_scale("balanced accuracy")
    abilities: ClassVar[frozenset[Ability]] = frozenset({"groups", "gap"})

    def observed(self, rows: Rows) -> float:
        if rows.groups is not None:
            return ratios.observed_loss(self._ratios(rows))
        rates = [wrong.mean() for wrong in self._mistakes_by_class(rows) if len(wrong)]
        return float(np.mean(rates)) if rates else math.nan

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        if rows.groups is not None:
            return ratios.limit_on("ratios", self._ratios(rows), rows, terms)
        if not len(rows):
            return None
        return self._over_classes(self._mistakes_by_class(rows), self.observed(rows), terms)

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        rows = rows.with_gaps_right()
        if rows.groups is not None:
            return ratios.limit_from_below(self._ratios(rows), rows, terms)
        if not len(rows):
            return None
        return self._over_classes([~wrong for wrong in self._mistakes_by_class(rows)], 1 - self.observed(rows), terms)

    def _over_classes(self, by_class: list[Mask], observed: float, terms: Terms) -> Derivation:
        strata = {
            "empirical_losses": [mean_loss(wrong) if len(wrong) else 1.0 for wrong in by_class],
            "sizes": [len(wrong) for wrong in by_class],
        }
        measured = Measurement(sum(map(len, by_class)), observed, terms.price, further=strata)
        return Derivation.of(Limit(measured, terms.event, "stratified_mean"))

    def gap(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        if challenger.groups is not None:
            return self._gap_in_groups(challenger, baseline.with_gaps_right(), terms)
        table = ErrorRate(self.target).loss_table([challenger, baseline], strata=challenger.truth)
        if table is None or not self.tally(challenger).n:
            return None
        return gaps.limit_on(gaps.measure(table, 0, 1), terms)

    def tally(self, rows: Rows) -> Tally:
        if rows.groups is not None:
            return ratios.tally_of_mean(self._ratios(rows))
        return Tally(min(map(len, self._mistakes_by_class(rows))), self.observed(rows), matched=True)

    def blame(self, rows: Rows) -> Floats:
        if rows.groups is not None:
            return ratios.blame_of_mean(self._ratios(rows))
        _, codes, sizes = np.unique(rows.truth, return_inverse=True, return_counts=True)
        return np.asarray((rows.truth != rows.output) / sizes[codes])

    def _ratios(self, *sides: Rows) -> list[ratios.Ratio]:
        return ratios.class_ratios(_MISS_ROWS, self.labels, *sides)

    def _gap_in_groups(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        """Both models have the same B, so (1 + the difference in a class's miss rate) / 2 is a ratio too."""
        pairs = self._ratios(challenger, baseline)
        if not all(pair.totals[1] for pair in pairs):
            return None
        own, counted, other, _ = pairs[0].table.T
        halves = np.column_stack([(counted + own - other) / 2, counted])
        pools = [replace(pair, table=halves).pools() for pair in pairs]
        return ratios.derivation("ratios_excess", pools, challenger, ratios.observed_gap(pairs), terms)

    def _mistakes_by_class(self, rows: Rows) -> list[Mask]:
        wrong = np.asarray(rows.truth != rows.output)
        return [wrong[rows.truth == label] for label in self.labels]
