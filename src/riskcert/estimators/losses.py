"""From the options `scoring`, `loss`, `costs` and `error_scale` to the score that they describe."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer_names

from riskcert.certificate import Scale
from riskcert.certificate.wording import ERROR_RATE
from riskcert.checks import Floats, number
from riskcert.errors import InputError, in_python, spelled
from riskcert.estimators.rows import positions
from riskcert.selection.scores import (
    ALL_CLASSES_SEEN,
    OF_CLASSES,
    OF_NUMBERS,
    Labels,
    Score,
    class_score,
    clipped_error,
)

SCORINGS = (*OF_CLASSES, "neg_brier_score", *OF_NUMBERS)
# scikit-learn's other names for the same figures.
_ALIASES = {"recall_macro": "balanced_accuracy"} | dict.fromkeys(
    ("f1_micro", "precision_micro", "recall_micro", "recall_weighted"), "accuracy"
)
_AVERAGED = "riskcert has no bound for an average of several classes' ratios"
# By the start of a scorer's name: why it is refused, and the nearest score that is not.
_REFUSED = {
    ("f1_", "precision_", "recall_", "jaccard_", "roc_auc_"): (_AVERAGED, "balanced_accuracy"),
    ("jaccard",): ("it is certified in the form of F1, from which it follows as F1 / (2 - F1)", "f1"),
    ("average_precision",): (
        "it averages the precision over all thresholds, for which riskcert has no bound",
        "roc_auc",
    ),
    ("matthews",): ("it mixes all four counts of the confusion table in one ratio", "balanced_accuracy"),
    ("neg_log_loss",): ("it is unbounded", "neg_brier_score"),
    ("r2", "explained_variance", "d2_"): (
        "it divides an unbounded error by the target's unknown spread",
        "neg_mean_squared_error",
    ),
    ("neg_median_absolute_error", "neg_max_error"): ("it is no mean over examples", "neg_mean_absolute_error"),
    ("neg_mean_", "neg_root_mean_"): ("it is unbounded", "neg_mean_absolute_error"),
}


def scoring_names(scoring: Any) -> list[str]:
    """The scores that `scoring` asks for, the headline first; none if it is None."""
    if scoring is None:
        return []
    if isinstance(scoring, Mapping):
        scoring = list(scoring.values())
    names = scoring if isinstance(scoring, list | tuple) and scoring else [scoring]
    return list(dict.fromkeys(map(_checked_name, names)))


def is_certifiable(name: Any) -> bool:
    return isinstance(name, str) and _ALIASES.get(name, name) in SCORINGS


def checked_scorer(rank_by: Any) -> Any:
    if not (rank_by is None or callable(rank_by) or (isinstance(rank_by, str) and rank_by in get_scorer_names())):
        raise InputError(f"rank_by must be a scikit-learn scorer, or the name of one; got {rank_by!r}.")
    try:
        return None if rank_by is None else check_scoring(scoring=rank_by)
    except ValueError as error:
        raise InputError(f"rank_by must be a function(model, X, y). {error}") from None


def _checked_name(name: Any) -> str:
    if is_certifiable(name):
        return str(_ALIASES.get(name, name))
    for prefixes, (reason, nearest) in _REFUSED.items():
        if isinstance(name, str) and name.startswith(prefixes):
            ranking = in_python(f"rank_by={name!r} with ")
            raise InputError(
                f"{spelled('scoring', name)} cannot be certified: {reason}. Use {ranking}{spelled('scoring', nearest)}."
                + in_python(" It then still chooses the model.")
            )
    raise InputError(
        f"{spelled('scoring')} must be one of {', '.join(map(repr, SCORINGS))}; got {name!r}."
        + in_python(
            " A certificate needs each example's loss, which a scorer does not give: pass "
            "loss=function(y_true, y_pred), or let the scorer choose the model as rank_by."
        )
    )


def resolve_score(name: str | None, options: Mapping[str, Any], classes: Labels | None, positive: Any) -> Score:
    """The score called `name`, or else that which the other options describe. `classes` is None for regression."""
    loss, costs, error_scale = options["loss"], options["costs"], options["error_scale"]
    if len(given := [key for key in ("scoring", "loss", "costs") if options[key] is not None]) > 1:
        raise InputError(f"{' and '.join(map(spelled, given))} each name what is certified. Give one of them.")
    if error_scale is not None:
        number("error_scale", error_scale, 0, 1e150, strict=True)
    if loss is not None:
        return _own_loss(loss, float(error_scale or 1))
    if classes is None:
        if costs is not None or name not in (None, *OF_NUMBERS):
            raise InputError(
                f"{spelled('costs') if name is None else spelled('scoring', name)} is for classifiers. For a "
                f"regressor, use {spelled('scoring', 'neg_mean_absolute_error')} with {spelled('error_scale')}."
            )
        return clipped_error(name, error_scale)
    if error_scale is not None or name in OF_NUMBERS:
        raise InputError(
            f"{'error_scale' if error_scale is not None else f'scoring={name!r}'} is for regressors. "
            "For a classifier, leave it out, or give costs or your own loss."
        )
    if costs is not None:
        matrix = cost_matrix(costs, classes)
        scale = Scale("mean cost", 0.0, float(matrix.max()))
        return Score(scale, partial(_cost, matrix, classes), assumptions=(ALL_CLASSES_SEEN,))
    if name == "neg_brier_score":
        scale = Scale("Brier score", 0.0, 1.0 if len(classes) <= 2 else 2.0)
        return Score(scale, partial(_brier, classes), needs="probabilities", assumptions=(ALL_CLASSES_SEEN,))
    return Score(ERROR_RATE, binary=True) if name is None else class_score(name, classes.tolist(), positive)


def _brier(classes: Labels, y: Labels, probabilities: Floats) -> Floats:
    truth = positions(y, classes)[:, None] == np.arange(len(classes))
    return np.fmin(((probabilities - truth) ** 2).sum(axis=1) / 2, 1.0)


def _cost(matrix: Floats, classes: Labels, y: Labels, predictions: Labels) -> Floats:
    true, predicted = positions(y, classes), positions(predictions, classes)
    return np.where((true < 0) | (predicted < 0), 1.0, matrix[true, predicted] / matrix.max())


def cost_matrix(costs: Any, classes: Labels) -> Floats:
    names = classes.tolist()
    form = "costs must be {true class: {predicted class: cost}}, or a square matrix with a row for each true class"
    if isinstance(costs, Mapping):
        if not all(isinstance(row, Mapping) for row in costs.values()):
            raise InputError(f"{form}; got {costs!r}.")
        for label in [*costs, *(label for row in costs.values() for label in row)]:
            if label not in names:
                raise InputError(f"costs names the class {label!r}, which is not in y. Use one of {names}.")
        costs = [[costs.get(true, {}).get(said, float(true != said)) for said in names] for true in names]
    try:
        matrix = np.array(costs, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{form}; got {costs!r}.") from None
    if matrix.shape != (len(names), len(names)):
        raise InputError(f"{form}, in the order {names}; its shape is {matrix.shape}.")
    if not ((matrix >= 0) & (matrix < np.inf)).all() or not matrix.any():
        raise InputError(
            f"{spelled('costs')} must be finite, at least 0 and not all 0; got {matrix.tolist()}. Write gains as 0."
        )
    return matrix


def _own_loss(function: Any, top: float) -> Score:
    if not callable(function):
        raise InputError(f"loss must be a function(y_true, y_pred); got {function!r}. Named losses go in scoring.")
    return Score(Scale("expected loss", 0.0, top), partial(_checked, function, top))


def _checked(function: Callable[[Labels, Any], Any], top: float, y: Labels, predictions: Any) -> Floats:
    losses = np.asarray(function(y, predictions), dtype=np.float64)
    if losses.shape != y.shape:
        raise InputError(f"loss must return one value for each of the {len(y):,} rows; its shape is {losses.shape}.")
    if not (inside := (losses >= 0) & (losses <= top)).all():
        row = int(np.argmin(inside))
        raise InputError(
            f"loss gave {losses[row]} for the target {y[row]} and the prediction {predictions[row]}, outside "
            f"[0, {top:g}]. Clip it inside your function, or state its largest value as error_scale."
        )
    return losses / top
