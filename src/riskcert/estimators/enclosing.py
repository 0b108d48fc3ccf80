"""A scikit-learn pipeline or search around a riskcert estimator. It has seen the rows that will certify."""

import inspect
import math
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, NoReturn

from sklearn.model_selection import GridSearchCV, ParameterGrid, RandomizedSearchCV
from sklearn.model_selection._search_successive_halving import BaseSuccessiveHalving
from sklearn.pipeline import Pipeline

from riskcert.certificate import Call
from riskcert.errors import InputError
from riskcert.estimators.base import CertifiedEstimator
from riskcert.estimators.leaks import parts_of


def start_call(confidence_level: float) -> Call:
    """The call of an estimator's `fit`. It refuses a supervised step in front, and pays for a search around it."""
    call, callers = Call(confidence_level), _fitting_callers()
    for pipeline, X, params in callers:
        if isinstance(pipeline, Pipeline):
            _refuse_supervised_steps(pipeline, X, params)
    # Each setting that a search could have picked gets an equal share, so its choice is covered by a union bound.
    call.delta /= math.prod(_settings_tried(search) for search, _, _ in callers)
    return call


def _fitting_callers() -> list[tuple[Any, Any, Any]]:
    """The objects whose `fit` led to this one's, each with the X and the further parameters that it was given.

    scikit-learn tells an estimator nothing of what encloses it, so they are looked up on the stack. There are none if
    riskcert itself is fitting them, since it does so on rows that do not certify.
    """
    callers: dict[int, tuple[Any, Any, Any]] = {}  # by identity, since a `fit` may call its base class's
    frame = inspect.currentframe()
    while frame is not None:
        if callers and frame.f_globals.get("__name__", "").startswith("riskcert.estimators."):
            return []
        if frame.f_code.co_name in ("fit", "fit_predict", "fit_transform"):
            owner = frame.f_locals.get("self")
            if isinstance(owner, Pipeline | GridSearchCV | RandomizedSearchCV | BaseSuccessiveHalving):
                callers.setdefault(id(owner), (owner, frame.f_locals.get("X"), frame.f_locals.get("params", {})))
        frame = frame.f_back
    return list(callers.values())


def _settings_tried(search: Any) -> int:
    """Among how many settings it has chosen; 1 unless it is a search that is refitting its winner."""
    if not hasattr(search, "best_index_"):
        return 1
    if isinstance(search, BaseSuccessiveHalving):
        return int(search.n_candidates_[0])
    return len(ParameterGrid(search.param_grid)) if isinstance(search, GridSearchCV) else int(search.n_iter)


class _UnreadableLabels:
    """A plain object will not do: NumPy wraps it in an array, and `y == 1` is merely false."""

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("The step read the labels.")

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("The step compared the labels.")


def _refuse_supervised_steps(pipeline: Pipeline, X: Any, params: Mapping[str, Any]) -> None:
    """Copies of the steps in front are fitted with labels that cannot be read. A step that tries to read them fails."""
    for name, step in _steps_in_front(pipeline):
        own_params = {key: value for key, value in params.items() if key.startswith(f"{name}__")}
        try:
            # X is copied too, since some steps write to their input.
            X = Pipeline([(name, deepcopy(step))]).fit_transform(deepcopy(X), _UnreadableLabels(), **own_params)
        except Exception as error:
            raise InputError(
                f"The pipeline's step {name!r} uses the labels, or cannot be fitted again to show that it does not. If "
                "it has seen those of the rows that would certify, the certificate is false. Move it inside, as in "
                "CertifiedSearch(make_pipeline(step, model), grid), where it learns from the other rows alone."
            ) from error


def _steps_in_front(pipeline: Pipeline) -> Iterator[tuple[str, Any]]:
    for name, step in pipeline.steps[:-1]:
        if any(isinstance(part, CertifiedEstimator) for part in parts_of(step)):
            return
        if step not in (None, "passthrough"):
            yield name, step
