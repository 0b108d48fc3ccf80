"""The clipped log loss, and a user's own loss of probabilities."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

import riskcert as rc
from harness import assert_covers, check_contract
from riskcert.cli import main

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 2))
y = (2 * X[:, 0] + RNG.logistic(size=600) > 1).astype(int)
THREE = np.array(["c", "a", "b"])[y + (X[:, 1] > 0.5)]
LOG_LOSS = {"scoring": "neg_log_loss", "error_scale": 2}
ECHO = SimpleNamespace(predict_proba=lambda X: X)


def missed_chance(y_true, probabilities):
    return 1 - probabilities[np.arange(len(y_true)), y_true]


@pytest.mark.parametrize("targets", [y, THREE])
def test_a_clip_that_no_row_reaches_gives_scikit_learns_figure(targets):
    model = LogisticRegression().fit(X[:200], targets[:200])
    result = rc.certify(model, X[200:], targets[200:], scoring="neg_log_loss", error_scale=30)
    expected = log_loss(targets[200:], model.predict_proba(X[200:]))
    assert 30 * result.certificate.claim.observed == pytest.approx(expected)
    assert "log loss (clipped at 30)" in result.summary()


def test_no_chance_and_nan_count_as_the_clip():
    chances = np.tile([[0.0, 1.0], [np.nan, np.nan], [0.5, 0.5], [0.0, 1.0]], (10, 1))
    result = rc.certify(ECHO, chances, np.tile([0, 0, 1, 1], 10), real_repeats=True, **LOG_LOSS)
    assert result.certificate.claim.observed == pytest.approx((2 + np.log(2) / 2) / 4)
    assert "Unclipped, the observed figure is infinite" in " ".join(result.summary().split())


@pytest.mark.parametrize(
    "scoring", ["neg_log_loss", "neg_mean_absolute_error", "neg_mean_squared_error", "neg_root_mean_squared_error"]
)
def test_the_unclipped_figure_weighs_groups_as_the_certificate_does(scoring):
    groups = np.where(X[:, 0] > 1, -1, np.arange(600))
    model = (LogisticRegression() if scoring == "neg_log_loss" else LinearRegression()).fit(X, y)
    result = rc.certify(model, X, y, groups=groups, scoring=scoring, error_scale=30)
    claim = result.certificate.claim
    summary = " ".join(result.summary(details=True).split())
    assert f"the observed figure is {claim.scale.value(claim.observed):.4g}," in summary


def test_figures_that_are_no_probabilities_are_refused():
    with pytest.raises(rc.InputError, match="add up to 1"):
        rc.certify(ECHO, np.ones((600, 2)), y, **LOG_LOSS)


def test_it_covers_the_luckiest_model_although_rare_rows_are_clipped():
    chances = np.array([0.001, 0.01, 0.03, 0.1])
    risks = (0.03 * np.minimum(-np.log(chances), 5) - 0.97 * np.log1p(-chances)) / 5
    models = [
        SimpleNamespace(
            classes_=[0, 1], predict_proba=lambda X, chance=chance: np.tile([1 - chance, chance], (len(X), 1))
        )
        for chance in chances
    ]

    def trial(rng):
        labels = (rng.random(60) < 0.03).astype(int)
        result = rc.certify(models, X[:60], labels, scoring="neg_log_loss", error_scale=5, confidence_level=0.7)
        return [(result.certificate.bound, risks[result.best])]

    assert_covers(trial, confidence_level=0.7, trials=25)


@pytest.mark.parametrize("options", [LOG_LOSS, {"loss": missed_chance, "response_method": "predict_proba"}])
def test_a_search_certifies_verifies_and_is_checked(options):
    search = rc.CertifiedSearch(LogisticRegression(), {"C": [1e-4, 1]}, random_state=0, **options).fit(X[:400], y[:400])
    rows = search._redraw_split(400).certifying_rows
    missed = missed_chance(y[rows], search.predict_proba(X[rows]))
    losses = missed if "loss" in options else np.minimum(-np.log1p(-missed), 2)
    assert search.observed_score_ == pytest.approx(-losses.mean())
    assert search.best_params_ == {"C": 1}
    check_contract(*search.certificates_)
    assert rc.verify(search, data=(X[:400], y[:400])).recomputed
    assert rc.check(search, (X[400:], 1 - y[400:])).breached


def test_certify_gives_an_own_loss_the_probabilities():
    chances = np.column_stack([np.full(600, 0.75), np.full(600, 0.25)])
    result = rc.certify(ECHO, chances, y, loss=missed_chance, response_method="predict_proba", real_repeats=True)
    assert result.certificate.claim.observed == pytest.approx(0.25 + 0.5 * y.mean())
    assert rc.verify(result, data=(chances, y)).recomputed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "neg_log_loss"}, "unbounded.* Give error_scale"),
        ({"response_method": "predict_proba"}, "Give loss too"),
        ({"loss": missed_chance, "response_method": "proba"}, "'predict_proba'"),
        ({"loss": missed_chance, "response_method": "predict_proba", "max_miss_rate": 0.2}, "does not change"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.certify(LogisticRegression().fit(X, y), X, y, **options)


@pytest.mark.parametrize("options", [LOG_LOSS, {"loss": missed_chance, "response_method": "predict_proba"}])
def test_a_regressor_has_no_probabilities(options):
    with pytest.raises(rc.InputError, match="is for classifiers"):
        rc.CertifiedSearch(LinearRegression(), {}, **options).fit(X, y)


def test_the_command_takes_a_column_of_probabilities_for_a_named_class(tmp_path, capsys):
    chances = 1 / (1 + np.exp(1 - 2 * X[:, 0]))
    table, out = str(tmp_path / "chances.csv"), str(tmp_path / "out.json")
    pl.DataFrame({"label": np.where(y, "bad", "good"), "sharp": chances, "blunt": 0.2 + chances / 2}).write_csv(table)
    words = "--label-column label --positive-class bad --scoring neg_log_loss --error-scale 9"
    assert main(["select", table, *words.split(), "--out", out]) == 0
    outcome = rc.verify(out, data=table)
    assert outcome.recomputed
    assert 9 * outcome.certificates[0].claim.observed == pytest.approx(log_loss(y, chances))
