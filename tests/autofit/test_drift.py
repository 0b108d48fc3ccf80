import json
import math
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.svm import SVC

import riskcert as rc
from riskcert.autofit import FitOptions, fit_table
from riskcert.autofit.dates import date_columns, split_by_time
from riskcert.autofit.monitoring import _checked
from riskcert.autofit.table import InputTable
from riskcert.data.split import Split
from riskcert.estimators.entering import FreshTally
from riskcert.report.diagnostics import CertifyingRows
from riskcert.scores import Tally

FIT = ("fit", "weeks.csv", "--target", "y", "--out", "model", "--random-state", 0)


def weeks(size, noise, seed=0, start=0):
    """Ten rows a day. The sign of x is the best answer, and errs with the chance `noise`."""
    rng = np.random.default_rng(seed)
    x, days = rng.normal(size=size), [date(2024, 1, 1) + timedelta(start + row // 10) for row in range(size)]
    y = (x > 0) ^ (rng.random(size) < noise)
    return pl.DataFrame({"day": days, "x": x, "shop": rng.choice(["a", "b"], size), "y": y.astype(int)})


def fresh(n, mean, matched=False):
    return FreshTally(Tally(n, mean, matched), CertifyingRows(n))


@pytest.fixture(scope="module")
def model():
    return fit_table(weeks(3000, 0.225), FitOptions(target="y", model="tree", ignore=["day"], random_state=0))


def test_a_drift_from_26_to_54_percent_is_caught_within_200_rows(model):
    assert model.certificate_.bound == pytest.approx(0.26, abs=0.015)
    assert all(rc.check(model, weeks(200, 0.54, seed)).breached for seed in range(1, 41))
    assert not any(rc.check(model, weeks(200, 0.225, seed)).breached for seed in range(1, 41))


def test_looking_after_every_row_raises_false_alarms_no_more_often_than_stated(model):
    """The exact chance, for a true error rate at the bound. One-off tests at every row would far exceed it."""
    certificate, delta = model.certificate_, 0.05

    def chance_of_an_alarm(alarms):
        quiet, errors = np.ones(1), 0
        for n in range(1, 401):
            while errors <= n and not alarms(errors, n):
                errors += 1
            quiet = np.convolve(quiet, [1 - certificate.bound, certificate.bound])[:errors]
        return 1 - quiet.sum()

    def ours(errors, n):
        return _checked(certificate, certificate.steps[-1:], fresh(n, errors / n), delta).breached

    assert delta / 20 < chance_of_an_alarm(ours) <= delta
    assert chance_of_an_alarm(lambda errors, n: binom.sf(errors - 1, n, certificate.bound) < delta) > 4 * delta


@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy"])
def test_a_sorted_file_is_no_breach_and_shows_the_usual_figure(scoring):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 1))
    y = X[:, 0] + rng.normal(size=9000) > 1.5
    result = rc.certify(LogisticRegression().fit(X[:500], y[:500]), X[500:3000], y[500:3000], scoring=scoring)
    rows = 3000 + np.argsort(-X[3000:, 0])
    (claim,) = rc.check(result, (X[rows], y[rows])).claims
    assert (claim.breached, claim.n_examples) == (False, y[rows].sum())
    assert 1 - claim.observed == pytest.approx(get_scorer(scoring)(result.best_estimator, X[rows], y[rows]))


def test_looks_at_an_average_over_matchings_raise_false_alarms_no_more_often_than_stated(model):
    """The exact chance in the worst case, where each row of the rarest class decides its matches alone."""
    certificate, quiet, errors = model.certificate_, np.ones(1), 0
    for n in range(1, 401):
        while (
            errors <= n and not _checked(certificate, certificate.steps[-1:], fresh(n, errors / n, True), 0.2).breached
        ):
            errors += 1
        quiet = np.convolve(quiet, [1 - certificate.bound, certificate.bound])[:errors]
    assert 0.001 < 1 - quiet.sum() < 0.2 * 30 / 128  # it has passed 30 of the sizes


