"""riskcert's own classes in model files: the one place to change when one is moved, renamed or given other fields.

A file names a class by its key here and never by its module, and can make no other class of riskcert's.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from riskcert.store.graph import type_name

State = dict[str, Any]

# Keys are in users' files: never change or remove one.
PLACES = {
    "Candidates": "riskcert.report.content.Candidates",
    "CertifiedForestClassifier": "riskcert.estimators.voting.forest.CertifiedForestClassifier",
    "CertifiedModels": "riskcert.estimators.fitted.CertifiedModels",
    "CertifiedSearch": "riskcert.estimators.search.estimator.CertifiedSearch",
    "CertifiedVotingClassifier": "riskcert.estimators.voting.estimator.CertifiedVotingClassifier",
    "Encoding": "riskcert.autofit.encoding.Encoding",
    "Feature": "riskcert.autofit.encoding.Feature",
    "GibbsLinearClassifier": "riskcert.estimators.linear.classifier.GibbsLinearClassifier",
    "GibbsPolynomialRegressor": "riskcert.estimators.linear.polynomial.GibbsPolynomialRegressor",
    "GibbsTreeClassifier": "riskcert.estimators.trees.estimator.GibbsTreeClassifier",
    "LeastCostDecision": "riskcert.estimators.decisions.LeastCostDecision",
    "TableModel": "riskcert.autofit.table_model.TableModel",
    "Target": "riskcert.autofit.target.Target",
    "ThresholdDecision": "riskcert.estimators.decisions.ThresholdDecision",
}
_FIRST_GAPS = ("?", "N/A", "n/a", "NA", "<NA>", "NaN", "nan", "NULL", "null", "#N/A")
# By key, oldest first: functions from one revision's attributes to the next one's. Only ever append.
UPGRADES: dict[str, list[Callable[[State], State]]] = {
    "TableModel": [
        lambda state: state | {"thousands": True, "gaps": _FIRST_GAPS, "time": None, "by": ()},
        lambda state: state | {"time_seed": None, "_known_rows": None, "_trained_groups": None},
    ],
}


def key_of(part: Any) -> str | None:
    place = type_name(part)
    return next((key for key, known in PLACES.items() if known == place), None)


def revision_of(key: str) -> int:
    return len(UPGRADES.get(key, ()))


def restored(key: str, revision: int, state: State) -> Any:
    """An object with these attributes, brought up to date. Its constructor is not called."""
    if key not in PLACES or not 0 <= revision <= revision_of(key):
        raise ValueError(f"its {key} is from a later riskcert")
    for upgrade in UPGRADES.get(key, [])[revision:]:
        state = upgrade(state)
    module, _, name = PLACES[key].rpartition(".")
    part = object.__new__(getattr(import_module(module), name))
    vars(part).update(state)
    return part
