"""Precision, recall, F1, balanced accuracy, AUC and RMSE, and the thresholds: their values, and their coverage."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta, norm
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import riskcert as rc
from harness import assert_covers, assert_covers_exactly, check_contract
from riskcert.data.split import Split
from riskcert.scores.thresholds import Region, for_precision

X, y = make_classification(1200, 5, flip_y=0.05, weights=[0.75], random_state=1)
SCORES = ["precision", "recall", "f1", "balanced_accuracy", "roc_auc"]


def column(place=0):
    return SimpleNamespace(
        classes_=[0, 1], decision_function=lambda X: X[:, place], predict=lambda X: (X[:, place] > 0).astype(int)
    )


def searched(model=None, grid=None, targets=y, by=None, **options):
    grid = {"var_smoothing": [1e-9, 0.1, 1]} if model is None else grid
    return rc.CertifiedSearch(model or GaussianNB(), grid, random_state=0, **options).fit(X, targets, by=by)


def certifying_rows(search):
    return Split.draw(len(y), prior_fraction=search.prior_fraction_, random_state=0).certifying_rows


def test_the_summary_says_why_a_ratio_has_few_examples_and_that_a_constant_ignores_the_limit():
    said, truth = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [140, 25, 35, 800], axis=1)

    def words(**options):
        return " ".join(rc.certify(column(), said[:, None], truth, **options).summary().split())

    assert "1,000 certifying rows: its margin rests on 200." in words(scoring="f1")
    assert "margin rests on" not in words(scoring="accuracy")
    assert "not held to the limit" in words(max_false_positive_rate=0.2)


def test_precision_recall_and_f1_have_their_known_values():
    said, truth = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [140, 25, 35, 800], axis=1)
    found = {name: rc.certify(column(), said[:, None], truth, scoring=name).certificate for name in SCORES[:3]}
    assert found["precision"].guarantee == pytest.approx(0.794855, abs=1e-6)
    assert found["f1"].guarantee == pytest.approx(0.782120, abs=1e-6)
    assert found["recall"].guarantee == pytest.approx(beta.ppf(0.05, 140, 36))
    assert [each.n_examples for each in found.values()] == [165, 175, 200]


@pytest.mark.parametrize(
    ("sizes", "errors", "bound"), [((100, 2000), (30, 100), 0.2354912), ((1000, 200, 50), (100, 60, 25), 0.3647402)]
)
def test_balanced_accuracy_has_its_known_values(sizes, errors, bound):
    truth = np.repeat(range(len(sizes)), sizes)
    wrong = np.concatenate([np.arange(size) < count for size, count in zip(sizes, errors, strict=True)])
    model = SimpleNamespace(predict=lambda X: X[:, 0])
    result = rc.certify(model, ((truth + wrong) % len(sizes))[:, None], truth, scoring="balanced_accuracy")
    assert result.certificate.bound == pytest.approx(bound, abs=1e-6)


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier(max_depth=3)])
def test_a_search_observes_what_scikit_learn_does_and_certifies_less(name, model):
    search = searched(model, {"class_weight": [None, "balanced"]}, scoring=name, n_models=2)
    rows = certifying_rows(search)
    assert search.observed_score_ == pytest.approx(get_scorer(name)(search.best_estimator_, X[rows], y[rows]))
    assert search.score(X[rows], y[rows]) == pytest.approx(search.observed_score_)
    assert 0.5 < search.best_score_ == pytest.approx(search.certificate_.guarantee)
    assert search.best_score_ < search.observed_score_
    assert search.certificate_.steps[0].inputs["log_prior"] < 0
    assert "Always answering" in search.summary()
    assert "The margin of" in search.summary()
    assert rc.verify(search, data=(X, y)).recomputed


def test_one_class_can_stand_against_several():
    three = y + (X[:, 1] > 1)
    search = searched(targets=three, scoring="f1", positive_class=2)
    rows = certifying_rows(search)
    said = search.predict(X[rows]) == 2
    assert search.observed_score_ == pytest.approx(
        2 * (said & (three[rows] == 2)).sum() / (said.sum() + (three[rows] == 2).sum())
    )
    with pytest.raises(rc.InputError, match="is for two classes"):
        searched(targets=three, scoring="roc_auc", positive_class=2)


def test_the_auc_needs_no_positive_class():
    labels = np.where(y, "bad", "good")
    found = [
        searched(targets=labels, scoring="roc_auc", positive_class=label).observed_score_ for label in (None, "bad")
    ]
    assert found[0] == pytest.approx(found[1])


def test_the_root_of_the_squared_error_and_what_was_clipped():
    amounts = 3 * X[:, 0] + np.random.default_rng(0).standard_t(2, len(X))
    root, square = (
        searched(Ridge(), {}, amounts, scoring=f"neg_{name}_error", error_scale=3, prior_fraction=0.5)
        for name in ("root_mean_squared", "mean_squared")
    )
    assert root.best_score_ == pytest.approx(-np.sqrt(-square.best_score_))
    errors = np.abs(root.predict(X) - amounts)[certifying_rows(root)]
    summary = " ".join(root.summary().split())
    assert f"{np.mean(errors > 3):.1%} of the certifying rows were clipped" in summary
    assert f"figure is {np.sqrt(np.mean(errors**2)):.4g}" in summary
    check_contract(*root.certificates_)


def test_the_race_ranks_by_the_score_or_by_any_scorer():
    def winner(**options):
        grid = {"class_weight": [{0: 20}, {0: 1}, {1: 20}]}
        return searched(LogisticRegression(), grid, **options).best_index_

    assert [winner(scoring=name) for name in ("precision", "accuracy", "recall")] == [0, 1, 2]
    assert winner(scoring="accuracy", rank_by="recall") == winner(rank_by="recall", cv=2) == 2
    assert winner(scoring="recall", rank_by="neg_log_loss") == 1
    assert winner(scoring={"a": "recall", "b": "neg_log_loss"}, refit="b") == 1
    assert winner(scoring=["accuracy", "recall"], refit="recall") == 2
    models = [LogisticRegression(class_weight={1: weight}).fit(X[:600], y[:600]) for weight in (1, 20)]
    assert [rc.certify(models, X[600:], y[600:], rank_by=name).best for name in ("accuracy", "recall")] == [0, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": SCORES, "by": {"high": lambda X: X[:, 0] > 0}},
        {"scoring": "f1", "strategy": "subsample", "n_models": 4},
        {"min_precision": 0.7, "scoring": ["f1", "roc_auc"], "n_models": 2},
        {"min_precision": 0.6, "by": np.arange(1200) % 2, "limit_each_slice": True},
        {"max_false_positive_rate": 0.2, "by": np.arange(1200) % 2, "limit_each_slice": True},
    ],
)
def test_every_new_claim_keeps_the_contract_and_is_scored_again(options, tmp_path):
    rc.save(searched(**options) if "limit_each_slice" in options else searched(**{**options, "by": None}), tmp_path)
    search = searched(**options)
    check_contract(*search.certificates_)
    assert rc.verify(search, data=(X, y)).recomputed
    assert rc.verify(tmp_path, model=tmp_path, data=(X, y)).recomputed
    rows = certifying_rows(search)
    by = options["by"][rows] if "limit_each_slice" in options else None
    for claim in rc.check(search, (X[rows] + 1e-5, y[rows]), by=by).claims:
        assert claim.observed == pytest.approx(claim.certificate.claim.observed, abs=0.05)


@pytest.mark.parametrize("container", [pd.Series, pl.Series, lambda labels: {"by": pd.Series(labels)}])
def test_labels_in_the_constructor_are_saved_and_give_the_same_fit_again(container, tmp_path):
    search = rc.CertifiedSearch(GaussianNB(), {}, by=container(["a", "b"] * 600), random_state=0).fit(X, y)
    rc.save(search, tmp_path)
    assert rc.verify(tmp_path, data=(X, y)).recomputed
    assert rc.load(tmp_path).fit(X, y).certificates_ == search.certificates_


def test_a_limit_on_precision_is_refused_with_groups():
    with pytest.raises(rc.InputError, match="cannot be certified with groups"):
        rc.certify(column(), X, y, groups=np.arange(1200) // 2, min_precision=0.5)


@pytest.mark.parametrize("limit", [{"min_precision": 0.8}, {"max_miss_rate": 0.2}, {"max_false_positive_rate": 0.1}])
@pytest.mark.parametrize("positive", [0, 1])
def test_a_threshold_is_shown_with_its_scale_precision_recall_and_price(limit, positive):
    search = searched(LogisticRegression(), {}, scoring="accuracy", positive_class=positive, **limit)
    rows, (value,) = certifying_rows(search), limit.values()
    said, truth = search.predict(X[rows]) == positive, y[rows] == positive
    summary = " ".join(search.summary().split())
    scale = "decision_function" if positive else "its score for 0 (decision_function with the sign reversed)"
    assert f"where {scale} is at least {search.threshold_:.6g}" in summary
    assert f"precision of {truth[said].mean():.1%}"[:-1] in summary
    assert f"precision for class {positive} is at least" in summary
    assert "false-negative rate is at most" in summary
    assert "for having set the threshold" in summary
    assert search.certificates_[2].bound <= (1 - value if "min_precision" in limit else value)
    assert (said == ((2 * positive - 1) * search.decision_function(X[rows]) >= search.threshold_)).all()


@pytest.mark.parametrize(
    ("scoring", "limit"), [("recall", {"max_miss_rate": 0.2}), ("precision", {"min_precision": 0.8})]
)
def test_a_headline_that_is_limited_gets_the_limits_bound_and_the_other_error_chooses(scoring, limit):
    scores = np.random.default_rng(0).normal(np.outer(y, [2, 4, 2.5])).round(1)
    result = rc.certify([column(place) for place in range(3)], scores, y, scoring=scoring, **limit)
    assert result.best == 1
    of_limit = rc.certify(column(1), scores, y, candidates_tried=3, **limit).certificates[1]
    assert result.certificate.bound == of_limit.bound <= 0.2
    assert len(set(map(str, result.certificates))) == len(result.certificates)
    said = result.predict(scores) == 1
    assert 1 - result.certificate.claim.observed == pytest.approx(
        (said & y).sum() / (y if scoring == "recall" else said).sum()
    )
    check_contract(*result.certificates)
    assert rc.verify(result, data=(scores, y)).recomputed
    assert rc.check(result, (scores[:600] + 0.01, y[:600])).claims[0].n_examples

    search = searched(LogisticRegression(), {"C": [1e-4, 1]}, scoring=scoring, **limit)
    assert search.best_score_ >= 0.8
    assert search.cv_results_["certified_score"][search.best_index_] == search.best_score_
    assert rc.verify(search, data=(X, y)).recomputed
    further, plain = (searched(scoring=names, **limit).certificates_ for names in (["f1", scoring], "f1"))
    assert further == plain


def test_a_group_with_more_misses_shows_and_the_limit_can_cover_it():
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], 6000)
    truth = (rng.random(6000) < np.where(sex == "f", 0.1, 0.4)).astype(int)
    scores = rng.normal(np.where(truth, np.where(sex == "f", 0.5, 1), -2))[:, None]

    def misses(**options):
        found = rc.certify(column(), scores, truth, by=pd.Series(sex, name="sex"), max_miss_rate=0.2, **options)
        by_name = {each.claim.population: each for each in found.certificates}
        return [by_name[f"new examples of class 1 where column 'sex' is {value!r}"] for value in "fm"]

    assert misses()[0].claim.observed > 0.2 > misses()[1].claim.observed
    assert max(each.bound for each in misses(limit_each_slice=True)) <= 0.2


def test_the_report_names_what_was_certified(tmp_path):
    frame, target = pd.DataFrame(X, columns=["<age>", *"bcde"]), pd.Series(y, name="default")
    search = rc.CertifiedSearch(LogisticRegression(), {"C": [0.5]}, min_precision=0.7, random_state=0)
    with pytest.warns(UserWarning, match="also in X"):
        search.fit(frame[:601], target[:601], holdout=(frame[600:], target[600:]))
    search.report(tmp_path / "page.html")
    section = (tmp_path / "page.html").read_text().split('id="facts"')[1].split("</section>")[0]
    wanted = ["LogisticRegression(C=0.5", "&lt;age&gt;, b, c", "default", repr(search.threshold_), "1 of the 600 rows"]
    assert all(text in section for text in (*wanted, search.certificate_.evidence["data_sha256"]))


# Worlds whose scores are known: every column is N(1, 1) on positive rows and N(-1, 1) on the others, perhaps rounded.
def world(rng, n, rate, columns, step):
    truth = (rng.random(n) < rate).astype(int)
    scores = rng.normal(2 * truth[:, None] - 1, size=(n, columns))
    return (np.ceil(scores / step) * step if step else scores), truth


def true_losses(rate, step, threshold=None):
    cut = 0 if threshold is None else (np.ceil(threshold / step) - 1) * step if step else threshold
    recall, alarms = norm.sf(cut - 1), norm.sf(cut + 1)
    hits, false = rate * recall, (1 - rate) * alarms
    edges = np.arange(-8, 8, step or 0.01)
    return {
        "precision for class 1": false / (hits + false),
        "recall for class 1": 1 - recall,
        "false-negative rate": 1 - recall,
        "false-positive rate": alarms,
        "F1 score for class 1": 1 - 2 * hits / (hits + false + rate),
        "balanced accuracy": (1 - recall + alarms) / 2,
        "AUC": np.diff(norm.cdf(edges + 1)) @ (norm.cdf(edges[1:] - 1) + norm.cdf(edges[:-1] - 1)) / 2,
    }


def covered(options, n, rate, step, columns, trials):
    def trial(rng):
        models = [column(place) for place in range(columns)]
        result = rc.certify(models, *world(rng, n, rate, columns, step), confidence_level=0.6, **options)
        truth = true_losses(rate, step, result.threshold)
        return [(each.bound, truth[each.claim.scale.name]) for each in result.certificates]

    assert_covers(trial, confidence_level=0.6, trials=trials)


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize(("n", "rate", "step"), [(200, 0.4, 0), (1500, 0.02, 1)])
def test_the_luckiest_of_equal_models_is_covered(name, n, rate, step):
    covered({"scoring": name}, n, rate, step, columns=3 if name in SCORES[3:] else 12, trials=20)


@pytest.mark.parametrize(
    "options", [*({"scoring": name} for name in SCORES), {"min_precision": 0.5}, {"max_false_positive_rate": 0.3}]
)
def test_choosing_among_ten_costs_a_tenth_of_the_failure_probability_in_every_claim(options):
    """The looser bounds fail too seldom for a simulation to notice a missing payment."""
    scores, truth = world(np.random.default_rng(0), 600, 0.2, 1, 0)
    tried, strict = (
        rc.certify(column(), scores, truth, by=np.arange(600) % 2, **options, **more).certificates
        for more in ({"candidates_tried": 10}, {"confidence_level": 0.995})
    )
    assert [each.bound for each in tried] == pytest.approx([each.bound for each in strict])


@pytest.mark.parametrize("step", [0, 0.5])
@pytest.mark.parametrize(
    ("options", "n", "rate"),
    [
        ({"min_precision": 0.6}, 300, 0.3),
        ({"min_precision": 0.1}, 3000, 0.02),
        ({"max_false_positive_rate": 0.2}, 300, 0.3),
        ({"scoring": "recall", "max_miss_rate": 0.2}, 300, 0.3),
        ({"scoring": "precision", "min_precision": 0.6}, 600, 0.3),
    ],
)
def test_every_claim_about_a_threshold_is_covered(options, n, rate, step):
    covered(options, n, rate, step, columns=3, trials=25)


def test_the_choice_of_a_rank_is_paid_for():
    """The score is noise, so every threshold is just short of the limit, and any that passes is a false claim."""

    def trial(rng):
        found = for_precision(rng.random(3000), rng.random(3000) < 0.2001, [Region(np.ones(3000, bool), 0.2)], 0.2, 0.0)
        return [(0.2 if found else 1, 0.2001)]

    assert_covers(trial, confidence_level=0.8, trials=100)


def test_precision_holds_exactly_with_ties_which_are_never_flagged():
    """Outcomes are (score, negative). The high score is right 75% of the time, and the low one 25%."""
    outcomes, chances = np.array([[1, 0], [1, 1], [0, 0], [0, 1]]), np.array([0.6, 0.2, 0.05, 0.15])

    def judge(sample):
        found = for_precision(sample[:, 0] * 1.0, sample[:, 1] == 1, [Region(np.ones(14, bool), 0.3)], 0.6, 0.0)
        if found is None:
            return [(1, 0)]
        flagged = chances * (outcomes[:, 0] >= found.value)
        assert found.value > sample[found.pivot, 0]
        assert found.limits[0].n == (sample[:, 0] >= found.value).sum()
        return [(found.limits[0].bound("occam_binomial", 0.3), flagged @ outcomes[:, 1] / flagged.sum())]

    assert_covers_exactly(judge, outcomes, chances, n=14, confidence_level=0.7)


def test_a_limited_headline_is_not_stated_again_more_loosely_for_each_slice():
    scores = np.random.default_rng(0).normal(np.outer(y, [2, 4]))
    options = {"scoring": "recall", "max_miss_rate": 0.3, "by": np.arange(len(y)) % 2, "limit_each_slice": True}
    result = rc.certify([column(0), column(1)], scores, y, **options)
    of_positives = [each for each in result.certificates if each.claim.scale.name.startswith(("recall", "false-neg"))]
    assert len(of_positives) == 4  # the headline, and the limit on the whole and on each slice
    assert max(each.bound for each in of_positives) <= 0.3
    assert rc.verify(result, data=(scores, y)).recomputed
    # The slices lower the threshold, and the misses that this spares are no cost of a small sample.
    assert "for having only" not in result.summary()


def test_check_refuses_the_rows_that_certified():
    with pytest.raises(rc.InputError, match="Give rows that came later"):
        rc.check(searched(), (X, y))
