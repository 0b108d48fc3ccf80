"""What a report says about a certified model beside its certificates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import config_context

from riskcert.certificate import Certificate
from riskcert.estimators.decisions import ThresholdDecision
from riskcert.selection.output_contest import OutputContest
from riskcert.selection.score_notes import rates_note, score_notes


def model_notes(model: Any, outputs: OutputContest, pick: int, certificates: Sequence[Certificate]) -> list[str]:
    """`model` is the pick as it is deployed."""
    notes = score_notes(outputs, pick, certificates)
    if "threshold" not in certificates[0].evidence:
        return notes
    rule = f"{model.positive_class!r} where {_threshold_scale(model)} is at least {model.threshold:.6g}"
    return [f"The model predicts {rule}. {rates_note(outputs, pick, model.positive_class)}", *notes]


def model_facts(
    model: Any, X: Any, y: Any, certificate: Certificate, doubts: Sequence[str]
) -> tuple[tuple[str, str], ...]:
    """What identifies a model and its data, for a report that is to be filed."""
    with config_context(print_changed_only=True):
        found = {"Model": " ".join(repr(model).split())}
    found["Features"] = _features(X)
    found["Target"] = "without a name" if getattr(y, "name", None) in (None, "") else str(y.name)
    if hasattr(model, "classes_"):
        found["Classes"] = ", ".join(map(repr, np.asarray(model.classes_).tolist()))
    found["SHA-256 of the data"] = certificate.evidence["data_sha256"]
    threshold = certificate.evidence.get("threshold")
    if threshold is not None:
        found["Threshold"] = f"{threshold!r}, on {_threshold_scale(model)}"
    return (*found.items(), *(("Warning", doubt) for doubt in doubts))


def _features(X: Any) -> str:
    if hasattr(X, "columns"):
        return ", ".join(map(str, X.columns))
    width = getattr(X, "shape", ())[1:]
    return f"{math.prod(width):,}, without names" if width else f"a {type(X).__name__}, without names"


def _threshold_scale(model: ThresholdDecision) -> str:
    if not hasattr(model, "decision_function"):
        return f"predict_proba for {model.positive_class!r}"
    return "decision_function" if model.classes_.tolist()[1] == model.positive_class else "minus decision_function"
