"""Measuring a certified model on its test rows, for the parts of its report that are only observed."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats, Indices
from riskcert.estimators.decisions import positive_scores
from riskcert.estimators.rows import LabelledRows, take
from riskcert.report.diagnostics import (
    Calibration,
    CertifyingRows,
    Confusion,
    Diagnostics,
    Residuals,
    Tradeoff,
    class_that_matters,
)
from riskcert.scores.rates import ErrorRate
from riskcert.scores.score import Target
from riskcert.selection.output_contest import OutputContest

_NO_SCORES = "The model gives neither probabilities nor scores, so it has no curves."
_NO_PROBABILITIES = "The model gives no probabilities, so there is no calibration to show."


def diagnose_pick(model: Any, outputs: OutputContest, pick: int, data: LabelledRows) -> Diagnostics:
    """`model` is the pick as it is deployed. The predictions that certified it are used again, and not made anew."""
    target = outputs.criteria.target
    predictions = _if_possible(lambda: outputs.rows(pick, ErrorRate(target)).output)
    return diagnose(model, data, outputs.entrant(pick).places, predictions, target)


def diagnose(
    scorer: Any, data: LabelledRows, rows: Indices, predictions: NDArray[Any] | None, target: Target
) -> Diagnostics:
    """The `predictions` for these `rows`. `scorer` is the model, or None if its scores are not to be shown."""
    truth = data.y[rows]
    tested = CertifyingRows.of(truth, data.groups_of(rows), target.classes, target.positive)
    classes = target.classes
    if classes is None:
        residuals = _if_possible(lambda: Residuals.of(truth, np.asarray(predictions, dtype=np.float64)))
        return Diagnostics(tested, residuals=residuals)

    confusion = None if predictions is None else _if_possible(lambda: Confusion.of(truth, predictions, classes))
    if scorer is None:
        return Diagnostics(tested, confusion)
    label = class_that_matters(truth, classes, target.positive)
    # Each call gets its own copy of the rows, since some models write to them.
    probabilities = _if_possible(lambda: _probabilities(scorer, take(data.X, rows), len(rows)))
    scores = _if_possible(lambda: _scores(scorer, take(data.X, rows), label, probabilities))
    tradeoff, calibration = None, None
    if scores is not None and scores.shape == truth.shape:
        is_flagged = None if predictions is None else np.asarray(predictions == label)
        tradeoff = Tradeoff.of(label, truth == label, scores, is_flagged)
    if probabilities is not None:
        calibration = _calibration(np.asarray(scorer.classes_), probabilities, truth, label)
        return Diagnostics(tested, confusion, tradeoff, calibration)
    has_scores = hasattr(scorer, "decision_function")
    return Diagnostics(tested, confusion, tradeoff, remarks=(_NO_PROBABILITIES if has_scores else _NO_SCORES,))


def _if_possible(measure: Callable[[], Any]) -> Any:
    """None if the model cannot give this. The certificate does not depend on it, and must not be lost over it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return measure()
    except Exception:
        return None


def _probabilities(model: Any, X: Any, n_rows: int) -> Floats | None:
    probabilities = np.asarray(model.predict_proba(X), dtype=np.float64)
    is_usable = probabilities.shape == (n_rows, len(model.classes_)) and np.isfinite(probabilities).all()
    return probabilities if is_usable else None


def _scores(model: Any, X: Any, label: Any, probabilities: Floats | None) -> Floats | None:
    """With two classes, these are the scores that a threshold or a certified AUC refers to."""
    classes = np.asarray(model.classes_).tolist()
    if label not in classes:
        return None
    if len(classes) == 2 and hasattr(model, "decision_function"):
        return positive_scores(model, X, label)
    return None if probabilities is None else probabilities[:, classes.index(label)]


def _calibration(classes: NDArray[Any], probabilities: Floats, truth: NDArray[Any], label: Any) -> Calibration | None:
    known = classes.tolist()
    if label in known:
        return Calibration.of(label, probabilities[:, known.index(label)], truth == label)
    return Calibration.of(None, probabilities.max(axis=1), classes[probabilities.argmax(axis=1)] == truth)
