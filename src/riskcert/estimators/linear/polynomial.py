"""McAllester's own example: polynomial regression with a clipped loss, and a prior over the degree."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_X_y, validate_data

from riskcert.certificate import Scale
from riskcert.checks import Floats, positive, whole
from riskcert.continuous.cloud import Cloud
from riskcert.continuous.priors import GaussianPrior
from riskcert.data.alignment import refuse_other_order
from riskcert.data.seeds import RandomState
from riskcert.errors import InputError
from riskcert.estimators.base import as_input_errors, refuse_fit_options
from riskcert.estimators.linear.base import GRADIENTS_FROM, ParticleEstimator, Setup
from riskcert.estimators.linear.basis import (
    MOST_TERMS,
    ClippedLoss,
    highest_degree,
    powers_up_to,
    robust_fit,
    terms_of,
)
from riskcert.report import Content


class GibbsPolynomialRegressor(ParticleEstimator, RegressorMixin, BaseEstimator):
    """A polynomial, and a Gibbs posterior over polynomials, each with a bound on min(1, alpha |p(x) - y|).

    The degree is selected too, and the certificates pay for it. They say nothing of `score`, which is R^2.

    Parameters
    ----------
    max_degree : the highest total degree. With several features, degrees above 1 that have over 100 terms are left out.
    alpha : an error of 1 / alpha, in the units of y, or more counts as a loss of 1.
    prior : a weight for each degree from 0 to `max_degree`. By default it halves with each degree above 1.
    prior_fraction : the share of rows that give the scaling of the features and, for each degree, a Gaussian prior
        around a robust fit. They do not certify. With 0 the prior is data-free, and suits features in [-1, 1].
    prior_scale : the standard deviation of every Legendre coefficient under the data-free prior.
    inequality : "catoni" for `bounds.catoni_mixture`, "kl", or "mcallester" for Theorem 1. Choose it in advance.
    real_repeats : whether equal rows are separate cases. Otherwise, copies beyond chance count once.
    confidence_level : the probability with which both certificates hold together.
    n_particles : how many particles there are for each degree and temperature.
    max_steps : the most Metropolis steps at one temperature.
    random_state : the seed of the split and the run. Trying several and keeping the best voids the certificates.
    verbose : whether to show progress on standard error.

    Attributes
    ----------
    certificate_ : covers `predict`. Its model is a prior's centre or a particle, whichever has the least bound.
    gibbs_certificate_ : covers `sample_predict`.
    degree_, coef_ : the model of `predict`. Term j is the product over features i of the Legendre polynomial of degree
        ``powers_[j, i]`` at ``(x[i] - offset_[i]) / scale_[i]``.
    degree_weights_ : the posterior probability of each degree.
    particles_, weights_, beta_ : the posterior's coefficients, one a row, their probabilities, and the Gibbs parameter.
    log_mass_ : the log of the prior mass for which each particle stands.
    """

    _zero_one = False
    _data_free_assumptions = (
        "Any scaling of the features and the target was fixed without looking at these examples.",
    )

    def __init__(
        self,
        max_degree: int = 10,
        *,
        alpha: float = 1.0,
        prior: ArrayLike | None = None,
        prior_fraction: float = 0.25,
        prior_scale: float = 1.0,
        inequality: str = "catoni",
        real_repeats: bool = False,
        confidence_level: float = 0.95,
        n_particles: int = 128,
        max_steps: int = 12,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.max_degree = max_degree
        self.alpha = alpha
        self.prior = prior
        self.prior_fraction = prior_fraction
        self.prior_scale = prior_scale
        self.inequality = inequality
        self.real_repeats = real_repeats
        self.confidence_level = confidence_level
        self.n_particles = n_particles
        self.max_steps = max_steps
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None, **refused: Any) -> Self:
        """Fit and certify. Rows that share a label in `groups` stay together, and the guarantee is then per group."""
        self._forget_certificates()
        refuse_fit_options(refused)
        refuse_other_order(X, y, groups=groups)
        with as_input_errors():
            features, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
            y = y.astype(np.float64)
        copies, groups = self._find_copies(X, y, groups)
        X, y = copies.among(features), copies.among(y)
        self.alpha_ = positive("alpha", self.alpha)
        positive("prior_scale", self.prior_scale)
        degree_prior = self._degree_prior(X.shape[1])
        setup = self._set_up(copies, groups, centre_share=0.5)
        split = setup.split
        self.powers_ = powers_up_to(X.shape[1], len(degree_prior) - 1)
        self.offset_, self.scale_ = _onto_unit_interval(X[split.prior_rows])

        cloud, centres = self._cloud(setup, degree_prior, self._terms(X), y)
        rows = X[split.certifying_rows], y[split.certifying_rows]
        single, self.particles_, certificates = self._certify(setup, cloud, centres, rows)
        self.coef_ = single.copy()
        self.degree_ = int(self._degrees(single[None])[0])
        self.degree_weights_ = np.bincount(self._degrees(self.particles_), self.weights_, len(degree_prior))
        self._keep_certificates(*certificates)
        return self

    def predict(self, X: Any) -> Floats:
        """The single polynomial's values, which `certificate_` covers."""
        return self._terms(self._features(X)) @ self.coef_

    def sample_predict(self, X: Any, random_state: RandomState = None) -> Floats:
        """Values from a fresh draw of the posterior for each row, which `gibbs_certificate_` covers."""
        terms = self._terms(self._features(X))
        return np.einsum("ij,ij->i", terms, self.particles_[self._drawn_rows(len(terms), random_state)])

    def _degree_prior(self, n_features: int) -> Floats:
        count = whole("max_degree", self.max_degree, 0) + 1
        kept = highest_degree(n_features, count - 1) + 1
        if self.prior is None:
            halving = 0.5 ** np.maximum(np.arange(kept), 1)
            return halving / halving.sum()
        with as_input_errors():
            weights = np.asarray(self.prior)
        if weights.shape != (count,) or weights.dtype.kind not in "iuf" or not all((weights >= 0) & (weights < np.inf)):
            raise InputError(f"prior must be {count} weights of at least 0, one for each degree; got {self.prior!r}.")
        if not weights[:kept].any():
            raise InputError(
                f"prior gives no weight to the degrees 0 to {kept - 1}; higher ones, if any, have over {MOST_TERMS} "
                "terms. Give one of these a positive weight."
            )
        relative = weights[:kept] / weights[:kept].max()
        return relative / relative.sum()

    def _cloud(self, setup: Setup, degree_prior: Floats, terms: Floats, y: Floats) -> tuple[Cloud, list[Any]]:
        """One run for each degree, padded with zeros to the highest; and the priors' centres, if they were learnt."""
        split, degrees = setup.split, np.flatnonzero(degree_prior)
        weights, parts, means = split.row_weights, [], np.zeros((len(degrees), len(self.powers_)))
        for degree, padded_mean in zip(degrees, means, strict=True):
            width = int(np.sum(self.powers_.sum(axis=1) <= degree))
            if split.prior_fraction:
                padded_mean[:width], covariance = robust_fit(terms[split.prior_rows, :width], y[split.prior_rows])
                prior = GaussianPrior(padded_mean[:width], covariance=covariance)
            else:
                prior = GaussianPrior(np.zeros(width), self.prior_scale)
            rows = terms[split.certifying_rows, :width], y[split.certifying_rows]
            loss = ClippedLoss(*rows, self.alpha_, weights, steered=width >= GRADIENTS_FROM)
            cloud = self._grow(setup, prior, loss, f"degree {degree}")
            padded = np.pad(cloud.particles, ((0, 0), (0, len(self.powers_) - width)))
            parts.append((replace(cloud, particles=padded), degree_prior[degree]))
        centres = list(zip(means, np.log(degree_prior[degrees]), strict=True))
        return Cloud.mixture(parts), centres if split.prior_fraction else []

    def _degrees(self, parameters: Floats) -> Any:
        return ((parameters != 0) * self.powers_.sum(axis=1)).max(axis=1)

    def _terms(self, X: Floats) -> Floats:
        return terms_of((X - self.offset_) / self.scale_, self.powers_)

    def _scale(self) -> Scale:
        return Scale(f"mean clipped error, min(1, {self.alpha_!r} |error|),")

    def _deployed(self) -> tuple[Floats, Floats]:
        return self.coef_[None], self.particles_

    def _mean_losses(self, parameters: Floats, X: Floats, y: Floats, weights: Floats | None) -> Floats:
        return ClippedLoss(self._terms(X), y, self.alpha_, weights)(parameters)[0]

    def _checked(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        X = self._features(X)
        with as_input_errors():
            X, y = check_X_y(X, y, y_numeric=True)
            return X, y.astype(np.float64)

    def _content(self, *, detailed: bool) -> Content:
        content = super()._content(detailed=detailed)
        weights = ", ".join(f"{degree} ({w:.0%})" for degree, w in enumerate(self.degree_weights_) if w >= 0.005)
        notes = [
            f"predict has degree {self.degree_}, chosen from 0 to {len(self.degree_weights_) - 1}. "
            f"The posterior's degrees: {weights}."
        ]
        if self.certificate_.bound > 0.9:
            notes.append(f"Errors of {1 / self.alpha_:g} or more count as 1. A smaller alpha may suit the scale of y.")
        return replace(content, notes=(*content.notes, *notes))


def _onto_unit_interval(X: Floats) -> tuple[Floats, Floats]:
    """The offset and scale that take these rows onto [-1, 1]; with no rows, those that change nothing."""
    if not len(X):
        return np.zeros(X.shape[1]), np.ones(X.shape[1])
    low, high = X.min(axis=0) / 2, X.max(axis=0) / 2
    return low + high, np.where(high > low, high - low, 1.0)
