"""How fitted models make predictions: as they are, by a threshold, by least cost, or by a random draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from riskcert.checks import Floats
from riskcert.data.seeds import RandomState, sampling_generator
from riskcert.errors import InputError
from riskcert.estimators.rows import count_rows, sliceable, take
from riskcert.scores.thresholds import INFINITE_SCORE


def predictions_of(model: Any, X: Any) -> NDArray[Any]:
    predictions = np.atleast_1d(np.asarray(model.predict(X)))
    return predictions[:, 0] if predictions.shape[1:] == (1,) else predictions


def sample_predictions(models: Sequence[Any], weights: Floats, X: Any, random_state: RandomState) -> NDArray[Any]:
    """Each row's prediction by its own draw from the models."""
    X = sliceable(X)
    drawn = sampling_generator(random_state).choice(len(models), count_rows(X), p=weights)
    used = np.unique(drawn)
    if len(used) < 2:
        return predictions_of(models[int(used[0] if len(used) else np.argmax(weights))], X)
    rows = [np.flatnonzero(drawn == model) for model in used]
    parts = [predictions_of(models[model], take(X, own)) for model, own in zip(used, rows, strict=True)]
    return np.concatenate(parts)[np.argsort(np.concatenate(rows))]


def positive_scores(model: Any, X: Any, positive_class: Any) -> Floats:
    """A two-class model's score for one class. It only needs to order the rows."""
    second = np.asarray(model.classes_).tolist().index(positive_class) == 1
    # Probabilities can saturate at 0 or 1, and then no threshold separates the rows.
    if hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(X), dtype=np.float64).reshape(-1) * (1 if second else -1)
    else:
        scores = np.asarray(model.predict_proba(X), dtype=np.float64)[:, int(second)]
    return np.nan_to_num(scores, nan=-INFINITE_SCORE, posinf=INFINITE_SCORE, neginf=-INFINITE_SCORE)


def passed_on(method: str) -> Any:
    def call(self: "Wrapper", X: Any) -> Any:
        return getattr(self._inner, method)(X)

    call.__name__, call.__doc__ = method, f"The `{method}` of the model inside."
    return available_if(lambda self: hasattr(vars(self).get("best_estimator_", self.estimator), method))(call)


class Wrapper:
    """Passes a fitted model's attributes and scores on."""

    @property
    def _inner(self) -> Any:
        raise NotImplementedError

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes that the model knows."""
        return np.asarray(self._inner.classes_)

    @property
    def n_features_in_(self) -> int:
        """How many features the model takes."""
        return int(self._inner.n_features_in_)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """Their names, if `X` had any."""
        return np.asarray(self._inner.feature_names_in_)

    predict_proba = passed_on("predict_proba")
    predict_log_proba = passed_on("predict_log_proba")
    decision_function = passed_on("decision_function")


class _Decision(Wrapper, ClassifierMixin, BaseEstimator):
    estimator: Any

    @property
    def _inner(self) -> Any:
        return self.estimator

    def fit(self, X: Any, y: Any) -> None:
        raise InputError(f"A {type(self).__name__} is fixed by its certificate. Fit the search again instead.")

    def __sklearn_is_fitted__(self) -> bool:
        return True


class ThresholdDecision(_Decision):
    """Predicts `positive_class` where the fitted `estimator`'s score for it is at least `threshold`."""

    def __init__(self, estimator: Any, positive_class: Any, threshold: float) -> None:
        self.estimator = estimator
        self.positive_class = positive_class
        self.threshold = threshold

    def predict(self, X: Any) -> NDArray[Any]:
        return self.decide(positive_scores(self.estimator, X, self.positive_class))

    def decide(self, scores: Floats) -> NDArray[Any]:
        positive = self.classes_.tolist().index(self.positive_class)
        return self.classes_[np.where(scores >= self.threshold, positive, 1 - positive)]


class LeastCostDecision(_Decision):
    """Predicts the class of least expected cost. `costs` is true by predicted class, as in the fitted `estimator`."""

    def __init__(self, estimator: Any, costs: Floats) -> None:
        self.estimator = estimator
        self.costs = costs

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[np.argmin(np.asarray(self.estimator.predict_proba(X)) @ self.costs, axis=1)]
