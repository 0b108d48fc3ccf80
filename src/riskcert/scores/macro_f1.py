"""Macro F1."""

import math
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln

from riskcert.bounds.localised.sample import uniform
from riskcert.bounds.ratios import F1_ROWS
from riskcert.checks import Floats, Indices
from riskcert.data.seeds import Seed
from riskcert.scores import ratios
from riskcert.scores.balanced import MeanOverClasses
from riskcert.scores.ratios import Ratio
from riskcert.scores.score import Ability, rate_scale
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Labels, Rows, Tally

_MANY_CLASSES = 4  # From here on, one limit over all the classes is usually tighter than a limit for each.
# Coins come from a hash of the confusion table. Their luck evens out only among tables that are each this rare.
_RARE_TABLE = 1e-3


class MacroF1(MeanOverClasses):
    """The mean of the classes' F1 scores. A class that is neither seen nor predicted counts as 0 in the bound."""

    name = "f1_macro"
    scale = rate_scale("macro F1 score")
    abilities: ClassVar[frozenset[Ability]] = frozenset({"groups", "gap"})

    def observed(self, rows: Rows) -> float:
        return ratios.observed_loss(self._ratios(rows))

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        if rows.groups is not None or len(self.labels) < _MANY_CLASSES:
            return ratios.limit_on("f1_ratios", self._ratios(rows), rows, terms)
        return ratios.limit_on("f1_strata", self._ratios(rows), rows, terms, **self._strata(rows, terms.seed))

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        rows = rows.with_gaps_right()
        return ratios.limit_from_below(self._ratios(rows), rows, terms)

    def gap(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        parts = self._ratios(challenger, baseline.with_gaps_right())
        return ratios.limit_on_gap("f1_excess", parts, challenger, terms)

    def tally(self, rows: Rows) -> Tally:
        return ratios.tally_of_mean(self._ratios(rows))

    def blame(self, rows: Rows) -> Floats:
        return ratios.blame_of_mean(self._ratios(rows))

    def _ratios(self, *sides: Rows) -> list[Ratio]:
        return ratios.class_ratios(F1_ROWS, self.labels, *sides)

    def _strata(self, rows: Rows, seed: Seed) -> dict[str, Any]:
        """A coin gives each mistake to its true or its predicted class. Each class's error rate is then 1 - its F1."""
        n_classes = len(self.labels)
        saying_nothing = {"empirical_losses": np.ones(n_classes), "sizes": np.zeros(n_classes, np.intp)}
        if rows.missing is not None and rows.missing.any():
            return saying_nothing  # The class of a missing prediction is unknown.
        truth, said = self._numbered(rows.truth), self._numbered(rows.output)
        if (truth != said).any() and _greatest_chance(truth, said) > _RARE_TABLE:
            return saying_nothing
        right = np.bincount(truth[truth == said], minlength=n_classes + 1)
        mistakes = np.column_stack([truth, said])[truth != said]
        mistakes = mistakes[np.lexsort(mistakes.T)]
        coins = uniform(seed.for_counts(right.astype(np.int64), mistakes.astype(np.int64)), "coins", len(mistakes))
        wrong = np.bincount(np.where(coins < 0.5, *mistakes.T), minlength=n_classes + 1)
        sizes = (right + wrong)[:n_classes]
        return {"empirical_losses": wrong[:n_classes] / np.maximum(sizes, 1), "sizes": sizes}

    def _numbered(self, values: Labels) -> Indices:
        """Each value's place among the classes. One that is no class comes after them all."""
        numbers = np.full(len(values), len(self.labels))
        for number, label in enumerate(self.labels):
            numbers[values == label] = number
        return numbers


def _greatest_chance(truth: Indices, said: Indices) -> float:
    """The chance of this confusion table under its own frequencies. No distribution makes it likelier."""
    n = len(truth)
    counts = np.unique(truth * (said.max() + 1) + said, return_counts=True)[1]
    log_orders = gammaln(n + 1) - gammaln(counts + 1).sum()
    return math.exp(log_orders + counts @ np.log(counts / n))
