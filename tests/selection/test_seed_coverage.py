"""Certificates that use random numbers hold on rows sorted by their results, and on small samples, at a fixed seed."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtri
from scipy.stats import binom

import riskcert as rc
from harness import assert_covers, sorted_by_results, violations, worst_failure_probability
from riskcert.certificate import recipe
from riskcert.data.loss_table import LossTable
from riskcert.data.seeds import Seed
from riskcert.selection import localising

LEVEL = 0.7
SCORER = SimpleNamespace(decision_function=lambda X: X[:, 0], predict=lambda X: (X[:, 0] > 0) * 1, classes_=[0, 1])


def select_by_score(label, predictions, **options):
    frame = pl.DataFrame({"label": label, "model": predictions})
    table = rc.read(frame, higher_is_better=True, label_column="label", numeric_predictions=True)
    return rc.select(table, **options)


def sorted_auc(rng):
    label = np.arange(348 + 696) < 348
    scores = rng.normal(size=len(label)) + math.sqrt(2) * ndtri(0.97) * label
    order = np.argsort(-scores)
    return [(select_by_score(label[order] * 1, scores[order], scoring="roc_auc").certificate.bound, 0.03)]


def test_an_auc_on_rows_sorted_by_score():
    assert violations(sorted_auc, 100) <= 5


def test_the_harness_catches_constant_matchings(monkeypatch):
    monkeypatch.setattr(recipe, "CURRENT", replace(recipe.CURRENT, hashed_seeds=False))
    assert violations(sorted_auc, 100) >= 10


def test_an_auc_ignores_the_order_of_the_rows_and_the_scale_of_the_scores():
    rng = np.random.default_rng(0)
    label = (rng.random(400) < 0.2) * 1
    scores, order = rng.normal(size=400) + label, rng.permutation(400)
    first = select_by_score(label, scores, scoring="roc_auc").certificate
    second = select_by_score(label[order], np.exp(scores[order]), scoring="roc_auc").certificate
    assert first.steps[0].rule == "localised_bet"
    assert first.bound == pytest.approx(second.bound, abs=1e-12)


@pytest.mark.parametrize(
    ("rule", "graded", "options"),
    [
        ("localised_binomial", False, {}),
        ("localised_bet", True, {}),
        ("localised_draw", False, {"method": "draw", "random_state": 0}),
        ("drawn_occam_bentkus", True, {"method": "draw", "random_state": 0}),
    ],
)
def test_a_pick_on_sorted_rows(rule, graded, options):
    def trial(rng):
        losses = rng.beta(0.3, 0.3, (80, 24)) if graded else rng.random((80, 16)) < 0.5
        certificate = rc.select(losses=sorted_by_results(losses), confidence_level=LEVEL, **options).certificate
        assert certificate.steps[0].rule == rule
        return [(certificate.bound, 0.5)]

    assert_covers(trial, confidence_level=LEVEL, trials=60)


def test_a_given_seed_does_not_always_draw_the_same_rank():
    def rank_drawn(seed):
        means = np.sort(np.random.default_rng(seed).normal(0.5, 0.001, 64))
        return rc.select_from_means(losses=means, n_examples=100, method="draw", random_state=0).best

    assert len({rank_drawn(seed) for seed in range(20)}) > 8


def test_a_comparison_on_sorted_rows():
    def trial(rng):
        losses = rng.beta(0.3, 0.3, (80, 2))
        losses = losses[np.argsort(losses[:, 0] - losses[:, 1])]
        result = rc.compare(losses=losses, baseline=0, confidence_level=LEVEL)
        assert result.certificate.steps[0].rule == "dirichlet_excess"
        return [(-result.lower, 0), (result.upper, 0)]

    assert_covers(trial, confidence_level=LEVEL, trials=60)


def test_a_clipped_error_on_sorted_rows():
    def trial(rng):
        options = {"scoring": "neg_mean_absolute_error", "error_scale": 1, "confidence_level": LEVEL}
        choice = select_by_score(np.zeros(80), np.sort(rng.beta(0.3, 0.3, 80)), **options)
        return [(choice.certificate.bound, 0.5)]

    assert_covers(trial, confidence_level=LEVEL, trials=60)


def test_fitted_models_on_sorted_rows():
    models = [SimpleNamespace(predict=lambda X, j=j: X[:, j]) for j in range(4)]

    def trial(rng):
        X = sorted_by_results(rng.beta(0.3, 0.3, (80, 4)))
        result = rc.certify(models, X, np.zeros(80), error_scale=1, baseline=0, confidence_level=LEVEL)
        return [(result.certificate.bound, 0.5), (result.improvement.bound, 0)]

    assert_covers(trial, confidence_level=LEVEL, trials=40)


def test_a_race_on_sorted_examples():
    def trial(rng):
        examples = sorted_by_results(rng.beta(0.3, 0.3, (80, 2))).tolist()
        options = {"budget": 160, "higher_is_better": False, "confidence_level": LEVEL}
        race = rc.race(evaluate=lambda j, row: row[j], candidates=[0, 1], examples=examples, random_state=0, **options)
        return [(race.certificate.bound, 0.5)]

    assert_covers(trial, confidence_level=LEVEL, trials=40)


@pytest.mark.parametrize("held", [True, False], ids=["held in memory", "streamed"])
def test_the_rows_kept_of_a_sorted_table_are_as_lucky_as_random_ones(held, monkeypatch):
    if not held:
        monkeypatch.setattr(localising, "_HELD_BINARY_CELLS", 0)

    def luck(number):
        losses = sorted_by_results(np.random.default_rng(number).random((20_000, 3)) < 0.5)
        table, best = LossTable.of(losses), losses.sum(axis=0).argmin()
        rows, _ = localising._shuffled_rows(table, 600, Seed(0, hashed=True))
        return (rows[:, best].mean() - table.means[best]) / (0.5 / math.sqrt(600))

    found = [luck(number) for number in range(60)]
    assert abs(np.mean(found)) < 0.4
    assert 0.75 < np.std(found) < 1.25


@pytest.mark.parametrize(
    ("outcomes", "n", "steps"),
    [
        *(([[0, 0], [0, 1], [1, 0], [1, 1]], n, 30) for n in (3, 6, 7)),
        *(([[0, 1], [1, 0]], n, 1000) for n in (11, 20, 35)),
        ([[0, 1, 1], [1, 0, 1], [1, 1, 0]], 6, 90),
        *(([[0.01, 0.99], [0.99, 0.01]], n, 1000) for n in (4, 20)),
        ([[0.01], [0.99]], 9, 1000),
    ],
    ids=str,
)
def test_every_small_sample_of_a_selection(outcomes, n, steps):
    def bounds_of(sample):
        return rc.select(losses=sample).to_frame()["guarantee"].to_numpy()

    assert 0.01 < worst_failure_probability(bounds_of, lambda world: world @ outcomes, outcomes, n, steps) <= 0.05


@pytest.mark.parametrize("n", [4, 10])
def test_every_small_sample_of_a_comparison(n):
    outcomes = np.array([[0.01, 0.99], [0.5, 0.5], [0.99, 0.01]])

    def bounds_of(sample):
        result = rc.compare(losses=sample, baseline=0)
        return -result.lower, result.upper

    def risks_of(world):
        gain = world @ (outcomes[:, 0] - outcomes[:, 1])
        return -gain, gain

    assert 0.01 < worst_failure_probability(bounds_of, risks_of, outcomes, n, 90) <= 0.05


def test_every_small_sample_of_an_auc():
    """Four positives and eight negatives score 0 or 1."""
    few, many = 4, 8
    chances = np.linspace(0, 1, 101)
    high, low = np.meshgrid(chances, chances)
    true_loss = 0.5 - (high - low) / 2
    failure = np.zeros_like(true_loss)
    for up in range(few + 1):
        for down in range(many + 1):
            scores = np.r_[np.arange(few) < up, np.arange(many) < down] * 1.0
            result = rc.certify(SCORER, scores[:, None], (np.arange(few + many) < few) * 1, scoring="roc_auc")
            chance = binom.pmf(up, few, high) * binom.pmf(down, many, low)
            failure += chance * (result.certificate.bound < true_loss)
    assert 0.001 < failure.max() <= 0.05
