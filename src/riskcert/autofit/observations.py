"""Uncertified figures that put a guarantee in context: what a fixed answer achieves, and how each class fares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.autofit.examples import Examples
from riskcert.autofit.options import FitOptions
from riskcert.autofit.target import Target
from riskcert.certificate.wording import ERROR_RATE, observed_figure
from riskcert.checks import Floats, Indices
from riskcert.data.groups import group_means, label_codes
from riskcert.scores import Rows
from riskcert.scores.thresholds import LIMITS
from riskcert.tables.cells import shown

_CLASSES_LISTED = 6


def observe(
    estimator: Any, target: Target, options: FitOptions, prior_y: NDArray[Any], tested: Examples, rows: Indices
) -> tuple[dict[str, Any], list[str]]:
    """The figures on the certifying `rows`, by name and in sentences."""
    y, groups = tested.y[rows], None if tested.groups is None else label_codes(tested.groups[rows], len(rows))[0]
    figures: dict[str, Any] = {}
    if options.model == "search":  # its own notes give the baseline
        criteria = estimator._criteria()
        loss = criteria.score.trivial(Rows(y, y, groups))[1]
        figures["baseline"] = None if np.isnan(loss) else float(criteria.score.scale.value(loss))
    if target.classes is None:
        return figures, []

    labels, counts = np.unique(prior_y, return_counts=True)
    answer = labels.tolist()[counts.argmax()]
    error = float((y != answer if groups is None else group_means(y != answer, groups)).mean())
    notes = []
    if options.model != "search":
        notes.append(
            f"Always answering the majority class, {shown(answer)}, gives {observed_figure(error, ERROR_RATE)}."
        )
        if estimator.certificate_.bound >= error:
            notes[0] += " The guarantee is no better than that."
    wrong = estimator.predict(tested.X[rows]) != y
    rates = {label: float(wrong[y == label].mean()) for label in np.unique(y).tolist()}
    if not options.given(["per_class", *LIMITS]):
        notes.append(_class_note(rates, y, target.named(options.positive_class) if options.positive_class else None))
        if options.model == "search":
            notes[-1] += " --per-class certifies them."
    by_class = {str(label): rate for label, rate in rates.items()}
    return {
        "majority_class": answer,
        "majority_error": error,
        "baseline": error,
        "class_error_rates": by_class,
    } | figures, notes


def unit_losses(estimator: Any, options: FitOptions, tested: Examples, rows: Indices) -> tuple[Indices, Floats]:
    """One of `rows` from each group, so that they are independent; and the error or clipped error on each."""
    if tested.groups is not None:
        rows = np.random.default_rng(0).permutation(rows)
        rows = rows[np.unique(tested.groups[rows], return_index=True)[1]]
    predictions = estimator.predict(tested.X[rows])
    if not options.is_regression:
        return rows, (predictions != tested.y[rows]).astype(np.float64)
    return rows, np.minimum(np.abs(predictions - tested.y[rows]) / options.error_scale, 1)


def _class_note(rates: dict[Any, float], y: NDArray[Any], positive: Any) -> str:
    worst = sorted(rates, key=rates.__getitem__, reverse=True)[:_CLASSES_LISTED]
    roles = {} if positive is None else dict.fromkeys(rates, " (false alarms)") | {positive: " (misses)"}
    parts = [
        f"{observed_figure(rates[label], ERROR_RATE)} of {(y == label).sum():,} {shown(label)}{roles.get(label, '')}"
        for label in worst
    ]
    which = "class" if len(worst) == len(rates) else f"class, for the worst {len(worst)} of {len(rates)}"
    return f"Errors by {which}, observed only: {'; '.join(parts)}."
