"""Every choice is paid for under each score that is no plain mean: its bound is a lone model's at a smaller delta.

These bounds fail too seldom for a simulation to notice a missing payment.
"""

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import riskcert as rc
from riskcert.data.split import Split

RNG = np.random.default_rng(0)
y = (RNG.random(400) < 0.25).astype(int)
X = RNG.normal(np.outer(2 * y - 1, [1, 1, 1]))
SCORES = ["precision", "recall", "f1", "balanced_accuracy", "roc_auc"]
each_score = pytest.mark.parametrize("scoring", SCORES)


class Column(ClassifierMixin, BaseEstimator):
    classes_ = np.array([0, 1])

    def __init__(self, column=0, cut=0.0):
        self.column = column
        self.cut = cut

    def fit(self, X, y):
        return self

    def decision_function(self, X):
        return X[:, self.column]

    def predict(self, X):
        return (X[:, self.column] >= self.cut).astype(int)


def alone(model, scoring, delta, rows=slice(None)):
    result = rc.certify(model, X[rows], y[rows], scoring=scoring, confidence_level=1 - delta)
    return pytest.approx(result.certificate.bound)


@each_score
@pytest.mark.parametrize("prior", [None, [0.5, 0.3, 0.2]])
def test_certify_pays_for_its_models(scoring, prior):
    result = rc.certify([Column(place) for place in range(3)], X, y, scoring=scoring, prior=prior)
    assert result.certificate.bound == alone(result.best_estimator, scoring, 0.05 * (prior or [1 / 3] * 3)[result.best])


@each_score
def test_select_pays_for_its_columns(scoring):
    columns = X if scoring == "roc_auc" else (X >= 0).astype(int)
    frame = pl.DataFrame({"label": y, **dict(zip("abc", columns.T, strict=True))})
    table = rc.read(frame, higher_is_better=True, label_column="label", numeric_predictions=scoring == "roc_auc")
    choice = rc.select(table, scoring=scoring)
    assert choice.certificate.bound == alone(Column("abc".index(choice.best)), scoring, 0.05 / 3)


@each_score
@pytest.mark.parametrize("strategy", ["race", "subsample"])
def test_a_search_pays_for_its_finalists(scoring, strategy):
    options = {"scoring": scoring, "strategy": strategy, "n_models": 3, "prior_fraction": 0.3, "random_state": 0}
    search = rc.CertifiedSearch(Column(), {"column": range(3)}, **options).fit(X, y)
    seed = search.certificate_.evidence["split"]["seed"]
    rows = Split.draw(400, prior_fraction=0.3, random_state=seed).certifying_rows
    assert search.certificate_.bound == alone(search.best_estimator_, scoring, 0.05 / 3, rows)


@each_score
def test_a_further_score_pays_for_the_models_and_for_its_share(scoring):
    result = rc.certify([Column(place) for place in range(3)], X, y, scoring=["accuracy", scoring])
    assert result.certificates[-1].bound == alone(result.best_estimator, scoring, 0.05 / 2 / 3)


@pytest.mark.parametrize(
    ("scoring", "limit"),
    [
        *((name, {"max_false_positive_rate": 0.2}) for name in ("precision", "f1", "balanced_accuracy")),
        *((name, {"min_precision": 0.5}) for name in ("recall", "f1")),
    ],
)
def test_a_score_at_a_threshold_pays_for_the_row_that_set_it(scoring, limit):
    result = rc.certify([Column(place) for place in range(3)], X, y, scoring=scoring, **limit)
    rows = np.delete(np.arange(400), np.abs(X[:, result.best] - result.threshold).argmin())
    delta = 0.05 / (10 if "min_precision" in limit else 3) / 3 / 400
    assert result.certificate.bound == alone(Column(result.best, result.threshold), scoring, delta, rows)


@pytest.mark.parametrize(
    "options", [{"scoring": "recall", "max_miss_rate": 0.2}, {"scoring": "precision", "min_precision": 0.5}], ids=str
)
def test_a_limited_headline_pays_for_the_models(options):
    among = rc.certify([Column(place) for place in range(3)], X, y, **options)
    lone, unpaid = (rc.certify(Column(among.best), X, y, confidence_level=1 - d, **options) for d in (0.05 / 3, 0.05))
    assert among.threshold == lone.threshold != unpaid.threshold
    assert among.certificate.bound == pytest.approx(lone.certificate.bound)
