"""What puts a guarantee in context: what a fixed answer achieves, how each class fares, and how the fit was made."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.autofit.dates import time_spans
from riskcert.autofit.examples import Examples
from riskcert.autofit.options import FitOptions
from riskcert.autofit.partition import Partition
from riskcert.autofit.table import InputTable
from riskcert.autofit.target import Target
from riskcert.certificate.wording import ERROR_RATE, observed_figure
from riskcert.checks import Floats, Indices
from riskcert.data.groups import group_means, label_codes
from riskcert.estimators.describing import run_facts, settings_facts
from riskcert.estimators.diagnosing import diagnose
from riskcert.estimators.rows import LabelledRows
from riskcert.report import view
from riskcert.report.diagnostics import Diagnostics
from riskcert.scores import Rows, score
from riskcert.scores.thresholds import LIMITS
from riskcert.tables.cells import shown

_CLASSES_LISTED = 6
_TREE_HAS_NO_CURVES = (
    "The tree's class shares count the test rows too. Curves and calibration on those rows would flatter it, and are "
    "left out."
)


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


def diagnose_trees(estimator: Any, options: FitOptions, tested: Examples, rows: Indices) -> Diagnostics | None:
    """A tree or a forest on the certifying `rows`. None for a search, which has measured its own pick."""
    if options.model == "search":
        return None
    data = LabelledRows.checked(tested.X, tested.y, tested.groups, classes=True)
    predictions, target = estimator.predict(tested.X[rows]), score.Target(np.unique(tested.y))
    if options.model == "tree":
        return replace(diagnose(None, data, rows, predictions, target), remarks=(_TREE_HAS_NO_CURVES,))
    return diagnose(estimator, data, rows, predictions, target)


def fit_facts(
    estimator: Any, options: FitOptions, table: InputTable, parts: Partition, diagnostics: Diagnostics | None
) -> tuple[tuple[str, str], ...]:
    """What the report says of the settings, the split and the run. `diagnostics` are those of `diagnose_trees`."""
    model = getattr(estimator, "best_estimator_", estimator)
    tested = (diagnostics or estimator._diagnostics).tested
    facts = {
        **settings_facts(model),
        "Trained on": view.counted(len(parts.prior_rows), "row"),
        "Certified on": f"{view.rows_text(tested)} ({_source_of_test_rows(options)})",
        "Groups": options.groups or "none: each row counts as independent",
        "Time": _cut_off(table, options.time, parts),
        "Seed": str(parts.split.seed),
        **run_facts(model),
    }
    return tuple(facts.items())


def _source_of_test_rows(options: FitOptions) -> str:
    if options.holdout is not None:
        return "the hold-out"
    return "drawn at random" if options.time is None else "the latest"


def _cut_off(table: InputTable, name: str | None, parts: Partition) -> str:
    if name is None:
        return "none: the rows were not parted by time"
    (first_trained, cut_off), (first_tested, last_tested) = time_spans(table, name, parts.prior_rows, parts.tested)
    return (
        f"{name}, cut off after {cut_off}. The training rows start at {first_trained}, and the test rows run from "
        f"{first_tested} to {last_tested}."
    )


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