def test_the_command_says_what_it_found_and_what_that_does_not_prove(run, model):
    rc.save(model, "model")
    weeks(200, 0.2, 1).write_csv("new.csv")
    result = run("check", "model", "new.csv")
    assert result.status == 0
    for part in ("That is no proof", "No breach: error rate is at most", "a chance of at most 10%"):
        assert part in result.out

    (drifted := weeks(200, 0.54, 1)).write_csv("new.csv")
    assert "BREACHED: error rate" in run("check", "model", "new.csv").out
    result = run("check", "model", "new.csv", "--json")
    (claim,) = json.loads(result.out)["claims"]
    error = (model.predict(drifted) != drifted["y"].to_numpy()).mean()
    assert (result.status, claim["breached"], claim["n_examples"], claim["observed"]) == (3, True, 200, error)
    low = claim["at_best"]
    divergence = error * math.log(error / low) + (1 - error) * math.log((1 - error) / (1 - low))
    constant = math.sqrt(math.pi) * math.exp(math.lgamma(201) - math.lgamma(200.5))
    assert divergence == pytest.approx(math.log(constant / 0.05) / 200)

    for table, message in ((drifted.drop("y"), "no column 'y'"), (weeks(3000, 0.225), "Give rows that came later")):
        table.write_csv("new.csv")
        result = run("check", "model", "new.csv")
        assert (result.status, message in result.err) == (2, True)


def test_each_slice_is_checked_on_its_own_rows_and_shares_the_chance_of_an_alarm(run, few_candidates):
    weeks(2000, 0.05).write_csv("weeks.csv")
    assert run(*FIT, "--by", "shop", "--ignore", "shop", "--ignore", "day").status == 0
    assert rc.load("model").feature_names_in_.tolist() == ["x"]
    assert run("verify", "model", "--data", "weeks.csv").status == 0

    later = pl.concat([weeks(2000, 0.02, 1).filter(shop="a"), weeks(100, 0.6, 2).filter(shop="b")])
    outcome = rc.check("model", later)
    assert [("'b'" in each.certificate.claim.population) for each in outcome.claims if each.breached][:1] == [True]
    assert not any(each.breached for each in outcome.claims if "'b'" not in each.certificate.claim.population)
    whole = outcome.claims[0]
    alone = _checked(whole.certificate, whole.certificate.steps, fresh(len(later), whole.observed), 0.05)
    assert whole.at_best < alone.at_best

    only_b = rc.check("model", later.filter(shop="b"))
    assert {each.n_examples for each in only_b.claims if "'a'" in each.certificate.claim.population} == {0}
    assert "Not checked" in str(only_b)


@pytest.mark.parametrize(
    "options",
    [
        *(f"--scoring {name}" for name in ("precision", "recall", "f1", "balanced_accuracy", "roc_auc")),
        "--min-precision 0.8",
        "--max-false-positive-rate 0.2",
        "--max-miss-rate 0.2 --by shop --limit-each-slice",
        "--scoring neg_root_mean_squared_error --error-scale 1",
    ],
)
def test_every_score_is_fitted_verified_and_checked(run, few_candidates, options):
    weeks(1500, 0.05).drop("day").write_csv("weeks.csv")
    result = run(*FIT, *options.split(), "--json")
    assert (result.status, result.err) == (0, "")
    assert run("verify", "model", "--data", "weeks.csv").status == 0
    same, drifted = rc.check("model", weeks(3000, 0.05, 1)), rc.check("model", weeks(600, 0.6, 1))
    assert not same.breached
    assert all(claim.breached for claim in drifted.claims[:1])
    headline = same.claims[0]
    assert headline.at_best < headline.observed == pytest.approx(headline.certificate.claim.observed, abs=0.06)


