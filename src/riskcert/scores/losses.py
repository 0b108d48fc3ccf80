"""Means of graded losses: the Brier score, the log loss, the user's costs, and the user's own function."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Scale
from riskcert.checks import Floats
from riskcert.data.entries import class_positions
from riskcert.errors import InputError, spelled
from riskcert.scores.mean import Mean
from riskcert.scores.score import ALL_CLASSES_SEEN, Target
from riskcert.scores.units import Labels

_FORM = "costs must be {true class: {predicted class: cost}}, or a square matrix with a row for each true class"
_ROUNDING = 0.01  # how far above 1 a row's probabilities may add up; wide enough for half precision


class Brier(Mean):
    name = "neg_brier_score"
    needs = "probabilities"
    assumptions = (ALL_CLASSES_SEEN,)

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        assert target.classes is not None
        self._classes = target.classes
        self.scale = Scale("Brier score", 0.0, 1.0 if len(target.classes) <= 2 else 2.0)

    def losses(self, truth: Labels, output: NDArray[Any]) -> NDArray[Any]:
        certain = class_positions(truth, self._classes)[:, None] == np.arange(len(self._classes))
        return np.fmin(((output - certain) ** 2).sum(axis=1) / 2, 1.0)


class LogLoss(Mean):
    """Minus the natural logarithm of the true class's probability. A loss above `clip` counts as that much."""

    name = "neg_log_loss"
    needs = "probabilities"
    assumptions = (ALL_CLASSES_SEEN,)

    def __init__(self, target: Target) -> None:
        if target.error_scale is None:
            raise InputError(
                f"The log loss is unbounded, and so cannot be certified as it is. Give {spelled('error_scale')}, the "
                "most that one row may count: with 5, every probability below 0.0067 for the true class counts alike. "
                f"Choose it beforehand, or use {spelled('scoring', Brier.name)}."
            )
        super().__init__(target)
        assert target.classes is not None
        self._classes = target.classes
        self.clip = target.error_scale
        self.scale = Scale(f"log loss (clipped at {self.clip:g})", 0.0, self.clip)

    def losses(self, truth: Labels, output: NDArray[Any]) -> NDArray[Any]:
        return np.minimum(self.unclipped_losses(truth, output) / self.clip, 1.0)

    def unclipped_losses(self, truth: Labels, output: NDArray[Any]) -> Floats:
        """A row's is infinite if its class got no probability, or NaN."""
        _refuse_improper(output)
        columns = class_positions(truth, self._classes)
        chances = np.where(columns < 0, 0.0, output[np.arange(len(truth)), columns])
        chances = np.clip(np.nan_to_num(chances, nan=0.0), 0.0, 1.0)
        with np.errstate(divide="ignore"):
            return np.asarray(np.abs(np.log(chances)))


class Cost(Mean):
    """`matrix` has a row for each true class, and a column for each predicted one."""

    assumptions = (ALL_CLASSES_SEEN,)

    def __init__(self, target: Target, costs: Any) -> None:
        super().__init__(target)
        assert target.classes is not None
        self._classes = target.classes
        self.matrix = _cost_matrix(costs, target.classes.tolist())
        self.scale = Scale("mean cost", 0.0, float(self.matrix.max()))

    def losses(self, truth: Labels, output: NDArray[Any]) -> NDArray[Any]:
        true, predicted = class_positions(truth, self._classes), class_positions(output, self._classes)
        is_unknown = (true < 0) | (predicted < 0)
        return np.where(is_unknown, 1.0, self.matrix[true, predicted] / self.matrix.max())


class OwnLoss(Mean):
    def __init__(self, target: Target, function: Callable[[Labels, Any], Any]) -> None:
        if not callable(function):
            raise InputError(f"loss must be a function(y_true, y_pred); got {function!r}. Named losses go in scoring.")
        super().__init__(target)
        self._function = function
        self.scale = Scale("expected loss", 0.0, target.error_scale or 1.0)

    def losses(self, truth: Labels, output: NDArray[Any]) -> NDArray[Any]:
        losses, top = np.asarray(self._function(truth, output), dtype=np.float64), self.scale.at_one
        if losses.shape != truth.shape:
            raise InputError(
                f"loss must return one value for each of the {len(truth):,} rows; its shape is {losses.shape}."
            )
        is_inside = (losses >= 0) & (losses <= top)
        if not is_inside.all():
            row = int(np.argmin(is_inside))
            raise InputError(
                f"loss gave {losses[row]} for the target {truth[row]} and the prediction {output[row]}, outside "
                f"[0, {top:g}]. Clip it inside your function, or state its largest value as error_scale."
            )
        return losses / top


class OwnLossOfProbabilities(OwnLoss):
    """The function gets a column for each of the sorted classes, in place of the predictions."""

    needs = "probabilities"
    assumptions = (ALL_CLASSES_SEEN,)


def _refuse_improper(probabilities: Floats) -> None:
    """A model that gave every class a high figure would have a low log loss without knowing anything."""
    is_improper = (probabilities < -_ROUNDING).any(axis=1) | (probabilities.sum(axis=1) > 1 + _ROUNDING)
    if is_improper.any():
        raise InputError(
            f"A model gave one row the probabilities {probabilities[is_improper.argmax()].tolist()}. The log loss "
            "needs figures of at least 0 that add up to 1. Correct its predict_proba."
        )


def _cost_matrix(costs: Any, classes: list[Any]) -> Floats:
    if isinstance(costs, Mapping):
        costs = _cost_rows(costs, classes)
    try:
        matrix = np.array(costs, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{_FORM}; got {costs!r}.") from None
    if matrix.shape != (len(classes), len(classes)):
        raise InputError(f"{_FORM}, in the order {classes}; its shape is {matrix.shape}.")
    if not ((matrix >= 0) & (matrix < np.inf)).all() or not matrix.any():
        raise InputError(
            f"{spelled('costs')} must be finite, at least 0 and not all 0; got {matrix.tolist()}. Write gains as 0."
        )
    return matrix


def _cost_rows(costs: Mapping[Any, Any], classes: list[Any]) -> list[list[Any]]:
    """A mistake that is not named costs 1."""
    if not all(isinstance(row, Mapping) for row in costs.values()):
        raise InputError(f"{_FORM}; got {costs!r}.")
    for label in [*costs, *(label for row in costs.values() for label in row)]:
        if label not in classes:
            raise InputError(f"costs names the class {label!r}, which is not in y. Use one of {classes}.")
    return [[costs.get(true, {}).get(said, float(true != said)) for said in classes] for true in classes]
