"""A gain over the baseline in a score that is no plain mean: it is paid for, and it covers the true gain."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtr

import riskcert as rc
from harness import assert_covers
from riskcert.certificate.rules import all_rules

GAPS = ["recall", "balanced_accuracy", "neg_root_mean_squared_error"]


def model(column, *, numbers=False):
    if numbers:
        return SimpleNamespace(predict=lambda X: X[:, column])
    return SimpleNamespace(
        classes_=np.array([0, 1]), predict=lambda X: (X[:, column] > 0) * 1, decision_function=lambda X: X[:, column]
    )


def improvement(scoring, X, y, columns, **options):
    numbers = scoring.startswith("neg")
    models = {f"m{column}": model(column, numbers=numbers) for column in columns}
    scale = {"error_scale": 1} if numbers else {}
    return rc.certify(models, X, y, scoring=scoring, baseline="m0", **scale, **options).improvement


def sample(scoring, rng, n, skills):
    if scoring.startswith("neg"):
        return rng.uniform(-1, 1, (n, len(skills))) / (1 + np.array(skills)), np.zeros(n)
    y = (rng.random(n) < 0.3).astype(int)
    return rng.normal(np.outer(2 * y - 1, skills)), y


@pytest.mark.parametrize("scoring", GAPS)
def test_it_covers_the_true_gain_of_the_luckiest_challenger(scoring):
    skills = [0.3, *[0.8] * 6]
    of_roots = (1 / 1.8 - 1 / 1.3) / math.sqrt(3)
    excess = of_roots if scoring.startswith("neg") else ndtr(0.3) - ndtr(0.8)

    def trial(rng):
        X, y = sample(scoring, rng, 150, skills)
        return [(improvement(scoring, X, y, range(7), confidence_level=0.5).bound, excess)]

    assert_covers(trial, confidence_level=0.75, trials=40)


@pytest.mark.parametrize("scoring", GAPS)
def test_it_pays_for_the_challengers(scoring):
    X, y = sample(scoring, np.random.default_rng(0), 400, [0.2, 1.5, 0.3, 0.3])
    among_three = improvement(scoring, X, y, range(4))
    alone = improvement(scoring, X, y, [0, 1], confidence_level=1 - 0.05 / 3)
    assert among_three.claim.subject == "m1"
    assert among_three.bound == pytest.approx(alone.bound, abs=1e-6)
    assert among_three.bound < 0


def test_under_a_limit_it_pays_for_both_thresholds_and_covers():
    def trial(rng):
        X, y = sample("accuracy", rng, 300, [0.8] * 4)
        gain = improvement("accuracy", X, y, range(4), max_miss_rate=0.3, confidence_level=0.5)
        own, theirs = gain.evidence["threshold"], gain.evidence["baseline_threshold"]
        assert gain.n_examples in (298, 299)
        assert gain.steps[0].inputs["log_prior"] == pytest.approx(-math.log(3 * 300 * 300))
        errors = [0.3 * ndtr(threshold - 0.8) + 0.7 * ndtr(-threshold - 0.8) for threshold in (own, theirs)]
        return [(gain.bound, errors[0] - errors[1])]

    assert_covers(trial, confidence_level=0.8, trials=20)


def test_the_difference_of_roots_is_at_its_worst_within_the_limits():
    rng, rule = np.random.default_rng(0), all_rules()["root_excess"].function
    for baseline, challenger, *slack in rng.random((2000, 5)) ** 3:
        limits = {"excess": challenger - baseline, "baseline": baseline, "complement": 1 - baseline}
        exact = math.sqrt(challenger) - math.sqrt(baseline)
        assert rule(**limits) == pytest.approx(exact, abs=1e-6)
        loose = {name: min(value + more / 5, 1) for (name, value), more in zip(limits.items(), slack, strict=True)}
        assert rule(**loose) >= exact


def read(columns, **options):
    return rc.read(columns, higher_is_better=True, label_column="y", numeric_predictions=True, **options)


def test_under_a_limit_no_model_beats_a_copy_of_itself():
    rng = np.random.default_rng(0)
    X, y = sample("accuracy", rng, 3000, [1.0])
    columns = {"y": y, "old": X[:, 0], "new": X[:, 0] + rng.normal(0, 1e-6, 3000)}
    options = {"max_miss_rate": 0.05, "baseline": "old", "pick": "new"}
    choice = rc.select(read(columns), prior={"old": 0.001, "new": 0.999}, **options)
    assert choice.improvement.claim.observed == 0
    assert "The baseline's threshold is" in " ".join(choice.summary().split())
    columns["old"] = np.where(rng.random(3000) < 0.02, np.nan, X[:, 0])
    with pytest.raises(rc.InputError, match="baseline, old, has gaps"):
        rc.select(read(columns, missing="worst"), **options)


def test_a_baseline_without_prior_mass_gets_a_threshold_and_verifies():
    X, y = sample("accuracy", np.random.default_rng(0), 400, [0.5, 1.5])
    result = rc.certify([model(0), model(1)], X, y, max_miss_rate=0.2, baseline=0, prior=[0, 1])
    assert result.improvement.guarantee > 0
    assert rc.verify(result, data=(X, y)).recomputed


def test_a_baseline_that_alone_reaches_the_limit_has_no_challenger():
    X, y = sample("accuracy", np.random.default_rng(0), 1000, [1.5, 0])
    choice = rc.select(read({"y": y, "old": X[:, 0], "new": X[:, 1]}), min_precision=0.8, baseline="old", tolerance=0)
    assert choice.best == "old"
    assert "It has no challenger" in " ".join(choice.summary().split())


@pytest.mark.parametrize("seed", range(5))
def test_a_flawless_challenger_has_a_gain_in_the_root_of_its_error(seed):
    errors = np.random.default_rng(seed).uniform(-1, 1, (300, 1)) * [1, 0]
    assert improvement("neg_root_mean_squared_error", errors, np.zeros(300), [0, 1]).guarantee > 0.25


def test_a_macro_average_of_recalls_leaves_out_no_task():
    columns = {"y": [1, 0] * 50 + [0] * 50, "task": ["a"] * 100 + ["rare"] * 50, "model": [1, 0] * 75}
    with pytest.raises(rc.InputError, match="undefined where task is 'rare'"):
        rc.select(read(columns, by="task"), scoring="recall", macro="task")
