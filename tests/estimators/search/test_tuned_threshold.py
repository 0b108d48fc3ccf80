"""`tune_threshold`: the threshold comes from held-out folds of the prior rows, and from nothing else."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, ndtr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB

import riskcert as rc
from harness import assert_covers, check_contract
from riskcert.data.split import Split
from riskcert.estimators.rows import LabelledRows
from riskcert.estimators.search.tuning import Tuner
from riskcert.scores import Rows
from riskcert.scores.score import NAMED

SHARE, SHIFT = 0.1, 1.5
TUNER = Tuner("f1", np.array([0, 1]))


def sample(rng, n):
    """Only the first column tells the classes apart."""
    y = (rng.random(n) < SHARE).astype(int)
    return rng.normal(size=(n, 2)) + np.outer(y, [SHIFT, 0]), y


def true_score(scoring, cut):
    """Of flagging the rows whose first column reaches `cut`."""
    recall, false_alarms = ndtr(SHIFT - cut), ndtr(-cut)
    if scoring == "balanced_accuracy":
        return (recall + 1 - false_alarms) / 2
    return 2 * SHARE * recall / (SHARE + SHARE * recall + (1 - SHARE) * false_alarms)


X, y = sample(np.random.default_rng(0), 1200)
GROUPS = np.random.default_rng(1).integers(0, 500, len(y))


class FirstColumn(ClassifierMixin, BaseEstimator):
    def __init__(self, offset=0.0, column=0):
        self.offset = offset
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X[:, self.column] + self.offset

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def search(estimator=None, grid=None, **options):
    if estimator is None:
        estimator, grid = GaussianNB(), {"var_smoothing": [1e-9, 0.1]}
    options = {"scoring": "f1", "tune_threshold": True, "random_state": 0} | options
    return rc.CertifiedSearch(estimator, grid or {}, **options)


@pytest.mark.parametrize(
    ("options", "groups"),
    [
        ({}, None),
        ({"scoring": "balanced_accuracy"}, None),
        ({"cv": 3}, None),
        ({"strategy": "subsample", "n_models": 1}, None),
        ({}, GROUPS),
    ],
)
def test_the_certifying_rows_do_not_touch_the_threshold(options, groups):
    if groups is not None and "groups" not in NAMED["f1"].abilities:
        pytest.skip("F1 cannot be certified with groups")
    first = search(**options).fit(X, y, groups)
    split = first._redraw_split(len(y), groups)
    other_X, other_y = X.copy(), y.copy()
    other_X[split.certifying_rows], other_y[split.certifying_rows] = sample(
        np.random.default_rng(5), len(split.certifying_rows)
    )
    second = search(**options).fit(other_X, other_y, groups)
    assert second.threshold_ == first.threshold_
    assert second.observed_score_ != first.observed_score_
    assert rc.verify(first, data=(X, y), groups=groups).recomputed

    other_y[split.prior_rows[:40]] = 1
    assert search(**options).fit(other_X, other_y, groups).threshold_ != first.threshold_


def test_a_holdout_does_not_touch_it_either():
    holdouts = [sample(np.random.default_rng(seed), 400) for seed in (1, 2)]
    first, second = (search().fit(X, y, holdout=holdout) for holdout in holdouts)
    assert first.threshold_ == second.threshold_
    assert rc.verify(first, data=holdouts[0]).recomputed


@pytest.mark.parametrize("scoring", ["f1", "balanced_accuracy"])
def test_it_costs_no_confidence_and_beats_the_usual_threshold(scoring):
    tuned = search(LogisticRegression(), scoring=scoring, prior_fraction=0.6).fit(X, y)
    plain = search(LogisticRegression(), scoring=scoring, prior_fraction=0.6, tune_threshold=False).fit(X, y)
    rows = Split.draw(len(y), prior_fraction=0.6, random_state=0).certifying_rows
    as_given = rc.certify(tuned.best_estimator_, X[rows], y[rows], scoring=scoring)
    assert tuned.certificate_.bound == pytest.approx(as_given.certificate.bound)
    assert tuned.observed_score_ == pytest.approx(get_scorer(scoring)(tuned, X[rows], y[rows]))
    assert tuned.best_score_ > plain.best_score_ + 0.03
    assert (tuned.predict(X) == (tuned.decision_function(X) >= tuned.threshold_)).all()
    assert plain.threshold_ is None
    assert "undefined" not in tuned.summary()


def test_it_is_not_tuned_on_the_rows_that_a_model_has_learnt_by_heart():
    # On its own training rows the forest scores 0 or 1, which would put the threshold near one half.
    forest = search(ExtraTreesClassifier(10), scoring="balanced_accuracy").fit(X, y)
    assert forest.threshold_ < 0.3


def test_candidates_are_ranked_at_their_own_thresholds():
    grid = [{"offset": [-20.0]}, {"column": [1]}]
    assert search(FirstColumn(), grid).fit(X, y).best_params_ == {"offset": -20.0}
    assert search(FirstColumn(), grid, tune_threshold=False).fit(X, y).best_params_ == {"column": 1}


@pytest.mark.parametrize("options", [{}, {"strategy": "subsample", "n_models": 3}])
def test_it_is_cached_saved_verified_and_checked(options, tmp_path, monkeypatch):
    labels = np.where(y == 1, "bad", "good")
    more = {"scoring": ["f1", "roc_auc"], "positive_class": "bad", "return_train_score": True}
    tuned = search(cache=tmp_path / "fits", **options, **more).fit(X, labels)
    check_contract(*tuned.certificates_)
    assert "predict_proba for 'bad' is at least" in " ".join(tuned.summary().split())
    assert 0.2 < tuned.cv_results_["mean_train_score"].min() < 0.8

    with monkeypatch.context() as patched:
        patched.setattr(GaussianNB, "fit", None)
        resumed = search(cache=tmp_path / "fits", **options, **more).fit(X, labels)
    assert resumed.certificates_ == tuned.certificates_

    rc.save(tuned.set_params(cache=None), tmp_path / "model")
    for model in (rc.load(tmp_path / "model"), pickle.loads(pickle.dumps(tuned))):
        assert (model.predict(X) == tuned.predict(X)).all()
        assert rc.verify(model, data=(X, labels)).recomputed
    later, truth = sample(np.random.default_rng(3), 1000)
    assert not rc.check(tuned, (later, np.where(truth == 1, "bad", "good"))).breached
    assert rc.check(tuned, (later, np.where(truth == 1, "good", "bad"))).breached

    tuned.best_estimator_.threshold += 1e-12
    assert "another threshold" in str(rc.verify(tuned, data=(X, labels)))


@pytest.mark.parametrize("scoring", ["f1", "balanced_accuracy"])
def test_the_certificate_covers_the_score_at_the_tuned_threshold(scoring):
    def trial(rng):
        tuned = search(FirstColumn(), scoring=scoring, confidence_level=0.7, real_repeats=True, random_state=rng)
        tuned.fit(*sample(rng, 250))
        return [(tuned.certificate_.bound, 1 - true_score(scoring, tuned.threshold_))]

    assert_covers(trial, confidence_level=0.7, trials=25)


@pytest.mark.parametrize("scoring", ["f1", "balanced_accuracy"])
def test_many_rows_give_nearly_the_best_threshold(scoring):
    features, truth = sample(np.random.default_rng(0), 50_000)
    best = true_score(scoring, np.linspace(-1, 4, 501)).max()
    tuner = Tuner(scoring, np.array([0, 1]))
    cut = tuner.threshold(Rows(truth, features[:, 0]))
    assert true_score(scoring, cut) > best - 0.002
    assert tuner.threshold(Rows(truth, expit(features[:, 0]))) == pytest.approx(expit(cut), abs=1e-4)


def test_a_threshold_lies_clear_of_tied_scores_and_may_flag_everything():
    assert 0.21 < TUNER.threshold(Rows(np.array([0, 0, 1, 1]), np.array([0.2, 0.2, 0.4, 0.4]))) < 0.39
    assert TUNER.threshold(Rows(np.array([0, 1, 1]), np.zeros(3))) < 0
    assert TUNER.threshold(Rows(np.zeros(3, int), np.arange(3.0))) is None


def test_groups_weigh_the_same_and_stay_in_one_fold():
    # One large group of negatives scores as the lesser positives do.
    truth, scores = np.repeat([0, 0, 1, 1], [50, 200, 20, 20]), np.repeat([0.0, 1, 1, 2], [50, 200, 20, 20])
    groups = np.r_[np.arange(50), np.full(200, 50), np.arange(51, 91)]
    assert TUNER.threshold(Rows(truth, scores, groups)) < 1 < TUNER.threshold(Rows(truth, scores))

    rows = Split.draw(len(y), prior_fraction=0.5, groups=GROUPS, random_state=0).prior_rows
    folds = TUNER.folds(LabelledRows(X, y, GROUPS), rows)
    assert sorted(np.concatenate([test for _, test in folds])) == sorted(rows)
    for train, test in folds:
        assert sorted([*train, *test]) == sorted(rows)
        assert not set(GROUPS[train]) & set(GROUPS[test])
        assert y[test].any()


def test_with_one_positive_to_train_on_the_usual_threshold_stays():
    with pytest.warns(UserWarning, match="could not be tuned"):
        tuned = search(LogisticRegression()).fit(X[:50], np.arange(50) == 7, holdout=(X[50:], y[50:] == 1))
    assert tuned.threshold_ == 0


@pytest.mark.parametrize(
    ("options", "targets", "message"),
    [
        ({"scoring": None}, y, "needs scoring='f1' or scoring='balanced_accuracy'"),
        ({"scoring": ["roc_auc", "f1"]}, y, "as the first score"),
        ({"estimator": Ridge(), "scoring": None, "error_scale": 1}, y, "needs scoring='f1'"),
        ({"max_miss_rate": 0.2}, y, "each set the threshold"),
        ({"scoring": "balanced_accuracy"}, np.arange(len(y)) % 3, "has 3. Leave out tune_threshold"),
        ({"tune_threshold": "yes"}, y, "tune_threshold"),
    ],
)
def test_what_cannot_be_tuned_is_refused(options, targets, message):
    with pytest.raises(rc.InputError, match=message):
        search(**options).fit(X, targets)


def test_a_scorer_that_fails_is_reported_and_leaves_the_threshold_tuned():
    def search(**options):
        grid = {"offset": [0.0, 0.5]}
        return rc.CertifiedSearch(
            FirstColumn(), grid, scoring="f1", tune_threshold=True, prior_fraction=0.6, random_state=0, **options
        ).fit(X, y)

    with pytest.warns(FitFailedWarning, match="rank_by could not rank .* gave NaN"):
        unranked = search(rank_by=lambda model, X, y: np.nan)
    assert unranked.threshold_ == search(n_models=2).threshold_


def test_rates_of_rows_are_marked_beside_a_score_in_groups():
    search = rc.CertifiedSearch(FirstColumn(), {}, scoring="f1", tune_threshold=True, random_state=0)
    assert "each row counted once" in " ".join(search.fit(X, y, GROUPS).summary().split())
    assert "each row counted once" not in " ".join(search.fit(X, y).summary().split())
