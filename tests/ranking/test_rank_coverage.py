"""In worlds with known scores, all of a ranking holds together as often as it says."""

import numpy as np
import pytest
from scipy.stats import norm

import riskcert as rc
from harness import assert_covers, assert_covers_exactly
from riskcert.bounds import ranks

LEVEL = 0.6


def claims(board, truth):
    """As (bound, what it bounds). Equal candidates may stand in any order, so each one's range must hold them all."""
    truth = np.asarray(truth)
    for name, _, lower, upper, best, worst in board.to_frame().iter_rows():
        own = truth[int(name)]
        yield from [(upper, own), (-lower, -own), (-best, -1 - np.sum(truth > own)), (worst, np.sum(truth >= own))]


def equal_candidates(rng):
    return claims(rc.rank(scores=rng.random((60, 6)) < 0.5, confidence_level=LEVEL), [0.5] * 6)


def equal_means_of_unlike_laws(rng):
    """The second is nearly always ahead, and now and then far behind."""
    scores = np.column_stack([np.full(30, 0.81), 0.9 * (rng.random(30) < 0.9), rng.beta(8.1, 1.9, 30)])
    return claims(rc.rank(scores=scores, confidence_level=LEVEL), [0.81] * 3)


def equal_in_groups(rng):
    scores = np.repeat(rng.random((15, 3)) < 0.5, 20, axis=0)
    return claims(rc.rank(scores=scores, groups=np.arange(300) // 20, confidence_level=LEVEL), [0.5] * 3)


def equal_macro_averages(rng):
    tasks = np.repeat([0, 1], [150, 50])
    scores = rng.random((200, 2)) < np.array([[0.8, 0.4], [0.2, 0.6]])[tasks]
    return claims(rc.rank(scores=scores, macro=tasks, confidence_level=LEVEL), [0.5] * 2)


def equal_behind_gaps(rng):
    scores = 1.0 * (rng.random((80, 2)) < 0.6)
    scores[(scores[:, 0] == 1) & (rng.random(80) < 0.5), 0] = np.nan
    return claims(rc.rank(scores=scores, missing="worst", confidence_level=LEVEL), [0.6] * 2)


@pytest.mark.parametrize(
    "trial", [equal_candidates, equal_means_of_unlike_laws, equal_in_groups, equal_macro_averages, equal_behind_gaps]
)
def test_ranks_among_exactly_equal_candidates(trial):
    assert_covers(trial, confidence_level=LEVEL, trials=20)


def test_the_simulation_fails_without_the_payment_for_all_pairs(monkeypatch):
    monkeypatch.setattr(ranks, "holm_level", lambda *, delta, **_: delta)
    with pytest.raises(AssertionError, match="trials failed"):
        assert_covers(equal_candidates, confidence_level=LEVEL, trials=20)


def test_every_small_sample_of_two_equal_candidates():
    def judge(sample):
        return claims(rc.rank(scores=sample, confidence_level=0.8), [0.5, 0.5])

    assert_covers_exactly(judge, [[1, 0], [0, 1]], [0.5, 0.5], n=25, confidence_level=0.8)


@pytest.mark.parametrize(("scoring", "truth"), [("f1", 0.48 / 0.68), ("roc_auc", norm.cdf(0.5**0.5))])
def test_equal_candidates_by_a_score_that_is_no_mean(scoring, truth):
    def trial(rng):
        label = (rng.random(120) < 0.3).astype(int)
        if scoring == "f1":
            said = {name: label ^ (rng.random(120) < 0.2) for name in "01"}
        else:
            said = {name: label + rng.normal(size=120) for name in "01"}
        reading = {"label_column": "label", "numeric_predictions": scoring != "f1"}
        table = rc.read({"label": label, **said}, higher_is_better=True, **reading)
        return claims(rc.rank(table, scoring=scoring, confidence_level=0.8), [truth] * 2)

    assert_covers(trial, confidence_level=0.8, trials=10)


@pytest.mark.parametrize(
    ("scoring", "truth"),
    [("precision", 0.24 / 0.38), ("balanced_accuracy", 0.8), ("f1_macro", (0.48 / 0.68 + 1.12 / 1.32) / 2)],
)
def test_equal_candidates_by_a_ratio_in_groups_of_copies(scoring, truth):
    def trial(rng):
        label = (rng.random(60) < 0.3).astype(int)
        columns = {"label": label, **{name: label ^ (rng.random(60) < 0.2) for name in "01"}, "group": np.arange(60)}
        copies = {name: np.repeat(column, 10) for name, column in columns.items()}
        table = rc.read(copies, higher_is_better=True, label_column="label", groups="group")
        return claims(rc.rank(table, scoring=scoring, confidence_level=0.8), [truth] * 2)

    assert_covers(trial, confidence_level=0.8, trials=10)
