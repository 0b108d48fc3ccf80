"""No leak, and coverage in worlds whose risks are known."""

from typing import ClassVar

import numpy as np
import pytest
from scipy.stats import beta, norm
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import riskcert as rc
from harness import assert_covers, assert_covers_exactly
from riskcert.data.split import Split


class SpyingStep(TransformerMixin, BaseEstimator):
    """Column 0 holds row numbers. It remembers those that it was fitted on, and logs all that it meets."""

    log: ClassVar[list] = []

    def fit(self, X, y):
        self.seen_ = set(X[:, 0].astype(int))
        self.log.append(("fit", self.seen_))
        return self

    def transform(self, X):
        return X


class SpyingModel(ClassifierMixin, SpyingStep):
    def __init__(self, cut=0.0):
        self.cut = cut

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return super().fit(X, y)

    def decision_function(self, X):
        self.log.append(("score", set(X[:, 0].astype(int))))
        return X[:, 1] - self.cut

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


def spied(groups, flipped=(), **options):
    rng = np.random.default_rng(0)
    X = np.c_[np.arange(600), rng.normal(size=600)]
    y = (X[:, 1] + rng.normal(size=600) > 0).astype(int)
    y[list(flipped)] ^= 1
    SpyingStep.log.clear()
    grid = {"spyingmodel__cut": np.linspace(-1, 1, 12)}
    return rc.CertifiedSearch(make_pipeline(SpyingStep(), SpyingModel()), grid, random_state=3, **options).fit(
        X, y, groups
    )


@pytest.mark.parametrize("groups", [None, np.arange(600) % 170])
@pytest.mark.parametrize(
    "options",
    [{}, {"prior_fraction": 0.3}, {"cv": 3}, {"max_miss_rate": 0.4}, {"scoring": "recall"}, {"rank_by": "f1"}],
)
def test_nothing_is_fitted_or_ranked_on_a_certifying_row(groups, options):
    search = spied(groups, **options)
    units = np.arange(600) if groups is None else groups
    split = Split.draw(600, prior_fraction=search.prior_fraction_, groups=groups, random_state=3)
    certifying = set(np.flatnonzero(np.isin(units, units[split.certifying_rows])))
    touched = [(action, rows) for action, rows in SpyingStep.log if rows & certifying]
    assert len(SpyingStep.log) > 24
    assert all(action == "score" and rows <= certifying for action, rows in touched)
    # Each finalist scores them all once, and a few of them again. The pick's curves take one more pass.
    whole = [rows for _, rows in touched if len(rows) > 24]
    assert whole == [certifying] * (np.isfinite(search.cv_results_["certified_score"]).sum() + 1)
    assert search.certificate_.n_examples <= len(set(units[split.certifying_rows]))

    # Nor do their labels reach the size of the split or the prior.
    other = spied(groups, flipped=certifying, **options)
    assert other.prior_fraction_ == search.prior_fraction_
    assert (other.cv_results_["prior"] == search.cv_results_["prior"]).all()


@pytest.mark.parametrize("groups", [None, np.arange(600) % 170])
def test_each_subsample_model_is_scored_on_exactly_the_units_that_it_did_not_see(groups):
    search, units = spied(groups, strategy="subsample", n_models=15), np.arange(600) if groups is None else groups
    *log, for_curves = [rows for _, rows in SpyingStep.log if len(rows) > 24]
    assert len(log) == 45
    assert for_curves == set(np.flatnonzero(~np.isin(units, units[list(search.best_estimator_[-1].seen_)])))
    for step, model, scored in zip(log[::3], log[1::3], log[2::3], strict=True):
        assert step == model
        assert scored == set(np.flatnonzero(~np.isin(units, units[list(model)])))
    assert len({frozenset(rows) for rows in log[::3]}) == 15
    assert search.gibbs_certificate_.n_examples == len(set(units[list(log[2])]))


@pytest.mark.parametrize("options", [{}, {"strategy": "subsample", "n_models": 4}])
@pytest.mark.parametrize("copies", [1, 3])
def test_pure_noise_with_a_nearest_neighbour_candidate(options, copies):
    """A leak would certify an error near 0, where every predictor's is one half. Copies of a row form a group."""

    def trial(rng):
        groups = np.repeat(np.arange(60), copies)
        X, y = rng.normal(size=(60, 2))[groups], rng.integers(0, 2, 60)[groups]
        model, grid = KNeighborsClassifier(algorithm="kd_tree"), {"n_neighbors": [1, 3]}
        search = rc.CertifiedSearch(model, grid, confidence_level=0.8, random_state=rng, **options)
        return [(c.bound, 0.5) for c in search.fit(X, y, groups if copies > 1 else None).certificates_]

    assert_covers(trial, confidence_level=0.8, trials=30)


class Column(ClassifierMixin, BaseEstimator):
    """Its score is one column of X. In `world`, every column is equally good, so that choosing flatters the most."""

    classes_ = np.array([0, 1])

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        return self

    def decision_function(self, X):
        return X[:, self.column]

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


def world(rng, n, columns, copies=1):
    """Three in ten are positive. Scores are N(1, 1) for them, and N(-0.5, 1) for the others."""
    y = (rng.random(n) < 0.3).astype(int)
    X = rng.normal(np.where(y, 1, -0.5)[:, None], size=(n, columns))
    groups = np.repeat(np.arange(n), rng.integers(1, copies + 1, n))
    return X[groups], y[groups], groups if copies > 1 else None


