"""Fitting one model on some prior rows: the user's fit parameters, and a validation set for early stopping."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from riskcert.checks import Indices
from riskcert.errors import InputError
from riskcert.estimators.rows import count_rows, take

TRAINING_ONLY = (
    "The weights and other fit parameters were not derived from the certifying rows. They shaped the training only: "
    "the guarantee counts all examples equally."
)
_VALIDATION = ("eval_set", "eval_X", "eval_y", "X_val", "y_val", "validation_data")
_PATIENCE = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change")
_CATBOOST_STOPPING = ("od_wait", "od_pval", "od_type", "use_best_model")


class FitParams(NamedTuple):
    """The arguments for an estimator's `fit`: those with an entry for each row, and the others."""

    per_row: dict[str, Any]
    fixed: dict[str, Any]

    @classmethod
    def checked(cls, given: Mapping[str, Any], estimator: Any, n_rows: int) -> "FitParams":
        params = cls({}, {})
        for name, value in ((name, value) for name, value in given.items() if value is not None):
            if name.rpartition("__")[2] in _VALIDATION:
                raise InputError(
                    f"fit takes no {name!r}, since it could hold certifying rows. Leave it out: a model that is set to "
                    "stop early gets a validation set cut from the rows that it may train on."
                )
            sized = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
            per_row = sized and count_rows(value) == n_rows
            if name.endswith("sample_weight") and not per_row:
                raise InputError(f"{name} must have a weight for each of the {n_rows:,} rows of X. Give that many.")
            (params.per_row if per_row else params.fixed)[("" if "__" in name else _prefix(estimator)) + name] = value
        return params

    def on(self, rows: Indices) -> "FitParams":
        """For these rows alone. The others are copied, since callbacks keep state."""
        return FitParams({name: take(value, rows) for name, value in self.per_row.items()}, deepcopy(self.fixed))

    @property
    def together(self) -> dict[str, Any]:
        return self.per_row | self.fixed


def _prefix(model: Any) -> str:
    """Without metadata routing, a pipeline wants its last step's name before that step's parameters."""
    named = isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]
    return f"{model.steps[-1][0]}__" if named else ""


def train(model: Any, X: Any, y: Any, params: FitParams, validation_fraction: float) -> Any:
    """`model`, fitted. If it stops early on a validation set, that is the last of these rows, in their random order."""
    final, prefix = model[-1] if isinstance(model, Pipeline) else model, _prefix(model)
    fit_options = {name.removeprefix(prefix): value for name, value in params.fixed.items() if name.startswith(prefix)}
    if not _needs_validation(final, fit_options):
        model.fit(X, y, **params.together)
        return model
    fitting, checking = np.split(np.arange(len(y)), [len(y) - max(round(validation_fraction * len(y)), 1)])
    X_fit, X_check, others = take(X, fitting), take(X, checking), params.on(fitting).together
    own = {name.removeprefix(prefix): others.pop(name) for name in list(others) if name.startswith(prefix)}
    if final is not model and len(model) > 1:
        head = model[:-1]
        X_fit, X_check = head.fit_transform(X_fit, y[fitting], **others), head.transform(X_check)
        model.steps[:-1] = head.steps
    takes = inspect.signature(final.fit).parameters
    given = {"eval_X": X_check, "eval_y": y[checking]} if "eval_X" in takes else {"eval_set": [(X_check, y[checking])]}
    for name, value in params.on(checking).per_row.items():
        # LightGBM's and XGBoost's names for the validation rows' weights and offsets.
        names = (f"eval_{name.removeprefix(prefix)}", f"{name.removeprefix(prefix)}_eval_set")
        given |= {key: [value] for key in names if key in takes}
    final.fit(X_fit, y[fitting], **({"verbose": False} if "verbose" in takes else {}) | own | given)
    return model


def _needs_validation(final: Any, fit_options: Mapping[str, Any]) -> bool:
    """Whether it stops early on rows that it must be given, as the boosting libraries do. scikit-learn's cut some."""
    if not has_fit_parameter(final, "eval_set"):
        return False
    settings = final.get_params(deep=False)  # CatBoost does not keep its settings as attributes.
    hooks = [*(fit_options.get("callbacks") or ()), *(settings.get("callbacks") or ())]
    patient = any(each.get(name) for each in (settings, fit_options) for name in (*_PATIENCE, *_CATBOOST_STOPPING))
    return patient or any("EarlyStopping" in type(hook).__name__ for hook in hooks)
