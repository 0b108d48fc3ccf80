"""The models that `riskcert fit` searches. They take the matrix that `Encoding` makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, svm
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

_KERNEL_ROWS = 8_000  # beyond this, a kernel machine is slower than all the others together
_FOREST_VALUES = 50_000  # leaves x classes in one tree, which bounds the size of the saved model
# (leaves, learning rate, rounds)
_BOOSTINGS = ((4, 0.2, 500), (8, 0.1, 350), (16, 0.06, 250), (48, 0.1, 200))


def candidates(categorical: Sequence[bool], n_rows: int, n_classes: int | None) -> dict[str, Any]:
    """Unfitted candidates by name, for `n_rows` training rows. `n_classes` is None for regression."""
    return _boosted(categorical, n_rows, n_classes) | _forests(n_classes) | _smooth(categorical, n_rows, n_classes)


def _boosted(categorical: Sequence[bool], n_rows: int, n_classes: int | None) -> dict[str, Any]:
    kind = ensemble.HistGradientBoostingClassifier if n_classes else ensemble.HistGradientBoostingRegressor
    shared: dict[str, Any] = {"early_stopping": False, "l2_regularization": 1.0, "max_features": 0.5}
    shared |= {"categorical_features": list(categorical), "min_samples_leaf": int(np.clip(n_rows // 100, 2, 10))}
    # Few rows need few rounds, and with several classes a round grows a tree for each.
    trees_a_round = n_classes if n_classes and n_classes > 2 else 1
    brevity = np.sqrt(trees_a_round)
    patience = np.clip(np.sqrt(n_rows / 10_000), 0.2, 1)
    return {
        f"boosted trees of {leaves} leaves": kind(
            max_leaf_nodes=leaves,
            learning_rate=float(min(rate * brevity, 0.25)),
            max_iter=max(int(rounds * patience / brevity), 10),
            **shared,
        )
        for leaves, rate, rounds in _BOOSTINGS
    }


def _forests(n_classes: int | None) -> dict[str, Any]:
    size = {"max_leaf_nodes": min(2_000, max(_FOREST_VALUES // (n_classes or 1), 2 * (n_classes or 1)))}
    if n_classes is None:
        return {"random forest": ensemble.RandomForestRegressor(max_features=0.4, min_samples_leaf=3, **size)}
    return {
        "random forest": ensemble.RandomForestClassifier(**size),
        "extremely randomised trees": ensemble.ExtraTreesClassifier(**size),
    }


def _smooth(categorical: Sequence[bool], n_rows: int, n_classes: int | None) -> dict[str, Any]:
    is_category = np.array(categorical)
    numbers = make_pipeline(SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", max_categories=40, sparse_output=False)
    prepare = ColumnTransformer(
        [
            ("numbers", numbers, np.flatnonzero(~is_category).tolist()),
            ("categories", categories, np.flatnonzero(is_category).tolist()),
        ]
    )
    if n_classes is None:
        models = {"ridge regression": linear_model.RidgeCV(alphas=(0.01, 1.0, 100.0))}
        kernel = TransformedTargetRegressor(svm.SVR(C=3), transformer=StandardScaler())
    else:
        models = {
            f"logistic regression, C={c:g}": linear_model.LogisticRegression(C=c, max_iter=200) for c in (0.1, 10)
        }
        kernel = svm.SVC(C=5)
    if n_rows <= _KERNEL_ROWS:
        models["kernel machine"] = kernel
    return {name: make_pipeline(prepare, model) for name, model in models.items()}