def true_rates(model, miss_cost=1):
    threshold = getattr(model, "threshold", 0)
    misses, alarms = norm.cdf(threshold - 1), norm.sf(threshold + 0.5)
    return {"whole": (0.3 * misses * miss_cost + 0.7 * alarms) / miss_cost, "class 1": misses, "class 0": alarms}


def pairs(certificates, best, models, weights, miss_cost=1):
    for certificate in certificates:
        if certificate.covers == "random pick":
            yield certificate.bound, weights @ [true_rates(model, miss_cost)["whole"] for model in models]
        else:
            rates = true_rates(best, miss_cost)
            yield certificate.bound, rates.get(certificate.claim.population[-7:], rates["whole"])


@pytest.mark.parametrize(
    ("options", "copies"),
    [({}, 1), ({"n_models": 6, "per_class": True}, 1), ({"max_miss_rate": 0.3, "costs": {1: {0: 3}}}, 3)],
)
def test_a_search_covers_known_risks(options, copies):
    def trial(rng):
        search = rc.CertifiedSearch(Column(), {"column": range(6)}, confidence_level=0.7, random_state=rng, **options)
        search.fit(*world(rng, 300, 6, copies))
        cost = 3 if "costs" in options else 1
        return pairs(search.certificates_, search.best_estimator_, search.estimators_, search.weights_, cost)

    assert_covers(trial, confidence_level=0.7, trials=50)


@pytest.mark.parametrize("options", [{}, {"per_class": True}, {"max_miss_rate": 0.4}])
def test_certify_covers_the_luckiest_of_many_equal_models(options):
    def trial(rng):
        X, y, _ = world(rng, 150, 12)
        result = rc.certify([Column(column) for column in range(12)], X, y, confidence_level=0.7, **options)
        return pairs(result.certificates, result.best_estimator, result._models, result.posterior)

    assert_covers(trial, confidence_level=0.7, trials=25)


@pytest.mark.parametrize("copies", [1, 3])
def test_the_limit_on_misses_keeps_to_its_own_share(copies):
    def trial(rng):
        X, y, groups = world(rng, 100, 1, copies)
        result = rc.certify(Column(), X, y, groups=groups, max_miss_rate=0.3, confidence_level=0.4)
        return [(result.certificates[1].bound, true_rates(result.best_estimator)["class 1"])]

    assert_covers(trial, confidence_level=0.8, trials=200)


def test_the_limit_on_misses_holds_exactly_with_tied_scores():
    scores, chances = np.array([0.0, 1.0, 2.0]), np.array([0.3, 0.31, 0.39])

    def judge(sample):
        result = rc.certify(Column(), sample[:, None], np.ones(12, int), max_miss_rate=0.6, confidence_level=0.7)
        return [(result.certificates[1].bound, chances[scores < result.threshold].sum())]

    assert_covers_exactly(judge, scores, chances, n=12, confidence_level=0.9)


def test_the_error_at_a_threshold_pays_for_where_the_threshold_fell():
    """Each of two thresholds has a true error just over what an unpaid bound gives on a lucky sample.

    The data decide between them, so their failures add up, to 1.5 times the headline's share of delta.
    """
    lower, upper = (beta.isf(0.2, misses + 1, 23 - misses) + 1e-6 for misses in (2, 11))
    scores, chances = np.array([0.0, 1.0, 2.0]), np.array([lower, upper - lower, 1 - upper])

    def judge(sample):
        result = rc.certify(Column(), sample[:, None], np.ones(24, int), max_miss_rate=0.6, confidence_level=0.4)
        return [(result.certificate.bound, chances[scores < result.threshold].sum())]

    assert_covers_exactly(judge, scores, chances, n=24, confidence_level=0.8)


class AnyColumn(Column):
    def fit(self, X, y):
        self.column = int(abs(X.sum()) * 1e6) % X.shape[1]
        return self


def test_a_subsample_pays_for_the_choice_among_its_models():
    """One setting gives 20 models that are equally good and err independently, so the luckiest flatters."""

    def trial(rng):
        search = rc.CertifiedSearch(
            AnyColumn(), {}, strategy="subsample", n_models=20, confidence_level=0.7, random_state=rng
        )
        search.fit(*world(rng, 100, 200))
        return pairs(search.certificates_, search.best_estimator_, search.estimators_, search.weights_)

    assert_covers(trial, confidence_level=0.7, trials=20)


class Constant(RegressorMixin, BaseEstimator):
    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y):
        self.value_ = np.clip(y.mean() + self.shift, 0, 1)
        return self

    def predict(self, X):
        return np.full(len(X), self.value_)


def test_a_regression_covers_its_known_risk():
    def trial(rng):
        search = rc.CertifiedSearch(
            Constant(), {"shift": [-1, 0, 1]}, error_scale=1, confidence_level=0.7, random_state=rng
        )
        search.fit(np.zeros((80, 1)), rng.random(80) < 0.45)
        risks = np.array([0.45 + 0.1 * model.value_ for model in (search.best_estimator_, *search.estimators_)])
        return [(search.certificate_.bound, risks[0]), (search.gibbs_certificate_.bound, search.weights_ @ risks[1:])]

    assert_covers(trial, confidence_level=0.7, trials=60)
