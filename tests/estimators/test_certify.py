from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

import riskcert as rc
from harness import check_contract

X = np.arange(200)[:, None]
y = X[:, 0] % 2


def wrong_on(count):
    return SimpleNamespace(predict=lambda X: (X[:, 0] + (X[:, 0] < count)) % 2)


def test_one_model_gets_the_hold_out_bound():
    result = rc.certify(wrong_on(20), X, y)
    assert result.certificate.bound == pytest.approx(beta.isf(0.05, 21, 180))
    assert result.gibbs_certificate is result.certificate
    assert (result.sample_predict(X) == result.predict(X)).all()
    check_contract(*result.certificates)


def test_several_models_get_what_select_gives_for_their_losses(tmp_path):
    models = {"old": wrong_on(30), "new": wrong_on(20), "newer": wrong_on(22)}
    result = rc.certify(models, X, y, candidates_tried=10)
    losses = pd.DataFrame({name: (model.predict(X) != y).astype(int) for name, model in models.items()})
    choice = rc.select(losses=losses, candidates_tried=10)
    assert (result.best, result.best_estimator) == ("new", models["new"])
    assert result.certificate.bound == pytest.approx(choice.certificate.bound)
    assert result.gibbs_certificate.bound == pytest.approx(choice.gibbs_certificate.bound, abs=1e-4)
    assert "No more than 10 candidates" in repr(result)
    result.report(tmp_path / "report.html")
    assert "newer" in (tmp_path / "report.html").read_text()
    check_contract(*result.certificates)


def test_a_prior_can_outweigh_a_small_lead_and_a_zero_excludes():
    models = {"a": wrong_on(20), "b": wrong_on(21), "c": wrong_on(0)}
    result = rc.certify(models, X, y, prior={"c": 0, "b": 0.99, "a": 0.01})
    assert (result.best, result.posterior[2]) == ("b", 0)
    assert result.certificate.steps[0].inputs["log_prior"] == pytest.approx(np.log(0.99))


def test_a_model_that_fails_keeps_its_prior_mass():
    with pytest.warns(UserWarning, match="model 0 failed"):
        result = rc.certify([LogisticRegression(), wrong_on(20)], X, y)
    assert (result.best, result.posterior.tolist()) == (1, [0, 1])
    sound = rc.certify([wrong_on(100), wrong_on(20)], X, y).certificate
    assert result.certificate.steps[0].rule == sound.steps[0].rule
    assert result.certificate.bound > beta.isf(0.05 / 2, 21, 180) > sound.bound
    assert rc.verify(result, data=(X, y)).recomputed


def test_a_forest_is_one_model_and_costs_do_not_change_it():
    forest = RandomForestClassifier(3, random_state=0).fit(X + 0.5, y)
    result = rc.certify(forest, X, y, costs={1: {0: 9}})
    assert result.best_estimator is forest
    assert result.certificate.claim.n_candidates == 1


def test_an_own_loss_may_compare_text():
    model = SimpleNamespace(predict=lambda X: ["Yes"] * len(X))
    result = rc.certify(model, X, np.where(X[:, 0] < 150, "yes", "no"), loss=lambda a, b: a != np.char.lower(b))
    assert result.certificate.claim.observed == 0.25


