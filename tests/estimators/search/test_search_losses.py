from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, confusion_matrix
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import riskcert as rc
from harness import check_contract
from riskcert.certificate import with_evidence
from riskcert.certificate.evaluator import evaluate
from riskcert.data.split import Split

X, y = make_classification(900, 5, flip_y=0.15, weights=[0.7], random_state=1)
LOANS = np.where(y == 1, "bad", "good")
GROUPS = np.random.default_rng(0).integers(0, 400, 900)
ROWS = Split.draw(900, prior_fraction=0.5, random_state=0).certifying_rows
AMOUNTS = X[:, 0] * 3 + np.random.default_rng(0).standard_t(2, 900)


def fit(targets=LOANS, estimator=None, groups=None, **options):
    grid = {"var_smoothing": [1e-9, 0.1, 1]} if estimator is None else {}
    search = rc.CertifiedSearch(estimator or GaussianNB(), grid, prior_fraction=0.5, random_state=0, **options)
    return search.fit(X, targets, groups)


def test_costs_are_true_by_predicted_class_and_steer_the_decision():
    costly, plain = fit(costs={"bad": {"good": 5}}), fit()
    counts = confusion_matrix(LOANS[ROWS], costly.predict(X[ROWS]), normalize="all")
    assert costly.observed_score_ == pytest.approx(-(5 * counts[0, 1] + counts[1, 0]))
    assert costly.best_score_ == -costly.certificate_.guarantee == -5 * costly.certificate_.bound
    assert ((costly.predict(X) == "bad") == (costly.predict_proba(X)[:, 0] >= 1 / 6)).all()
    assert (costly.predict(X) == "bad").sum() > (plain.predict(X) == "bad").sum()
    assert fit(costs=[[0, 5], [1, 0]]).best_score_ == costly.best_score_


@pytest.mark.parametrize("targets", [y, y + (X[:, 1] > 0)])
def test_the_brier_score_is_that_of_scikit_learn(targets):
    fitted = fit(targets, scoring="neg_brier_score", per_class=True)
    assert fitted.observed_score_ == pytest.approx(-brier_score_loss(targets[ROWS], fitted.predict_proba(X[ROWS])))
    assert fitted.certificates_[2].claim.observed == np.mean(fitted.predict(X[ROWS])[targets[ROWS] == 0] != 0)


@pytest.mark.parametrize(("scoring", "power"), [(None, 1), ("neg_mean_squared_error", 2)])
def test_regression_errors_are_clipped_at_the_stated_scale(scoring, power):
    fitted = fit(AMOUNTS, Ridge(), scoring=scoring, error_scale=3)
    errors = np.abs(fitted.predict(X[ROWS]) - AMOUNTS[ROWS])
    assert errors.max() > 3
    assert fitted.observed_score_ == pytest.approx(-np.mean(np.minimum(errors, 3) ** power))
    assert "clipped at 3" in str(fitted.certificate_)


def test_an_own_loss_is_checked_and_never_gets_the_binomial_tail():
    fitted = fit(AMOUNTS, Ridge(), loss=lambda true, predicted: 10.0 * (predicted > true + 1), error_scale=10)
    assert fitted.observed_score_ == pytest.approx(-10 * np.mean(fitted.predict(X[ROWS]) > AMOUNTS[ROWS] + 1))
    assert fitted.certificate_.steps[0].rule == "dirichlet"
    with pytest.raises(rc.InputError, match=r"outside \[0, 1\]"):
        fit(AMOUNTS, Ridge(), loss=lambda true, predicted: abs(true - predicted))
    with pytest.raises(rc.InputError, match="one value for each"):
        fit(AMOUNTS, Ridge(), loss=lambda true, predicted: 0.1)


def test_groups_are_the_unit_and_weigh_equally():
    fitted, split = fit(groups=GROUPS), Split.draw(900, prior_fraction=0.5, groups=GROUPS, random_state=0)
    wrong = fitted.predict(X) != LOANS
    means = [wrong[group == GROUPS].mean() for group in set(GROUPS[split.certifying_rows])]
    assert fitted.certificate_.n_examples == len(means)
    assert fitted.certificate_.claim.observed == pytest.approx(np.mean(means))
    assert fitted.certificate_.steps[0].rule == "dirichlet"
    assert "per group, weighted equally" in str(fitted.certificate_)


def test_each_class_and_slice_pays_for_the_choice_and_for_the_others():
    fitted = fit(per_class=True, positive_class="bad", by={"high": lambda X: X[:, 0] > 0}, n_models=3)
    wrong, prior = fitted.predict(X[ROWS]) != LOANS[ROWS], fitted.cv_results_["prior"][fitted.best_index_]
    expected = [
        ("false-negative rate", LOANS[ROWS] == "bad", 0.05 / 12),
        ("false-positive rate", LOANS[ROWS] == "good", 0.05 / 12),
        ("error rate", X[ROWS, 0] > 0, 0.05 / 6),
        ("false-negative rate", (LOANS[ROWS] == "bad") & (X[ROWS, 0] > 0), 0.05 / 12),
        ("false-positive rate", (LOANS[ROWS] == "good") & (X[ROWS, 0] > 0), 0.05 / 12),
    ]
    for certificate, (name, members, delta) in zip(fitted.certificates_[2:], expected, strict=True):
        errors = wrong[members].sum()
        assert (certificate.claim.scale.name, certificate.n_examples) == (name, members.sum())
        assert certificate.bound == pytest.approx(beta.isf(delta * prior, errors + 1, members.sum() - errors))


