"""What a model's report shows a reviewer: how it was made, and what was observed on its test rows."""

import html
import pickle
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

import riskcert as rc
from riskcert.autofit import FitOptions, fit_table, training
from riskcert.report.diagnostics import Calibration, Confusion, Residuals, Tradeoff


def rows(size, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 2))
    return X, 1 * (X[:, 0] + 0.7 * rng.normal(size=size) > 1.2)


def page_text(result, tmp_path):
    result.report(tmp_path / "report.html")
    body = (tmp_path / "report.html").read_text().partition("<body")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def facts(result):
    return dict(result._content(detailed=True).facts)


@pytest.fixture(scope="module")
def model():
    return LogisticRegression().fit(*rows(500, seed=1))


@pytest.mark.parametrize("digits", [0, 1, 8])
def test_the_curves_agree_with_scikit_learn_with_ties_too(digits):
    X, y = rows(3000)
    scores = X[:, 0].round(digits)
    found = Tradeoff.of(1, y == 1, scores, scores >= 1)
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, scores))
    assert found.average_precision == pytest.approx(metrics.average_precision_score(y, scores))
    false_rates, recalls, _ = metrics.roc_curve(y, scores, drop_intermediate=False)
    points = set(zip(false_rates, recalls, strict=True))
    assert set(zip(found.false_alarms / np.sum(y == 0), found.hits / y.sum(), strict=True)) <= points
    assert found.operating_point == (y[scores >= 1].sum(), (1 - y)[scores >= 1].sum())


def test_rare_classes_and_answers_that_are_no_class_are_pooled():
    truth = np.repeat(np.arange(20), np.arange(1, 21))
    many = Confusion.of(truth, truth, np.arange(20))
    assert many.labels == (*map(str, range(8, 20)), "(others)")
    assert many.counts.diagonal().tolist() == [*range(9, 21), 36]
    abstaining = Confusion.of(np.array(["a", "a", "b"]), np.array(["b", None, "b"]), np.array(["a", "b"]))
    assert abstaining.counts.tolist() == [[0, 1, 1], [0, 1, 0], [0, 0, 0]]


def test_bins_cover_all_rows_and_are_never_small():
    rng = np.random.default_rng(0)
    stated = rng.random(20_000) ** 4
    calibration = Calibration.of(1, stated, rng.random(20_000) < stated / 2)
    assert calibration.came_true == pytest.approx(calibration.stated / 2, abs=0.07)
    assert calibration.counts.sum() == 20_000
    predictions = np.append(np.arange(70.0), np.nan)
    residuals = Residuals.of(np.arange(71.0) - 3, predictions)
    assert (residuals.quantiles == 3).all()
    assert residuals.counts.min() >= 20
    assert residuals.counts.sum() == 70
    assert Residuals.of(np.zeros(19), np.zeros(19)) is None


