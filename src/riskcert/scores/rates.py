"""Scores that count wrong classes: among all rows, among one class's, or among those that a model flags."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Scale, wording
from riskcert.certificate.rules.scores import f1_loss
from riskcert.scores.mean import Mean
from riskcert.scores.score import Ability, Target, rate_scale
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Labels, Mask, Rows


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
    """A candidate's own predictions say which rows count. So candidates share no units, and groups have no means."""

    abilities: ClassVar[frozenset[Ability]] = frozenset({"any rule"})
    is_plain_mean = False
    of_positive = True

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        assert rows.groups is None, "a mean of the groups' own ratios would be another figure"
        # Which rows count depends on the answers, so the gaps are filled first.
        return super().limit_from_below(rows.with_gaps_right(), terms)

    def effective_share(self, truth: Labels) -> float:
        return float(np.mean(truth == self.target.positive))


class Precision(_Ratio):
    name = "precision"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.scale = rate_scale(f"precision for class {target.positive!r}")

    def counted(self, rows: Rows) -> Mask:
        return np.asarray(rows.output == self.target.positive)


class F1(_Ratio):
    """It follows from the share of mistakes among the rows that are positive or predicted so."""

    name = "f1"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.scale = rate_scale(f"F1 score for class {target.positive!r}")

    def counted(self, rows: Rows) -> Mask:
        positive = self.target.positive
        return np.asarray((rows.output == positive) | (rows.truth == positive))

    def observed(self, rows: Rows) -> float:
        return f1_loss(loss=super().observed(rows))

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        mistakes = super().limit(rows, terms)
        return mistakes and Derivation.combined("f1_loss", loss=mistakes)

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        overlap = super().limit_from_below(rows, terms)
        return overlap and Derivation.combined("f1_complement", loss=overlap)