def test_a_prediction_that_is_not_a_number_counts_as_the_worst():
    model = SimpleNamespace(predict=lambda X: np.where(X < 50, np.nan, X))
    assert rc.certify(model, X, X[:, 0], error_scale=2).certificate.claim.observed == 0.25


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "models must be"),
        ([wrong_on(1), None], {}, "model 1 has no predict"),
        (LogisticRegression(), {}, "NotFittedError"),
        (LinearRegression().fit(X, y), {}, "Give error_scale"),
        (SimpleNamespace(predict=lambda X: np.full(len(X), 0.3)), {}, "predicts 0.3"),
        (SimpleNamespace(predict=lambda X: np.zeros((len(X), 2))), {}, "one value for each"),
        (LogisticRegression().fit(X, y.astype(str)), {}, "has the class '0'"),
        (wrong_on(1), {"max_miss_rate": 0.2}, "no decision_function or predict_proba"),
        ([wrong_on(1)] * 2, {"candidates_tried": 1}, "candidates_tried"),
        (wrong_on(1), {"groups": y, "by": 0}, "named in advance"),
    ],
)
def test_bad_input_is_refused(models, options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.certify(models, X, y, **options)


def test_a_prior_must_leave_mass_for_the_candidates_that_were_tried_and_left_out():
    best_three = [wrong_on(count) for count in (70, 72, 75)]
    with pytest.raises(rc.InputError, match="all its mass to 3 of the 1,000"):
        rc.certify(best_three, X, y, prior=[1, 1, 1], candidates_tried=1000)
    honest = rc.certify(best_three, X, y, prior=[0.001] * 3, candidates_tried=1000)
    assert honest.certificate.bound == pytest.approx(
        rc.certify(best_three, X, y, candidates_tried=1000).certificate.bound
    )


def test_a_pilot_on_the_same_rows_is_refused():
    models = [wrong_on(20), wrong_on(30)]
    pilot = rc.priors.from_pilot(losses=np.column_stack([model.predict(X) != y for model in models]))
    with pytest.raises(rc.InputError, match="same results"):
        rc.certify(models, X, y, prior=pilot)


@pytest.mark.parametrize("options", [{}, {"groups": X[:, 0] // 3, "prior": [1, 2]}, {"max_miss_rate": 0.5}])
def test_it_is_scored_again_by_verify_also_after_saving(options, tmp_path):
    features, groups = np.c_[X, y + np.sin(X[:, 0])], options.get("groups")
    models = [LogisticRegression(C=C).fit(features + 0.1, y) for C in (0.01, 1)]
    rc.save(rc.certify(models, features, y, **options), tmp_path)
    assert rc.verify(tmp_path, model=tmp_path, data=(features.astype(np.float32), y), groups=groups).recomputed
    assert "SHA-256 differs" in str(rc.verify(tmp_path, model=tmp_path, data=(features[::-1], y[::-1]), groups=groups))
    result = rc.load(tmp_path)
    getattr(result.best_estimator, "estimator", result.best_estimator).intercept_ += 1
    assert not rc.verify(result, data=(features, y), groups=groups)


def test_own_functions_are_verified_in_place_and_do_not_stop_it_being_saved(tmp_path):
    result = rc.certify(LogisticRegression().fit(X, y), X, y, by={"early": lambda X: X[:, 0] < 50})
    assert rc.verify(result, data=(X, y)).recomputed
    rc.save(result, tmp_path)
    assert "function of your own" in str(rc.verify(rc.load(tmp_path), data=(X, y)))


@pytest.mark.parametrize(
    "options",
    [{}, {"groups": X[:, 0] // 3}, {"prior": [3, 2, 1]}, {"baseline": "old"}, {"baseline": "old", "prior": [1, 1, 1]}],
)
def test_it_agrees_with_select_on_the_same_losses(options):
    models = {"old": wrong_on(50), "new": wrong_on(20), "newer": wrong_on(22)}
    losses = pd.DataFrame({name: (model.predict(X) != y).astype(int) for name, model in models.items()})
    result, choice = rc.certify(models, X, y, **options), rc.select(losses=losses, **options)
    assert [each.bound for each in result.certificates] == pytest.approx([each.bound for each in choice.certificates])
    assert rc.verify(result, data=(X, y), groups=options.get("groups")).recomputed
    check_contract(*result.certificates)


def test_a_baseline_gets_an_improvement_or_a_reason():
    models = {"old": wrong_on(50), "new": wrong_on(20)}
    result = rc.certify(models, X, y, baseline="old", prior=[0, 1])
    assert 0.05 < result.improvement.guarantee < 0.15
    assert "improvement over old" in result.summary()


class Parcel:
    def __init__(self, label):
        self.label = label


@pytest.mark.parametrize(
    ("rows", "predict"),
    [
        (lambda: pd.DataFrame(np.c_[y, y], columns=["a", "a"]), lambda X: X.iloc[:, 0]),
        (
            lambda: pd.DataFrame({"y": y, "day": pd.date_range("2020", periods=200, tz="UTC"), "tags": [[1]] * 200}),
            lambda X: X.y,
        ),
        (lambda: [Parcel(label) for label in y], lambda X: [each.label for each in X]),
        (lambda: [[0] * (2 + label) for label in y], lambda X: [len(each) - 2 for each in X]),
        (lambda: y[:, None, None] + np.full((2, 2), 1j), lambda X: X[:, 0, 0].real),
    ],
)
def test_rows_of_any_kind_have_a_hash_that_a_copy_shares(rows, predict):
    first = rows()
    result = rc.certify(SimpleNamespace(predict=predict), first, y)
    assert rc.verify(result, data=(rows(), y)).recomputed
    assert "SHA-256" in str(rc.verify(result, data=(first[::-1], y)))