@pytest.mark.parametrize(
    "estimator",
    [
        rc.CertifiedSearch(LogisticRegression(), {}),
        rc.CertifiedForestClassifier(7),
        rc.GibbsLinearClassifier(n_particles=16),
        rc.GibbsPolynomialRegressor(1, n_particles=16, max_steps=3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_estimators_from_python_are_checked_by_their_groups(run, estimator):
    table = weeks(800, 0.02)
    rc.save(estimator.set_params(random_state=0).fit(table.select("x"), table["y"], np.arange(800) // 2), "model")
    for noise, status in ((0.02, 0), (0.98, 3)):
        weeks(1000, noise, 1).write_csv("new.csv")
        result = run("check", "model", "new.csv", "--target", "y", "--groups", "day", "--json")
        assert (result.status, json.loads(result.out)["claims"][0]["n_examples"]) == (status, 100)
    with pytest.raises(rc.InputError, match="certified with groups"):
        rc.check(estimator, (table.select("x"), table["y"]))


def test_slices_that_were_given_as_labels_are_found_in_a_file(run):
    def rows(*arguments):
        return weeks(*arguments).select("x", "y", branch=(pl.col("shop") == "a").cast(int))

    table = rows(1000, 0.05)
    search = rc.CertifiedSearch(LogisticRegression(), {}, random_state=0)
    rc.save(search.fit(table.select("x"), table["y"], by={"branch": table["branch"]}), "model")
    table.write_csv("data.csv")
    assert run("verify", "model", "--data", "data.csv").status == 0
    (later := rows(300, 0.05, 1)).write_csv("new.csv")
    counts = {each.certificate.claim.population: each.n_examples for each in rc.check("model", "new.csv").claims}
    assert counts["new examples where column 'branch' is 1"] == later["branch"].sum()


def test_labels_that_are_only_named_like_a_column_are_not_read_from_it(run):
    table = weeks(600, 0.05).select("x", "y")
    search = rc.CertifiedSearch(LogisticRegression(), {}, random_state=0)
    search.fit(table.select("x"), table["y"], by=table["x"] > 0)
    assert [claim.n_examples for claim in rc.check(search, weeks(300, 0.05, 1).select("x", "y")).claims] == [300, 0, 0]


def test_verify_compares_the_labels_of_slices_if_it_is_given_them():
    table = weeks(600, 0.2)
    X, y, shops = table.select("x"), table["y"], table["shop"]
    search = rc.CertifiedSearch(LogisticRegression(), {}, random_state=0).fit(X, y, by=shops)
    for result in (search, rc.certify(search.best_estimator_, X, y, by=shops)):
        assert rc.verify(result, data=(X, y), by=shops).recomputed
        assert not rc.verify(result, data=(X, y), by=shops.reverse())
    with pytest.raises(rc.InputError, match="without slices"):
        rc.verify(rc.GibbsTreeClassifier().fit(X, y), data=(X, y), by=shops)


def test_a_class_that_only_certifying_rows_have_is_read_from_a_file(run):
    table = weeks(100, 0.05).select("x", "y")
    table = table.with_columns(
        table["y"].scatter(Split.draw(100, prior_fraction=0.5, random_state=0).certifying_rows[0], 7)
    )
    search = rc.CertifiedSearch(LogisticRegression(), {}, prior_fraction=0.5, random_state=0)
    table.write_csv("data.csv")
    assert rc.verify(search.fit(table.select("x"), table["y"]), data="data.csv").recomputed


@pytest.mark.parametrize("estimator", [rc.CertifiedSearch(LogisticRegression(), {}), rc.GibbsTreeClassifier()])
def test_labels_that_are_spelled_otherwise_are_no_breach(estimator):
    table = weeks(300, 0.05)
    X, y = table.select("x"), table["y"]
    with pytest.raises(rc.InputError, match="'0' is not among the classes"):
        rc.check(estimator.fit(X, y), (X, y.cast(str)))


def test_a_check_takes_a_files_format_and_is_false_if_it_is_breached(run, model):
    for noise, passes in ((0.2, True), (0.7, False)):
        Path("new.csv").write_text("made on,a,later,day\n" + weeks(200, noise, 1).write_csv())
        assert bool(rc.check(model, "new.csv", header_row=2, delimiter=",")) is passes


def drifting():
    return pl.concat([weeks(1300, 0.05), weeks(700, 0.5, 1, start=130)]).sample(fraction=1, shuffle=True, seed=0)


def test_a_drift_is_asked_about_and_time_certifies_the_latest_rows(run, few_candidates):
    drifting().write_csv("weeks.csv")
    asked = run(*FIT, "--ignore", "day")
    assert (asked.status, "--time day\n" in asked.err, "--independent day\n" in asked.err) == (2, True, True)
    at_random = run(*FIT, "--ignore", "day", "--independent", "day", "--json")
    by_time = run(*FIT, "--time", "day", "--json")
    answer, model = json.loads(by_time.out), rc.load("model")
    assert json.loads(at_random.out)["bound"] < 0.3 < 0.5 < answer["bound"]
    assert (by_time.err, answer["n_examples"], model.feature_names_in_.tolist()) == ("", 700, ["x", "shop"])
    assert "the latest certify it" in str(model.certificate_)

    report = Path("model/report.html").read_text(encoding="utf-8")
    for part in (model.description, model.evidence["certifying_sha256"], "the latest certify it", "shop"):
        assert part in report
    drifting().write_parquet("weeks.parquet")
    assert run("verify", "model", "--data", "weeks.parquet").status == 0
    drifting().with_columns(pl.col("day").reverse()).write_csv("weeks.csv")
    assert run("verify", "model", "--data", "weeks.csv").status == 1


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y%m%d"],
)
def test_times_are_ordered_as_times_however_they_are_written(pattern):
    table = drifting().with_columns(date=pl.col("day").cast(pl.Datetime).dt.strftime(pattern))
    rows = InputTable(table.drop("day"))
    earlier, later = split_by_time(rows, "date", 0.65, None, 0)
    assert (len(later), table["day"][earlier].max() < table["day"][later].min()) == (700, True)
    assert date_columns(rows if pattern == "%Y%m%d" else InputTable(table.select(when="date")))


def test_dates_without_a_drift_only_get_a_warning(run):
    weeks(1000, 0.2).write_csv("weeks.csv")
    result = run(*FIT, "--ignore", "day", "--model", "tree")
    assert (result.status, "has dates ('day'), but its rows were split at random" in result.err) == (0, True)


def test_a_time_split_refuses_doubtful_dates():
    for cells, message in {
        ("01/02/2024", "02/01/2024"): "the day or the month may be first",
        ("2024-01-02", "soon"): "data row 2 is 'soon', which is not a time",
        ("2024-01-02", None): "has no time",
        (7, 7): "none is later",
    }.items():
        with pytest.raises(rc.InputError, match=message):
            split_by_time(InputTable(pl.DataFrame({"t": list(cells)})), "t", 0.5, None, 0)


def test_only_models_with_probabilities_are_tried_for_a_brier_score(monkeypatch):
    monkeypatch.setattr("riskcert.autofit.training.candidates", lambda *_: {"svc": SVC(), "prior": DummyClassifier()})
    options = FitOptions(target="y", scoring=["accuracy", "neg_brier_score"], random_state=0)
    assert fit_table(weeks(200, 0.05).drop("day"), options).description == "prior"


def test_free_text_is_warned_of():
    remarks = [f"the customer called {row} times" if row % 5 else "no call was made" for row in range(200)]
    table = weeks(200, 0.1).drop("day").with_columns(remark=pl.Series(remarks))
    (warning,) = fit_table(table, FitOptions(target="y", model="tree", random_state=0)).warnings
    assert "'remark' is free text, whose words fit cannot use" in warning


def in_threes(size, seed):
    return weeks(size, 0.1, seed).drop("day").with_columns(person=pl.format(f"{seed}-{{}}", pl.int_range(size) // 3))


def test_a_check_counts_the_rows_groups_and_positives_that_were_given(run, few_candidates):
    in_threes(1500, 0).write_csv("weeks.csv")
    later = in_threes(600, 1)
    later.write_csv("new.csv")
    assert run(*FIT, "--groups", "person", "--scoring", "f1", "--scoring", "roc_auc", "--by", "shop").status == 0

    def counted(rows):
        return f"({len(rows)} rows in {rows['person'].n_unique()} groups, {rows['y'].sum()} positive)"

    printed = run("check", "model", "new.csv").out
    assert printed.count(counted(later)) == 2
    assert counted(later.filter(shop="a")) in printed
    assert "n = " not in printed
    headline = json.loads(run("check", "model", "new.csv", "--json").out)["claims"][0]
    assert (headline["n_rows"], headline["n_groups"]) == (600, 200)


def test_a_check_of_one_class_counts_the_rows_of_that_class():
    X, y = np.random.default_rng(0).normal(size=(900, 1)), np.arange(900) % 10 < 3
    result = rc.certify(LogisticRegression().fit(X[:100], y[:100]), X[100:700], y[100:700], per_class=True)
    claims = rc.check(result, (X[700:], y[700:])).claims
    assert [(claim.n_rows, claim.n_groups) for claim in claims] == [(200, None), (140, None), (60, None)]


def test_a_check_of_a_tree_counts_rows_and_groups():
    tree = fit_table(in_threes(900, 0), FitOptions(target="y", model="tree", groups="person", random_state=0))
    assert "(300 rows in 100 groups, " in str(rc.check(tree, in_threes(300, 1)))
