"""Fit parameters and validation sets come from the prior rows alone."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskcert as rc
from riskcert.data.split import Split
from riskcert.estimators.leaks import FROZEN_ELSEWHERE
from riskcert.estimators.search.training import TRAINING_ONLY

X, y = make_classification(600, 5, flip_y=0.2, weights=[0.7], random_state=0)
WEIGHTS = np.where(y, 9.0, 1.0)


class Spy(GaussianNB):
    """Its weights are row numbers."""

    seen: ClassVar[list] = []

    def __init__(self, early_stopping_rounds=None):
        super().__init__()
        self.early_stopping_rounds = early_stopping_rounds

    def fit(self, X, y, sample_weight=None, eval_set=(), sample_weight_eval_set=()):
        self.seen.append((X, sample_weight, eval_set, sample_weight_eval_set))
        return super().fit(X, y)


@pytest.mark.parametrize("options", [{}, {"cv": 2}])
def test_weights_follow_their_rows_and_validation_rows_neither_train_nor_certify(options):
    Spy.seen.clear()
    search = rc.CertifiedSearch(Spy(), {"early_stopping_rounds": [3, 5]}, random_state=0, **options)
    search.fit(X, y, sample_weight=np.arange(600))
    prior = set(Split.draw(600, prior_fraction=search.prior_fraction_, random_state=0).prior_rows)
    for features, rows, [(held, labels)], [held_rows] in Spy.seen:
        assert np.array_equal(features, X[rows])
        assert np.array_equal(np.c_[held, labels], np.c_[X, y][held_rows])
        assert set(rows).isdisjoint(held_rows)
        assert {*rows, *held_rows} <= prior
    assert {*rows, *held_rows} == prior
    assert TRAINING_ONLY in search.certificate_.claim.assumptions


def test_weights_reach_the_last_step_by_any_route():
    def flagged(model, **params):
        return rc.CertifiedSearch(model, {}, prior_fraction=0.5, random_state=0).fit(X, y, **params).predict(X).sum()

    model = make_pipeline(StandardScaler(), LogisticRegression())
    weighted = flagged(model, sample_weight=WEIGHTS)
    assert weighted == flagged(model, logisticregression__sample_weight=list(WEIGHTS)) > flagged(model) + 50
    with config_context(enable_metadata_routing=True):
        steps = (
            StandardScaler().set_fit_request(sample_weight=False),
            LogisticRegression().set_fit_request(sample_weight=True),
        )
        assert flagged(make_pipeline(*steps), sample_weight=WEIGHTS) == weighted


def boosters():
    xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    light = {"n_estimators": 300, "verbose": -1, "n_jobs": 1}
    return {
        "xgboost": (xgboost.XGBClassifier(n_estimators=300, early_stopping_rounds=3, n_jobs=1), "best_iteration", {}),
        "lightgbm": (lightgbm.LGBMClassifier(early_stopping_rounds=3, **light), "best_iteration_", {}),
        "callback": (
            lightgbm.LGBMClassifier(**light),
            "best_iteration_",
            {"callbacks": [lightgbm.early_stopping(3, verbose=False)]},
        ),
        "histogram": (HistGradientBoostingClassifier(max_iter=300, early_stopping=True), "n_iter_", {}),
        "exact": (GradientBoostingClassifier(n_estimators=300, n_iter_no_change=3), "n_estimators_", {}),
    }


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "callback", "histogram", "exact"])
def test_boosters_stop_early_behind_a_scaler(name, capsys):
    booster, rounds, params = boosters()[name]
    model = make_pipeline(StandardScaler(), booster)
    grid = {f"{model.steps[-1][0]}__max_depth": [2, 3]}
    search = rc.CertifiedSearch(model, grid, scoring="roc_auc", error_score="raise", random_state=0)
    search.fit(100 * X + 500, y, sample_weight=1 + y, **params)
    assert 1 < getattr(search.best_estimator_[-1], rounds) < 150
    assert search.best_score_ > 0.6
    assert capsys.readouterr().out == ""
    assert getattr(search.uncertified_refit(X, y, **params)[-1], rounds) < 150


def test_a_booster_to_continue_from_is_a_fitted_part():
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBClassifier(n_estimators=2, n_jobs=1)
    with pytest.warns(UserWarning, match="already fitted"):
        search = rc.CertifiedSearch(model, {}).fit(X, y, xgb_model=model.fit(X, y).get_booster())
    assert FROZEN_ELSEWHERE in search.certificate_.claim.assumptions


def test_the_remaining_arguments_of_grid_search():
    options = {"return_train_score": True, "pre_dispatch": 1, "n_models": 1, "random_state": 0}
    search = rc.CertifiedSearch(GaussianNB(), {"var_smoothing": [1e-9, 1]}, scoring="f1", refit="f1", **options).fit(
        X, y
    )
    rows = Split.draw(600, prior_fraction=search.prior_fraction_, random_state=0).prior_rows
    assert search.cv_results_["mean_train_score"][search.best_index_] == pytest.approx(search.score(X[rows], y[rows]))


class KeepsSettingsInADictionary(GaussianNB):
    """As CatBoost does."""

    def __init__(self, **settings):
        super().__init__()
        self._settings = settings

    def get_params(self, deep=True):
        return self._settings

    def fit(self, X, y, eval_set=None, early_stopping_rounds=None):
        self.n_validation_rows_ = len(eval_set[0][1]) if eval_set else 0
        return super().fit(X, y)

    def _validate_params(self):
        pass


@pytest.mark.parametrize(
    ("settings", "params", "n_rows"),
    [
        ({"early_stopping_rounds": 5}, {}, 30),
        ({"od_wait": 5}, {}, 30),
        ({}, {"early_stopping_rounds": 5}, 30),
        ({}, {}, 0),
    ],
)
def test_settings_that_are_no_attributes_stop_early_too(settings, params, n_rows):
    search = rc.CertifiedSearch(KeepsSettingsInADictionary(**settings), {}, prior_fraction=0.5, random_state=0)
    assert search.fit(X, y, **params).best_estimator_.n_validation_rows_ == n_rows
