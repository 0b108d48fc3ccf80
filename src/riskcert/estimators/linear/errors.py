"""The 0-1 loss of many linear classifiers: quickly for the search, and exactly as deployed for the certificate.

A classifier is a matrix with a row for each class, or one row for two classes. Its last column is the intercept.
"""

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats

Codes = NDArray[np.intp]
Singles = NDArray[np.float32]

NEVER = -1e300  # the intercept of a class that is never predicted, whose coefficients are 0
_BLOCK_ROWS = 255  # a block's errors fit a byte, and its margins the cache
_BLOCK_CELLS = 2**19


def scores(X: Floats, models: Floats) -> Floats:
    """Scores of shape (rows, classes), under one model or a model for each row.

    The terms are added in one fixed order. A matrix product's order, and so its rounding, depends on the batch.
    """
    total = np.broadcast_to(models[..., -1], (len(X), models.shape[-2])).copy()
    for feature in range(X.shape[1]):
        total += X[:, feature, None] * models[..., feature]
    return total


def decide(class_scores: Floats) -> Codes:
    return (class_scores[:, 0] > 0).astype(np.intp) if class_scores.shape[1] == 1 else class_scores.argmax(axis=1)


def decide_each(X: Floats, models: Floats, chosen: NDArray[np.integer]) -> Codes:
    """The decision on each row under its own model."""
    step = max(_BLOCK_CELLS // models[0].size, 1)
    blocks = [slice(start, start + step) for start in range(0, len(X), step)]
    return np.concatenate([decide(scores(X[rows], models[chosen[rows]])) for rows in blocks])


def error_rates(models: Floats, X: Floats, y: Codes, weights: Floats | None) -> Floats:
    """Each model's error rate under `decide(scores(...))`. A matrix product settles all but the close calls."""
    n_models, n_scores, width = models.shape
    by_class = np.ascontiguousarray(models.transpose(2, 1, 0)).reshape(width, -1)
    # More than two sums in any order can differ by.
    rounding = 8 * width * np.finfo(float).eps * np.abs(models).max(axis=(0, 1), where=models != NEVER, initial=0)
    total, step = np.zeros(n_models), max(_BLOCK_CELLS // (n_models * n_scores), 1)
    for start in range(0, len(X), step):
        labels = y[start : start + step]
        block = np.column_stack([X[start : start + step], np.ones(len(labels))])
        margins = _margins((block @ by_class).reshape(len(block), n_scores, n_models), labels)
        wrong = margins < 0
        close = ~(np.abs(margins) > (np.abs(block) @ rounding + np.finfo(float).tiny)[:, None])
        if close.any():
            rows, chosen = np.nonzero(close)
            wrong[rows, chosen] = decide_each(block[rows, :-1], models, chosen) != labels[rows]
        total += np.count_nonzero(wrong, axis=0) if weights is None else weights[start : start + step] @ wrong
    return np.minimum(total / len(X) if weights is None else total, 1.0)


def _margins(class_scores: Floats, y: Codes) -> Floats:
    if class_scores.shape[1] == 1:
        return class_scores[:, 0] * (2.0 * y - 1)[:, None]
    rows = np.arange(len(y))
    own = class_scores[rows, y]
    class_scores[rows, y] = -np.inf
    return own - class_scores.max(axis=1)


class ErrorLandscape:
    """The error rate in single precision, with the gradient of a ramp of half-width `ramp` if one is given.

    `features` end with the constant. A label of -1 is one that no model predicts.
    """

    def __init__(self, features: Floats, y: Codes, n_classes: int, weights: Floats | None, ramp: float | None) -> None:
        self._n_classes, self._n_rows, self._ramp, self._weighted = n_classes, len(y), ramp, weights is not None
        self._hopeless = float(np.sum(y < 0) if weights is None else weights[y < 0].sum())
        # A row's length does not change its decision. At length 1 it cannot overflow, and the prior moves all alike.
        rows = features / np.abs(features).max(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        if n_classes == 2:
            rows *= (2.0 * y - 1)[:, None]
        members = [y >= 0] if n_classes == 2 else [y == label for label in range(n_classes)]
        self._classes: list[list[tuple[Singles, Floats | None]]] = []
        for member in members:
            own, own_weights = rows[member].astype(np.float32), None if weights is None else weights[member]
            cuts = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(own), _BLOCK_ROWS)]
            self._classes.append([(own[cut], None if own_weights is None else own_weights[cut]) for cut in cuts])

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats | None]:
        size = len(parameters)
        # As (features, classes, particles), in units of the ramp.
        scaled = parameters.reshape(size, len(self._classes), -1).T / (self._ramp or 1)
        models = np.ascontiguousarray(scaled, dtype=np.float32)
        errors, pull = np.full(size, self._hopeless), np.zeros_like(models)
        for label, blocks in enumerate(self._classes):
            if self._n_classes == 2:
                pull[:, 0] += self._sweep(blocks, models[:, 0], errors)
            elif blocks:
                rivals = np.arange(self._n_classes) != label
                leads = (models[:, label, None] - models[:, rivals]).reshape(len(models), -1)
                towards = self._sweep(blocks, leads, errors).reshape(len(models), -1, size)
                pull[:, label] += towards.sum(axis=1)
                pull[:, rivals] -= towards
        rates = np.minimum(errors if self._weighted else errors / self._n_rows, 1.0)
        if self._ramp is None:
            return rates, None
        return rates, np.multiply(pull.T, -1 / (self._ramp * self._n_rows), dtype=np.float64).reshape(size, -1)

    def _sweep(self, blocks: list[tuple[Singles, Floats | None]], leads: Singles, errors: Floats) -> Singles:
        """Add the errors of `leads`, a column for each rival class and particle; return the close rows' pull."""
        pull = np.zeros_like(leads)
        for rows, weights in blocks:
            margins = _product(rows, leads)
            by_rival = margins.reshape(len(rows), -1, len(errors))
            least = margins if self._n_classes == 2 else by_rival.min(axis=1)
            wrong = least <= 0
            errors += np.add.reduce(wrong.view(np.uint8), 0, np.uint8) if weights is None else weights @ wrong
            if self._ramp is not None:
                nearest = None if self._n_classes == 2 else by_rival == least[:, None]
                # max(1 - |margin|, 0) in place, which is twice as fast.
                closeness = np.subtract(1, np.abs(least, out=least), out=least).clip(0, 1, out=least)
                if nearest is not None:
                    np.multiply(nearest, closeness[:, None], out=by_rival)
                pull += _product(rows.T, margins)
        return pull


def _product(left: Singles, right: Singles) -> Singles:
    # A function of its own, so that a profile shows the time in matrix products.
    return left @ right
