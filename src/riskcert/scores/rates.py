"""Scores that count wrong classes: among all rows, among one class's, or among those that a model flags."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.ratios import F1_ROWS, PRECISION_ROWS
from riskcert.certificate import Scale, wording
from riskcert.certificate.rules.scores import f1_loss
from riskcert.checks import Floats
from riskcert.errors import InputError, spelled
from riskcert.scores import ratios
from riskcert.scores.mean import Mean
from riskcert.scores.score import Ability, Target, rate_scale
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Labels, Mask, Rows, Tally


class ErrorRate(Mean):
    scale = wording.ERROR_RATE
    binary = True

    def losses(self, truth: Labels, output: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(truth != output)


class Accuracy(ErrorRate):
    name = "accuracy"
    scale = wording.ACCURACY


class _WithinClass(ErrorRate):
    """The truth alone says which rows count, so they are the same for every candidate."""

    is_plain_mean = False

    def counted(self, rows: Rows) -> Mask:
        return np.asarray(rows.truth == self.of_class)

    def effective_share(self, truth: Labels) -> float:
        return float(np.mean(truth == self.of_class))


class ClassErrorRate(_WithinClass):
    def __init__(self, target: Target, label: Any) -> None:
        super().__init__(target)
        self.of_class = label
        if target.positive is None:
            self.scale = wording.ERROR_RATE
        else:
            kind = "false-negative" if label == target.positive else "false-positive"
            self.scale = Scale(f"{kind} rate", percent=True)


class Recall(_WithinClass):
    name = "recall"
    of_positive = True

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.of_class = target.positive
        self.scale = rate_scale(f"recall for class {target.positive!r}")


class _Ratio(ErrorRate):
    """A candidate's own predictions say which rows count. So candidates share no units, and groups have no means.

    Independent rows that count are a sample of their own. In groups, and against a baseline, it is a ratio of means.

    Attributes
    ----------
    kinds_of_row : what each kind of row adds to the ratio.
    grouped_rule, gap_rule : the rules for its limit in groups, and for its gap.
    """

    abilities: ClassVar[frozenset[Ability]] = frozenset({"groups", "gap", "any rule"})
    is_plain_mean = False
    of_positive = True
    title: ClassVar[str]
    kinds_of_row: ClassVar[Floats]
    grouped_rule: ClassVar[str]
    gap_rule: ClassVar[str]

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.scale = rate_scale(f"{self.title} for class {target.positive!r}")
        if target.grouped:
            self.assumptions = (ratios.ROW_WEIGHTS,)

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        if rows.groups is None:
            return super().limit(rows, terms)
        if terms.rule is not None:
            raise self._one_look_only("groups", "anytime" if terms.anytime else "inequality")
        return ratios.limit_on(self.grouped_rule, self._ratios(rows), rows, terms)

    def gap(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        if terms.anytime:
            raise self._one_look_only("baseline", "anytime")
        parts = self._ratios(challenger, baseline.with_gaps_right())
        return ratios.limit_on_gap(self.gap_rule, parts, challenger, terms)

    def tally(self, rows: Rows) -> Tally:
        return super().tally(rows) if rows.groups is None else self._ratios(rows)[0].tally()

    def blame(self, rows: Rows) -> Floats:
        return super().blame(rows) if rows.groups is None else ratios.blame_of_mean(self._ratios(rows))

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        # Which rows count depends on the answers, so the gaps are filled first.
        rows = rows.with_gaps_right()
        if rows.groups is None:
            return super().limit_from_below(rows, terms)
        return ratios.limit_from_below(self._ratios(rows), rows, terms)

    def effective_share(self, truth: Labels) -> float:
        return float(np.mean(truth == self.target.positive))

    def _ratios(self, *sides: Rows) -> list[ratios.Ratio]:
        return ratios.class_ratios(self.kinds_of_row, [self.target.positive], *sides)

    def _one_look_only(self, first: str, second: str) -> InputError:
        return InputError(
            f"For {spelled('scoring', self.name)}, {spelled(first)} cannot go with {spelled(second)}: the score then "
            "has a bound of its own, which holds for one look. Leave one of them out."
        )


class Precision(_Ratio):
    name = "precision"
    title = "precision"
    kinds_of_row = PRECISION_ROWS
    grouped_rule = "ratios"
    gap_rule = "precision_excess"
    why_undefined = "a candidate never predicts the positive class"

    def counted(self, rows: Rows) -> Mask:
        return np.asarray(rows.output == self.target.positive)


class F1(_Ratio):
    """On independent rows, it follows from the share of mistakes among the rows that are positive or predicted so."""

    name = "f1"
    title = "F1 score"
    kinds_of_row = F1_ROWS
    grouped_rule = "f1_ratios"
    gap_rule = "f1_excess"

    def counted(self, rows: Rows) -> Mask:
        positive = self.target.positive
        return np.asarray((rows.output == positive) | (rows.truth == positive))

    def observed(self, rows: Rows) -> float:
        if rows.groups is not None:
            return super().observed(rows)
        return f1_loss(loss=super().observed(rows))

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        if rows.groups is not None:
            return super().limit(rows, terms)
        mistakes = super().limit(rows, terms)
        return mistakes and Derivation.combined("f1_loss", loss=mistakes)

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        if rows.groups is not None:
            return super().limit_from_below(rows, terms)
        overlap = super().limit_from_below(rows, terms)
        return overlap and Derivation.combined("f1_complement", loss=overlap)
