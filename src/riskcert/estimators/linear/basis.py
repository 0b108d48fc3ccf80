"""Polynomials in the Legendre basis: their terms, their clipped loss, and a prior learnt for each degree."""

import math
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from riskcert.checks import Floats
from riskcert.errors import InputError

Powers = NDArray[np.intp]

MOST_TERMS = 100
_BLOCK_CELLS = 2**15
_HUGE = 1e100
_REWEIGHTINGS = 8


def highest_degree(n_features: int, max_degree: int) -> int:
    """The highest degree up to `max_degree` with at most `MOST_TERMS` terms. Degree 1 is always allowed."""
    degrees = range(min(max_degree, MOST_TERMS) + 1)
    return max(d for d in degrees if d <= 1 or math.comb(n_features + d, d) <= MOST_TERMS)


def powers_up_to(n_features: int, degree: int) -> Powers:
    """Every term's degree in each feature, by increasing total degree."""
    terms = (term for d in range(degree + 1) for term in combinations_with_replacement(range(n_features), d))
    return np.array([np.bincount(np.array(term, dtype=np.intp), minlength=n_features) for term in terms])


def terms_of(X: Floats, powers: Powers) -> Floats:
    """Products of Legendre polynomials, a column for each term. Values that would overflow are capped."""
    terms = np.ones((len(X), len(powers)))
    with np.errstate(over="ignore", invalid="ignore"):
        for values, degrees in zip(X.T, powers.T, strict=True):
            used = np.flatnonzero(degrees)
            terms[:, used] *= legvander(values, int(degrees.max()))[:, degrees[used]]
    return np.clip(np.nan_to_num(terms, nan=_HUGE), -_HUGE, _HUGE)


class ClippedLoss:
    """The mean of min(1, alpha |p(x) - y|), with the gradient of a rounded form of it if `steered`."""

    def __init__(self, terms: Floats, y: Floats, alpha: float, weights: Floats | None, steered: bool = False) -> None:
        self._terms, self._y, self._alpha, self._steered = terms, y, alpha, steered
        self._weights = np.full(len(y), 1 / len(y)) if weights is None else weights

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats | None]:
        total, gradients = np.zeros(len(parameters)), np.zeros(parameters.shape)
        step = max(_BLOCK_CELLS // len(parameters), 16)
        for start in range(0, len(self._y), step):
            rows = slice(start, start + step)
            errors = parameters @ self._terms[rows].T
            errors -= self._y[rows]
            errors *= self._alpha
            losses = np.fmin(np.abs(errors), 1)
            total += losses @ self._weights[rows]
            if self._steered:
                slopes = np.where(losses < 1, np.clip(20 * errors, -1, 1), 0)
                gradients += (slopes * self._weights[rows]) @ self._terms[rows]
        return np.minimum(total, 1), self._alpha * gradients if self._steered else None


def robust_fit(terms: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of a Bayesian regression with heavy-tailed noise, since the loss forgives outliers."""
    middle = float(np.median(y))
    size = float(np.quantile(np.abs(y - middle), 0.75) or np.abs(y - middle).max() or abs(middle) or 1)
    if max(size, abs(middle)) > _HUGE:
        raise InputError(f"y has typical values of {max(size, abs(middle)):g}, above {_HUGE:g}. Give it a larger unit.")
    target = np.clip((y - middle) / size, -1e6, 1e6)
    n, width = terms.shape
    weights, noise = 1 / (1 + target**2 / 9), 0.1
    for _ in range(_REWEIGHTINGS):
        weighted = terms * weights[:, None]
        gram = weighted.T @ terms / noise
        covariance = np.linalg.inv(gram + np.eye(width) * (0.1 + 1e-12 * np.trace(gram)))
        mean = covariance @ (weighted.T @ target) / noise
        leverage = np.minimum(np.einsum("ij,ij->i", weighted @ covariance, terms) / noise, 0.999)
        # Leave-one-out residuals, which an interpolating polynomial cannot make small.
        residuals = (target - terms @ mean) / (1 - leverage)
        noise = max((1.48 * float(np.median(np.abs(residuals)))) ** 2, 1e-12 if n > width else 1e-2)
        weights = 1 / (1 + (target - terms @ mean) ** 2 / (6 * noise))
    mean *= size
    mean[0] += middle
    return mean, (covariance + covariance.T) / 2 * max(size, 1 / _HUGE) ** 2
