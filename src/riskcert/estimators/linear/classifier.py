"""A linear classifier certified on the 0-1 loss itself."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y, validate_data

from riskcert.certificate import Scale
from riskcert.certificate.wording import ERROR_RATE
from riskcert.checks import Floats
from riskcert.continuous.cloud import Cloud
from riskcert.continuous.priors import GaussianPrior
from riskcert.data.alignment import refuse_other_order
from riskcert.data.seeds import RandomState
from riskcert.errors import InputError
from riskcert.estimators.base import as_input_errors, refuse_fit_options
from riskcert.estimators.linear.base import GRADIENTS_FROM, ParticleEstimator, Setup
from riskcert.estimators.linear.errors import NEVER, Codes, ErrorLandscape, decide, decide_each, error_rates, scores
from riskcert.estimators.linear.prior import LinearPrior
from riskcert.estimators.rows import class_codes

_RAMP = 0.4  # the half-width of the smoothed error, in standard deviations of a margin under the prior
_CENTRE_WEIGHT = 0.6
# The Gaussians' widths and weights. The far one rescues a centre that outliers have misled; with many parameters it
# is slow, and costs too much KL to help.
_NEAR, _NEAR_AND_FAR = ((1, 1.0),), ((1, 0.95), (25, 0.05))
_MOST_FAR_PARAMETERS = 32


class GibbsLinearClassifier(ParticleEstimator, ClassifierMixin, BaseEstimator):
    """A linear classifier, and a Gibbs posterior over linear classifiers, each with a bound on its error rate.

    Features may be raw: the prior's rows give their scaling, and Gaussian priors around a robust logistic regression.

    Parameters
    ----------
    prior_fraction : the share of rows that build the prior, and so do not certify. With 0 the prior is a unit Gaussian
        on the coefficients and the intercept, which suits features of order 1.
    inequality : "catoni" for `bounds.catoni_mixture`, "kl", or "mcallester" for Theorem 1. Choose it in advance.
    real_repeats : whether equal rows are separate cases. Otherwise, copies beyond chance count once.
    confidence_level : the probability with which both certificates hold together.
    n_particles : how many particles there are at each temperature.
    max_steps : the most Metropolis steps at one temperature.
    random_state : the seed of the split and the run. Trying several and keeping the best voids the certificates.
    verbose : whether to show progress on standard error.

    Attributes
    ----------
    certificate_ : covers `predict`. Its model is the prior's centre or a particle, whichever has the least bound.
    gibbs_certificate_ : covers `sample_predict`.
    coef_, intercept_, classes_ : the model of `predict`, on the raw features, as in scikit-learn's linear models.
    particles_ : the posterior's models, of shape (particles, rows of `coef_`, features + 1), the intercept last.
    weights_, beta_ : their probabilities, and the Gibbs parameter.
    log_mass_ : the log of the prior mass for which each particle stands.
    """

    _zero_one = True
    _data_free_assumptions = (
        "Every class that can occur is among these examples.",  # the prior has a score for each class that y shows
        "Any scaling of the features was fixed without looking at these examples.",
    )

    def __init__(
        self,
        *,
        prior_fraction: float = 0.3,
        inequality: str = "catoni",
        real_repeats: bool = False,
        confidence_level: float = 0.95,
        n_particles: int = 128,
        max_steps: int = 16,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.prior_fraction = prior_fraction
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
            features, y = validate_data(self, X, y, dtype=np.float64)
            check_classification_targets(y)
        copies, groups = self._find_copies(X, y, groups)
        X, y = copies.among(features), copies.among(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_.tolist()[0]!r}. A classifier needs at least two.")
        setup = self._set_up(copies, groups, centre_share=0.25)
        split = setup.split
        rows = X[split.certifying_rows], codes[split.certifying_rows]
        if split.prior_fraction:
            cloud, centre = self._learnt_cloud(setup, X[split.prior_rows], codes[split.prior_rows], *rows)
            centres = [(centre[0], 0.0)]
        else:
            prior = LinearPrior.data_free(X.shape[1], len(self.classes_))
            cloud, centres = self._cloud(setup, prior, *rows, len(self.classes_)), []
        single, particles, certificates = self._certify(setup, cloud, centres, rows)
        model, self.particles_ = self._models(single)[0], self._models(particles)
        self.coef_, self.intercept_ = model[:, :-1].copy(), model[:, -1].copy()
        self._keep_certificates(*certificates)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The scores of the model of `predict`: one for each class, or that of the second of two classes."""
        values = scores(self._features(X), self._model())
        return values[:, 0] if values.shape[1] == 1 else values

    def predict(self, X: Any) -> NDArray[Any]:
        """The single model's classes, which `certificate_` covers."""
        codes = decide(scores(self._features(X), self._model()))
        return self.classes_[codes]

    def sample_predict(self, X: Any, random_state: RandomState = None) -> NDArray[Any]:
        """Classes from a fresh draw of the posterior for each row, which `gibbs_certificate_` covers."""
        X = self._features(X)
        return self.classes_[decide_each(X, self.particles_, self._drawn_rows(len(X), random_state))]

    def _learnt_cloud(self, setup: Setup, prior_x: Floats, prior_y: Codes, X: Floats, y: Codes) -> tuple[Cloud, Floats]:
        """The cloud and the prior's centre. Only the classes that the prior's rows show are ever predicted."""
        seen = np.unique(prior_y)
        if len(seen) == 1:
            centre = self._widened(np.zeros((1, X.shape[1] + 1)), seen)
            return Cloud(centre, self._mean_losses(centre, X, y, setup.split.row_weights), np.zeros(1)), centre
        places = np.full(len(self.classes_), -1)
        places[seen] = np.arange(len(seen))
        prior = LinearPrior.learnt(prior_x, places[prior_y], len(seen))
        centre = self._widened(prior.raw(prior.centre.reshape(1, -1)), seen)
        atom = Cloud(centre, self._mean_losses(centre, X, y, setup.split.row_weights), np.zeros(1))
        parts = [(atom, _CENTRE_WEIGHT)]
        for width, weight in _NEAR_AND_FAR if prior.centre.size <= _MOST_FAR_PARAMETERS else _NEAR:
            cloud = self._cloud(setup, prior, X, places[y], len(seen), width)
            parts.append(
                (replace(cloud, particles=self._widened(cloud.particles, seen)), (1 - _CENTRE_WEIGHT) * weight)
            )
        return Cloud.mixture(parts), centre

    def _cloud(self, setup: Setup, prior: LinearPrior, X: Floats, y: Codes, n_classes: int, width: int = 1) -> Cloud:
        ramp = _RAMP * width**0.5 if prior.centre.size >= GRADIENTS_FROM else None
        landscape = ErrorLandscape(prior.features(X), y, n_classes, setup.split.row_weights, ramp)
        name = "linear classifiers" if width == 1 else f"linear classifiers, {width} times as far out"
        cloud = self._grow(setup, GaussianPrior(prior.centre.ravel(), width), landscape, name)
        return replace(cloud, particles=prior.raw(cloud.particles))

    def _widened(self, parameters: Floats, seen: Codes) -> Floats:
        """Models of the classes `seen`, as models of all classes that never predict the others."""
        if len(seen) == len(self.classes_):
            return parameters
        width = self.n_features_in_ + 1
        models = np.zeros((len(parameters), len(self.classes_), width))
        models[:, np.setdiff1d(np.arange(len(self.classes_)), seen), -1] = NEVER
        models[:, seen[1:] if len(seen) == 2 else seen] = parameters.reshape(len(parameters), -1, width)
        return (models[:, 1] - models[:, 0] if len(self.classes_) == 2 else models).reshape(len(parameters), -1)

    def _models(self, parameters: Floats) -> Floats:
        return parameters.reshape(-1, 1 if len(self.classes_) == 2 else len(self.classes_), self.n_features_in_ + 1)

    def _model(self) -> Floats:
        return np.column_stack([self.coef_, self.intercept_])

    def _scale(self) -> Scale:
        return ERROR_RATE

    def _deployed(self) -> tuple[Floats, Floats]:
        return self._model(), self.particles_

    def _mean_losses(self, parameters: Floats, X: Floats, y: Codes, weights: Floats | None) -> Floats:
        return error_rates(self._models(parameters), X, y, weights)

    def _checked(self, X: Any, y: Any) -> tuple[Floats, Codes]:
        X = self._features(X)
        with as_input_errors():
            X, y = check_X_y(X, y)
        return X, class_codes(self.classes_, y)
