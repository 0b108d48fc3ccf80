"""Models that depend on the batch, parts that stay fitted, and hold-outs that copy training rows."""

import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler, scale
from sklearn.tree import DecisionTreeClassifier

import riskcert as rc
from riskcert.autofit import FitOptions, fit_table
from riskcert.estimators.leaks import FROZEN_ELSEWHERE, ROW_BY_ROW

X, y = make_classification(400, 5, weights=[0.8], random_state=0)
REFUSAL = "depend on its own row alone"


@pytest.mark.parametrize(
    ("final", "options"),
    [
        (LogisticRegression(), {}),
        (LogisticRegression(), {"scoring": "neg_brier_score"}),
        (LogisticRegression(), {"max_miss_rate": 0.4}),
        (LogisticRegression(), {"strategy": "subsample", "n_models": 3}),
        (Ridge(), {"error_scale": 1}),
    ],
)
def test_scaling_each_batch_by_itself_is_refused(final, options):
    model = make_pipeline(FunctionTransformer(scale), final)
    with pytest.raises(rc.InputError, match=REFUSAL):
        rc.CertifiedSearch(model, {}, random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("seed", [0, np.random.RandomState(0)])
@pytest.mark.parametrize("labels", [y, np.where(y, "bad", "good")])
def test_random_predictions_are_refused(labels, seed):
    """With a seed, such a model gives one class to every row that comes alone, whatever its error in a batch."""
    with pytest.raises(rc.InputError, match=REFUSAL):
        rc.certify(DummyClassifier(strategy="stratified", random_state=seed).fit(X, labels), X, labels)


def test_a_model_that_is_refused_keeps_its_prior_mass():
    top_fifth = SimpleNamespace(predict=lambda X: (X[:, 0] > np.quantile(X[:, 0], 0.8)).astype(int))
    with pytest.warns(UserWarning, match=REFUSAL):
        result = rc.certify([top_fifth, DummyClassifier().fit(X, y)], X, y)
    assert result.best == 1
    assert result.certificate.steps[0].inputs["log_prior"] == pytest.approx(-np.log(2))


def test_rounding_and_writing_to_the_rows_are_not_mistaken_for_it():
    rounded = SimpleNamespace(predict=lambda X: X[:, 0] + 1e-6 * len(X))
    assert rc.certify(rounded, X, X[:, 0], error_scale=1).certificate.claim.observed == pytest.approx(4e-4)

    def searched(copy):
        model = make_pipeline(StandardScaler(copy=copy), LogisticRegression())
        return rc.CertifiedSearch(model, {}, random_state=0).fit(5 * X + 20, y).best_score_

    assert searched(copy=False) == searched(copy=True)


def group_mean(X):
    return pd.Series(X[:, 1]).groupby(X[:, 0]).transform("mean").to_numpy()[:, None]


@pytest.mark.parametrize("n_groups", [4, 40])
@pytest.mark.parametrize("seed", range(3))
def test_a_group_mean_taken_over_the_batch_is_refused(n_groups, seed):
    """In a batch it is nearly always right, and on a row that comes alone it errs 16% of the time."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, n_groups, 2000)
    labels = groups % 2
    rows = np.c_[groups, rng.normal(2 * labels - 1)]
    model = make_pipeline(FunctionTransformer(group_mean), LogisticRegression())
    with pytest.raises(rc.InputError, match=REFUSAL):
        rc.CertifiedSearch(model, {}, random_state=seed).fit(rows, labels)
    with pytest.raises(rc.InputError, match=REFUSAL):
        rc.certify(model.fit(rows[:1000], labels[:1000]), rows[1000:], labels[1000:])


def test_a_lambda_is_found_at_any_depth():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 4, 2000)
    rows = np.c_[groups, rng.normal(2 * (groups % 2) - 1)]
    step = make_column_transformer((make_union(FunctionTransformer(lambda X: 2 * group_mean(X))), [0, 1]))
    model = CalibratedClassifierCV(VotingClassifier([("a", make_pipeline(step, LogisticRegression()))], voting="soft"))
    with pytest.raises(rc.InputError, match="when it got it alone"):
        rc.certify(model.fit(rows[:1000], groups[:1000] % 2), rows[1000:], groups[1000:] % 2)


def test_what_the_probe_cannot_show_is_assumed():
    squeezing = SimpleNamespace(predict=lambda X: np.squeeze(X[:, :1] > 0).astype(int))
    assert ROW_BY_ROW in rc.certify(squeezing, X, y).certificate.claim.assumptions
    assert ROW_BY_ROW in rc.CertifiedSearch(LogisticRegression(), {}).fit(X, y).certificate_.claim.assumptions


TREE = DecisionTreeClassifier().fit(X, y)
TREES, SHARES = [TREE], TREE.predict_proba


def leaf_shares(X, tree):
    return tree.predict_proba(X)


def all_shares(X):
    return np.hstack([tree.predict_proba(X) for tree in TREES])


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (CalibratedClassifierCV(FrozenEstimator(TREE)), {}),
        (CalibratedClassifierCV(), {"estimator": [LogisticRegression(), FrozenEstimator(TREE)]}),
        (VotingClassifier([("tree", FrozenEstimator(TREE))]), {}),
        (make_pipeline(FunctionTransformer(TREE.predict_proba), LogisticRegression()), {}),
        (make_pipeline(FunctionTransformer(lambda X: TREE.predict_proba(X)), LogisticRegression()), {}),
        (make_pipeline(FunctionTransformer(partial(leaf_shares, tree=TREE)), LogisticRegression()), {}),
        (make_pipeline(FunctionTransformer(lambda X: 2 * all_shares(X)), LogisticRegression()), {}),
        (make_pipeline(FunctionTransformer(lambda X: 2 * SHARES(X)), LogisticRegression()), {}),
    ],
)
def test_a_part_that_stays_fitted_gets_a_warning_and_an_assumption(model, grid):
    with pytest.warns(UserWarning, match="already fitted"):
        search = rc.CertifiedSearch(model, grid, random_state=0).fit(X, y)
    assert FROZEN_ELSEWHERE in search.certificate_.claim.assumptions


def test_a_fitted_estimator_that_is_cloned_is_no_leak():
    assert FROZEN_ELSEWHERE not in rc.CertifiedSearch(TREE, {}).fit(X, y).certificate_.claim.assumptions


def frame(X):
    return pd.DataFrame(X, columns=list("abcde")).assign(text=[f"row {value:.2f}" for value in X[:, 0]])


@pytest.mark.parametrize("rows", [np.arange(400)[::-1], np.arange(50), np.arange(380, 600)])
@pytest.mark.parametrize(
    ("trained", "held"),
    [
        (np.array, np.float32),
        (np.array, np.ndarray.tolist),
        (sparse.csc_array, np.array),
        (frame, lambda X: frame(X).iloc[:, ::-1]),
        (frame, lambda X: pl.from_pandas(frame(X))),
        (lambda X: [str(row) for row in X],) * 2,
        (lambda X: [{"a": row[0]} for row in X],) * 2,
    ],
)
def test_a_holdout_that_copies_training_rows_is_refused(rows, trained, held):
    more, labels = np.r_[X, X[:200] + 1], np.r_[y, y[:200]]
    with pytest.raises(rc.InputError, match=f"{(rows < 400).sum()} of the {len(rows)} rows of the holdout are also in"):
        rc.CertifiedSearch(KNeighborsClassifier(1), {}).fit(trained(X), y, holdout=(held(more[rows]), labels[rows]))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, frame])
def test_training_rows_with_their_targets_rounded_are_refused(container):
    """Their nearest neighbour would be certified to err by 0.01 on targets that are pure noise."""
    noise = np.random.default_rng(0).normal(size=400)
    search = rc.CertifiedSearch(KNeighborsRegressor(1), {}, error_scale=1)
    with pytest.raises(rc.InputError, match="100 of the 100 rows of the holdout are also in X, but for their targets"):
        search.fit(container(X), noise, holdout=(container(X[:100]), noise[:100].round(3)))


def test_the_command_refuses_them_too():
    table = frame(X).assign(y=np.random.default_rng(0).normal(size=400))
    with pytest.raises(rc.InputError, match="but for their targets"):
        fit_table(table, FitOptions(target="y", error_scale=1, holdout=table[:100].round({"y": 3})))


NOISE = np.random.default_rng(1).normal(size=(400, 6))


@pytest.mark.parametrize(
    "blurred",
    [lambda X: X.round(1), lambda X: np.char.mod("%.3g", X).astype(float), lambda X: X + NOISE[::-1, :5][:100] / 100],
)
def test_training_rows_with_their_features_rounded_are_refused(blurred):
    """Their nearest neighbour would be certified to be nearly always right about pure noise."""
    rows, labels = NOISE[:, :5], NOISE[:, 5] > 0
    with pytest.raises(rc.InputError, match="nearly the same as a row of X"):
        rc.CertifiedSearch(KNeighborsClassifier(1), {}).fit(rows, labels, holdout=(blurred(rows[:100]), labels[:100]))
    table, held = (
        pd.DataFrame(each).add_prefix("x").assign(y=labels[: len(each)]) for each in (rows, blurred(rows[:100]))
    )
    with pytest.raises(rc.InputError, match="nearly the same as a row of"):
        fit_table(table, FitOptions(target="y", holdout=held))


def test_some_rounded_copies_are_refused_too():
    held = np.r_[NOISE[:30, :5].round(2), NOISE[300:, :5]]
    with pytest.raises(rc.InputError, match="Of 130 rows of the holdout that were looked up, 3. are nearly"):
        rc.CertifiedSearch(LogisticRegression(), {}).fit(NOISE[:300, :5], y[:300], holdout=(held, y[:130]))


@pytest.mark.parametrize("width", [1, 2, 30])
@pytest.mark.parametrize("kind", ["standard_normal", "standard_cauchy", "poisson"])
def test_fresh_rows_are_not_taken_for_near_copies(kind, width):
    rows = getattr(np.random.default_rng(0), kind)(size=(400, width))
    with warnings.catch_warnings(action="error"):
        rc.CertifiedSearch(DummyClassifier(), {}).fit(rows[:200], y[:200], holdout=(rows[200:], y[200:]))


def test_rare_categories_that_the_encoding_merges_are_not_taken_for_copies(monkeypatch):
    monkeypatch.setattr("riskcert.autofit.training.candidates", lambda *_: {"constant": DummyClassifier()})
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"name": [f"n{each}" for each in rng.integers(0, 20_000, 4000)], "y": rng.integers(0, 2, 4000)}
    )
    assert fit_table(table[:2000], FitOptions(target="y", holdout=table[2000:])).certificate_.n_examples == 2000


def test_a_few_copies_get_a_warning_and_rows_that_repeat_by_nature_none():
    search, coarse = rc.CertifiedSearch(LogisticRegression(), {}), X > 0
    with pytest.warns(UserWarning, match="2 of the 102 rows"):
        search.fit(X[:300], y[:300], holdout=(X[298:], y[298:]))
    with warnings.catch_warnings(action="error"):
        search.fit(coarse[:300], y[:300], holdout=(coarse[300:], y[300:]))