def test_a_frame_is_sliced_by_a_name_or_a_position():
    frame = pd.DataFrame({"size": X[:, 0], "old": X[:, 1] > 0})
    model = GaussianNB().fit(frame, y)
    named, placed = (rc.certify(model, frame, y, by=column).certificates for column in ("old", 1))
    assert [c.n_examples for c in named] == [c.n_examples for c in placed] == [900, *np.bincount(frame["old"])]


def test_an_empty_slice_is_noted():
    fitted = fit(by={"giants": lambda X: X[:, 0] > 99})
    assert len(fitted.certificates_) == 2
    assert "no examples in the slice 'giants'" in fitted.summary()


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("estimator", [GaussianNB(), LogisticRegression()])
def test_the_threshold_is_the_highest_that_meets_the_limit(positive, estimator):
    fitted = fit(estimator=estimator, positive_class=positive, max_miss_rate=0.3)
    positives = X[ROWS][LOANS[ROWS] == positive]
    misses, n = (fitted.best_estimator_.predict(positives) != positive).sum(), len(positives)
    assert beta.isf(0.05 / 3, misses + 1, n - misses) == pytest.approx(fitted.certificates_[2].bound)
    assert fitted.certificates_[2].bound <= 0.3 < beta.isf(0.05 / 3, misses + 2, n - misses - 1)
    assert fitted.certificates_[3].claim.observed < 0.5  # so the scores point the right way
    headline = fitted.certificate_.steps[0].inputs
    assert (headline["n"], headline["log_prior"]) == (449, pytest.approx(-np.log(450)))


def test_tied_scores_do_not_flatter_the_limit():
    fitted = fit(estimator=DummyClassifier(), positive_class="bad", max_miss_rate=0.3)
    assert (fitted.predict(X) == "bad").all()
    assert fitted.certificates_[2].claim.observed == 0
    assert 0.29 < fitted.certificates_[2].bound <= 0.3


@pytest.mark.parametrize("groups", [None, GROUPS])
@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "neg_brier_score", "per_class": True},
        {"positive_class": "bad", "max_false_positive_rate": 0.3},
        {"costs": {"bad": {"good": 5}}, "positive_class": "bad", "max_miss_rate": 0.3, "n_models": 2},
        {"strategy": "subsample", "n_models": 9, "by": {"high": lambda X: X[:, 0] > 0}},
        {"strategy": "subsample", "n_models": 4, "positive_class": "good", "max_miss_rate": 0.2},
    ],
)
def test_every_kind_keeps_the_contract_and_can_be_recounted(options, groups):
    fitted = fit(groups=groups, **options)
    check_contract(*fitted.certificates_)
    assert rc.verify(fitted, data=(X, LOANS), groups=groups).recomputed
    assert "SHA-256 differs" in str(rc.verify(fitted, data=(X, np.roll(LOANS, 1)), groups=groups))


def test_verify_sees_a_swapped_model_or_a_moved_threshold():
    fitted = fit()
    fitted.best_estimator_ = DecisionTreeClassifier().fit(X, LOANS)
    assert not rc.verify(fitted, data=(X, LOANS))
    fitted.estimators_[fitted._pick] = fitted.best_estimator_
    assert "observed loss is recorded as" in str(rc.verify(fitted, data=(X, LOANS)))
    fitted = fit(positive_class="bad", max_miss_rate=0.3)
    fitted.best_estimator_.threshold *= 1.001
    assert "another threshold" in str(rc.verify(fitted, data=(X, LOANS)))


def free_choice(certificate):
    step = certificate.steps[0]
    inputs = {**step.inputs, "log_prior": 0.0}
    step = replace(step, inputs=inputs, output=evaluate(step.rule, inputs, step.delta, []))
    return replace(certificate, steps=(step,), bound=step.output, guarantee=certificate.claim.scale.value(step.output))


def cheaper_units(certificate):
    scale = replace(certificate.claim.scale, at_one=1.0)
    return replace(certificate, claim=replace(certificate.claim, scale=scale), guarantee=certificate.bound)


@pytest.mark.parametrize(("edit", "complaint"), [(free_choice, "log_prior"), (cheaper_units, "the scale")])
def test_an_edited_prior_or_scale_fails_against_the_model_and_data(edit, complaint):
    fitted = fit(costs={"bad": {"good": 5}}, n_models=3)
    fitted._keep_certificates(with_evidence(edit(fitted.certificate_), {}), *fitted.certificates_[1:])
    assert rc.verify(fitted.certificate_)
    assert complaint in str(rc.verify(fitted, data=(X, LOANS)))


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_rounding_in_another_batch_does_not_turn_tied_positives_into_misses(precision):
    def decision_function(X):
        scores = X[:, 0].astype(precision)
        return scores if len(X) > 1 else np.nextafter(scores, -np.inf)

    model = SimpleNamespace(classes_=[0, 1], decision_function=decision_function)
    result = rc.certify(model, np.where(y, 0.3, -0.3)[:, None], y, max_miss_rate=0.2)
    assert [result.predict(np.array([[score]]))[0] for score in (0.3, 0.299)] == [1, 0]
