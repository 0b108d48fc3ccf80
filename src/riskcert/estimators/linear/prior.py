"""The prior of a linear classifier, learnt from the prior's rows alone."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from riskcert.checks import Floats
from riskcert.estimators.linear.errors import Codes

_STRENGTHS = (0.03, 0.3, 3.0, 30.0, 300.0, 3000.0)  # LogisticRegression's C
_FOLDS = 3
_REWEIGHTINGS = 3
_MOST_TUNING_CELLS = 200_000


@dataclass(frozen=True)
class LinearPrior:
    """A unit Gaussian around `centre`, over models of the features ``[X - offset, 1] @ basis``."""

    offset: Floats
    basis: Floats
    centre: Floats

    @classmethod
    def data_free(cls, n_features: int, n_classes: int) -> "LinearPrior":
        n_scores = 1 if n_classes == 2 else n_classes
        return cls(np.zeros(n_features), np.eye(n_features + 1), np.zeros((n_scores, n_features + 1)))

    @classmethod
    def learnt(cls, X: Floats, y: Codes, n_classes: int) -> "LinearPrior":
        """Around a robust logistic regression, in the shape of that fit's uncertainty. Every class occurs in `y`."""
        offset, scale = _standardisation(X)
        standard = (X - offset) / scale
        strength = _best_strength(standard, y)
        model = _robust_fit(standard, y, strength)
        sureness = model.predict_proba(standard).max(axis=1)
        rows = np.column_stack([standard, np.ones(len(X))]) * np.sqrt(sureness * (1 - sureness))[:, None]
        # As a share of the fit's own uncertainty. With many parameters, width costs more KL than it gains in loss.
        spread = 2 / (model.coef_.size + model.intercept_.size) ** (1 / 3)
        root = np.linalg.cholesky(rows.T @ rows + np.eye(rows.shape[1]) / strength) / spread
        basis = solve_triangular(root, np.eye(len(root)), lower=True).T / np.append(scale, 1)[:, None]
        return cls(offset, basis, np.column_stack([model.coef_, model.intercept_]) @ root)

    def features(self, X: Floats) -> Floats:
        return (X - self.offset) @ self.basis[:-1] + self.basis[-1]

    def raw(self, parameters: Floats) -> Floats:
        """The same models, one a row, as coefficients and intercepts on the raw features."""
        models = parameters.reshape(-1, len(self.basis)) @ self.basis.T
        models[:, -1] -= models[:, :-1] @ self.offset
        return models.reshape(len(parameters), -1)


def _standardisation(X: Floats) -> tuple[Floats, Floats]:
    size = np.maximum(np.abs(X).max(axis=0), np.finfo(float).tiny)
    unit = X / size  # squares of the raw values might overflow
    deviation = unit.std(axis=0)
    varies = (deviation > 1e-14) & (size > 1e-280)  # beyond rounding, and by enough to divide by
    return unit.mean(axis=0) * size, np.where(varies, deviation * size, np.maximum(size, 1))


def _penalty(strength: float) -> dict[str, float]:
    """scikit-learn 1.10 replaced C by its inverse, alpha."""
    return {"alpha": 1 / strength} if hasattr(LogisticRegression(), "alpha") else {"C": strength}


def _refit(model: LogisticRegression, X: Floats, y: Codes, weights: Floats | None = None) -> LogisticRegression:
    with warnings.catch_warnings():
        # Any centre gives a valid certificate, and the warnings' advice is not the user's to take.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return model.fit(X, y, sample_weight=weights)


def _robust_fit(X: Floats, y: Codes, strength: float) -> LogisticRegression:
    """A logistic regression that gives up on hopeless rows, as the error rate does and the log loss does not.

    The reweighting moves it towards the bounded loss 1 - sqrt(p) of Zhang and Sabuncu (2018).
    """
    model = _refit(LogisticRegression(**_penalty(strength), max_iter=300, warm_start=True), X, y)
    for _ in range(_REWEIGHTINGS):
        weights = np.sqrt(model.predict_proba(X)[np.arange(len(y)), y])
        _refit(model, X, y, weights / weights.mean())
    return model


def _best_strength(X: Floats, y: Codes) -> float:
    """The last strength before the cross-validated Brier score worsens. The rows come in random order."""
    most = max(_MOST_TUNING_CELLS // X.shape[1], 1000)
    X, y = X[:most], y[:most]
    folds = [np.arange(len(y)) % _FOLDS == fold for fold in range(_FOLDS)]
    folds = [held for held in folds if held.any() and len(np.unique(y[~held])) > 1]
    models = [LogisticRegression(max_iter=300, warm_start=True) for _ in folds]
    best, least = _STRENGTHS[0], np.inf
    for strength in _STRENGTHS:
        error = 0.0
        for held, model in zip(folds, models, strict=True):
            _refit(model.set_params(**_penalty(strength)), X[~held], y[~held])
            error += ((model.predict_proba(X[held]) - (y[held, None] == model.classes_)) ** 2).sum()
        if error >= least:
            break
        best, least = strength, error
    return best