def test_the_heading_counts_rows_and_not_the_units_of_a_score(model, tmp_path):
    X, y = rows(1200)
    heading = f"1,200 test rows, {y.sum()} positive"
    table = rc.read({"y": y, "a": model.predict(X), "b": 1 * (X[:, 0] > 1)}, label_column="y", higher_is_better=True)
    for result in (rc.certify(model, X, y, scoring="f1"), rc.select(table, scoring="f1")):
        for text in (result.summary(), page_text(result, tmp_path)):
            assert heading in text
            assert f"{result.certificate.n_examples} examples" not in text
    grouped = rc.certify(model, X, y, scoring="recall", groups=pl.Series("customer", np.arange(1200) // 4))
    assert f"1,200 test rows in 300 groups, {y.sum()} positive" in grouped.summary()
    assert facts(grouped)["Groups"] == "customer"


@pytest.mark.parametrize("options", [{}, {"max_miss_rate": 0.2}, {"max_miss_rate": 0.2, "positive_class": 0}])
def test_the_figures_are_those_of_the_deployed_model(model, options):
    X, y = rows(800)
    result = rc.certify(model, X, y, **options)
    found = result._diagnostics
    counts = metrics.confusion_matrix(y, result.predict(X))
    assert found.confusion.counts.tolist() == counts.tolist()
    positive = options.get("positive_class", 1)
    assert found.tradeoff.operating_point == (counts[positive, positive], counts[1 - positive, positive])
    assert found.tradeoff.auc == pytest.approx(metrics.roc_auc_score(y, model.decision_function(X)))


def test_what_is_kept_does_not_grow_with_the_rows(model):
    assert len(pickle.dumps(rc.certify(model, *rows(20_000), scoring="f1")._diagnostics)) < 10_000


def test_a_model_that_cannot_give_a_part_is_certified_all_the_same(model, tmp_path):
    class Broken:
        classes_ = model.classes_
        predict = staticmethod(model.predict)

        def predict_proba(self, X):
            raise RuntimeError("not today")

    X, y = rows(300)
    assert "it has no curves" in page_text(rc.certify(Broken(), X, y), tmp_path)
    without_probabilities = rc.certify(LinearSVC().fit(*rows(200, seed=1)), X, y)._diagnostics
    assert without_probabilities.tradeoff is not None
    assert without_probabilities.calibration is None


def test_a_search_shows_how_every_candidate_did_and_how_it_was_run(tmp_path):
    X, _ = rows(800)
    alphas = [*np.geomspace(0.1, 1e4, 7).tolist(), -1]
    with pytest.warns(Warning, match="fail"):
        search = rc.CertifiedSearch(Ridge(), {"alpha": alphas}, error_scale=3, random_state=7).fit(X, np.sin(X[:, 0]))
    table = search.to_frame()
    dropped = table["observed"].is_null().to_numpy() & (np.array(alphas) > 0)
    assert dropped.any()
    assert table["race_observed"].to_numpy()[dropped] == pytest.approx(-search.cv_results_["mean_test_score"][dropped])
    rc.save(search, tmp_path / "model")
    text = page_text(rc.load(tmp_path / "model"), tmp_path)
    for part in ("did in the race on training rows", "failed", "Errors against the prediction", "not guaranteed"):
        assert part in text
    assert "–" not in text
    found = facts(search)
    assert found["Seed"] == "7"
    assert "fit_intercept=True" in found["Settings"]
    assert f"riskcert {rc.__version__}, scikit-learn" in found["Versions"]
    assert int(found["Trained on"].split()[0]) + int(found["Certified on"].split()[0]) == 800
    assert found["Date"][:10] in text
    assert found["Date"][:10] not in search.to_json()


def test_the_race_is_shown_by_the_score_that_ranked_it():
    search = rc.CertifiedSearch(LogisticRegression(), {"C": [0.01, 1]}, scoring="recall", max_miss_rate=0.3)
    search.set_params(random_state=0).fit(*rows(1000))
    assert search._content(detailed=True).heats.scale.name == "false-positive rate"


def test_fit_names_its_columns_of_time_and_groups_and_the_cut_off(monkeypatch):
    monkeypatch.setattr(training, "candidates", lambda *_: {"linear": LogisticRegression()})
    X, y = rows(400)
    days = [str(date(2024, 1, 1) + timedelta(row // 4)) for row in range(400)]
    table = pl.DataFrame({"x": X[:, 0], "y": y, "day": days, "shop": np.arange(400) // 2}).reverse()
    found = facts(fit_table(table, FitOptions(target="y", time="day", groups="shop", random_state=3)))
    assert found["Time"] == (
        "day, cut off after 2024-03-05. The training rows start at 2024-01-01, and the test rows run from 2024-03-06 "
        "to 2024-04-09."
    )
    assert (found["Groups"], found["Seed"], found["Trained on"]) == ("shop", "3", "260 rows")
    assert found["Certified on"] == f"140 rows in 70 groups, {y[260:].sum()} in class '1' (the latest)"


@pytest.mark.parametrize(("kind", "has_curves"), [("tree", False), ("forest", True)])
def test_a_tree_has_no_curves_since_its_shares_have_seen_the_test_rows(kind, has_curves):
    X, y = rows(200)
    fitted = fit_table(
        pl.DataFrame({"x": X[:, 0], "y": y}), FitOptions(target="y", model=kind, random_state=0, n_jobs=1)
    )
    found = fitted._diagnostics
    assert found.confusion.counts.sum() == fitted.certificate_.n_examples
    assert 1 - found.confusion.counts.trace() / found.tested.n_rows == pytest.approx(fitted.certificate_.claim.observed)
    assert (found.tradeoff is not None) == has_curves
