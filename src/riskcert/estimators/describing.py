"""What a report says about a certified model beside its certificates."""

import math
import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from riskcert.certificate import Certificate
from riskcert.data.split import Split
from riskcert.estimators.decisions import LeastCostDecision, ThresholdDecision
from riskcert.report import Content, view
from riskcert.report.diagnostics import CertifyingRows, Diagnostics
from riskcert.selection.output_contest import OutputContest
from riskcert.selection.score_notes import idle_notes, rates_note, score_notes

_LIBRARIES = ("riskcert", "sklearn", "numpy", "scipy")
_MOST_SETTINGS = 60
# These say how a fit runs or counts its rows, and not what kind of model it makes.
_NOT_SETTINGS = ("n_jobs", "verbose", "verbosity", "progress", "cache_size", "copy_X", "real_repeats")


def model_notes(model: Any, outputs: OutputContest, pick: int, certificates: Sequence[Certificate]) -> list[str]:
    """`model` is the pick as it is deployed."""
    notes = score_notes(outputs, pick, certificates)
    if "threshold" not in certificates[0].evidence:
        return notes
    rule = f"{model.positive_class!r} where {_threshold_scale(model)} is at least {model.threshold:.6g}"
    return [f"The model predicts {rule}. {rates_note(outputs, pick, model.positive_class)}", *notes]


def model_content(content: Content, diagnostics: Diagnostics | None) -> Content:
    """`content` with the model's test rows and its margin. Models of earlier releases have no `diagnostics`."""
    headline = content.certificates[0]
    tested = _recorded_rows(headline) if diagnostics is None else diagnostics.tested
    margin = content.margin or view.margin_parts(headline, tested=tested)
    return replace(content, margin=margin, tested=tested, diagnostics=diagnostics, idle_notes=idle_notes(content.notes))


def _recorded_rows(certificate: Certificate) -> CertifyingRows | None:
    """As much as a certificate alone tells of its rows. It does not say how many were in the groups that certified."""
    if certificate.facts.grouped:
        return None
    split = certificate.evidence.get("split")
    if split is not None:
        drawn = Split.draw(split["n_rows"], prior_fraction=split["prior_fraction"], random_state=split["seed"])
        return CertifyingRows(drawn.n)
    n_rows = certificate.evidence.get("n_rows")
    return None if n_rows is None else CertifyingRows(n_rows)


def model_facts(
    model: Any, X: Any, y: Any, certificate: Certificate, doubts: Sequence[str], of_rows: Mapping[str, str]
) -> tuple[tuple[str, str], ...]:
    """What identifies a model and its data, for a report that is to be filed. `of_rows` are those of the split."""
    with config_context(print_changed_only=True):
        found = {"Model": " ".join(repr(model).split())}
    found |= settings_facts(model)
    found["Features"] = _features(X)
    found["Target"] = "without a name" if getattr(y, "name", None) in (None, "") else str(y.name)
    if hasattr(model, "classes_"):
        found["Classes"] = ", ".join(map(repr, np.asarray(model.classes_).tolist()))
    found["SHA-256 of the data"] = certificate.evidence["data_sha256"]
    threshold = certificate.evidence.get("threshold")
    if threshold is not None:
        found["Threshold"] = f"{threshold!r}, on {_threshold_scale(model)}"
    found |= of_rows
    found |= run_facts(model)
    return (*found.items(), *(("Warning", doubt) for doubt in doubts))


def search_facts(certificate: Certificate, n_trained: int, tested: CertifyingRows, groups: Any) -> dict[str, str]:
    source = "the hold-out" if certificate.evidence["holdout"] else "drawn at random"
    return {
        "Trained on": view.counted(n_trained, "row"),
        "Certified on": f"{view.rows_text(tested)} ({source})",
        **_group_facts(groups),
        "Seed": str(certificate.evidence["seed"]),
    }


def certify_facts(tested: CertifyingRows, groups: Any) -> dict[str, str]:
    return {
        "Trained on": "rows that riskcert has not seen: the model came fitted",
        "Certified on": view.rows_text(tested),
        **_group_facts(groups),
        "Seed": "none: no rows were split off, and the same input gives the same certificate",
    }


def run_facts(model: Any) -> dict[str, str]:
    """When and with what it is being certified. No certificate holds these, so that the same input gives the same."""
    versions = {"Python": platform.python_version()}
    for library in (*_LIBRARIES, type(_learner(model)).__module__.partition(".")[0]):
        version = getattr(sys.modules.get(library), "__version__", None)
        if version is not None:
            versions["scikit-learn" if library == "sklearn" else library] = str(version)
    return {
        "Date": f"{datetime.now(UTC):%Y-%m-%d} (UTC)",
        "Versions": ", ".join(f"{library} {version}" for library, version in versions.items()),
    }


def settings_facts(model: Any) -> dict[str, str]:
    """The plain settings of the part that predicts. Defaults are among them, since those change between versions."""
    learner = _learner(model)
    try:
        settings = learner.get_params(deep=True)
    except (AttributeError, TypeError):  # Anything with `predict` can be certified.
        return {}
    plain = []
    for name, value in settings.items():
        if name.rpartition("__")[2] in _NOT_SETTINGS:
            continue
        if hasattr(value, "get_params"):  # Its own settings are among the others.
            plain.append(f"{name}={type(value).__name__}")
        elif _is_plain(value) and value != "deprecated":
            plain.append(f"{name}={view.shortened(repr(value.item() if isinstance(value, np.generic) else value), 60)}")
    if not plain:
        return {}
    listed = ", ".join(plain[:_MOST_SETTINGS]) + view.more(len(plain), _MOST_SETTINGS)
    return {"Settings": f"{type(learner).__name__}: {listed}"}


def _learner(model: Any) -> Any:
    """The model inside any pipelines and rules of decision."""
    if isinstance(model, Pipeline):
        return _learner(model.steps[-1][1])
    if isinstance(model, ThresholdDecision | LeastCostDecision):
        return _learner(model.estimator)
    return model


def _is_plain(value: Any) -> bool:
    """Arrays and other objects are left out, since they may be large or hold data."""
    if isinstance(value, tuple | list | dict):
        items = value.values() if isinstance(value, dict) else value
        return len(value) <= 6 and all(isinstance(item, str | int | float) for item in items)
    return isinstance(value, str | int | float | np.number | None)


def _group_facts(groups: Any) -> dict[str, str]:
    if groups is None:
        return {"Groups": "none: each row counts as independent"}
    name = getattr(groups, "name", None)
    return {"Groups": "given without a name" if name in (None, "") else str(name)}


def _features(X: Any) -> str:
    if hasattr(X, "columns"):
        return ", ".join(map(str, X.columns))
    width = getattr(X, "shape", ())[1:]
    return f"{math.prod(width):,}, without names" if width else f"a {type(X).__name__}, without names"


def _threshold_scale(model: ThresholdDecision) -> str:
    if not hasattr(model, "decision_function"):
        return f"predict_proba for {model.positive_class!r}"
    if model.classes_.tolist()[1] == model.positive_class:
        return "decision_function"
    return f"its score for {model.positive_class!r} (decision_function with the sign reversed)"
