"""No threshold flags a score of minus infinity or a gap, so no limit may count on it."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr

import riskcert as rc
from harness import assert_covers


@pytest.mark.parametrize("worst", [-np.inf, np.nan, -1.7e308], ids=str)
@pytest.mark.parametrize(("option", "side"), [("max_miss_rate", 1), ("max_false_positive_rate", 0)])
def test_a_limit_where_many_rows_have_no_finite_score(option, side, worst):
    def trial_with(share):
        def trial(rng):
            label = np.arange(600) % 2
            scores = rng.normal(size=600) + 2 * (label == side)
            scores[(label == side) & (rng.random(600) < share)] = worst
            sign = 1 if side else -1
            frame = pl.DataFrame({"label": label, "model": sign * scores})
            table = rc.read(
                frame, higher_is_better=True, label_column="label", numeric_predictions=True, missing="worst"
            )
            choice = rc.select(table, **{option: 0.1})
            return [(choice.certificates[1].bound, share + (1 - share) * ndtr(sign * choice.threshold - 2))]

        return trial

    assert_covers(trial_with(0.02), confidence_level=0.95, trials=15)
    with pytest.raises(rc.InputError, match=f"No threshold.* Too many rows of class '{side}'"):
        trial_with(0.3)(np.random.default_rng(0))


@pytest.mark.parametrize(("option", "side"), [("max_miss_rate", 1), ("max_false_positive_rate", 0)])
def test_a_model_with_many_infinite_scores_gets_no_threshold(option, side):
    rng, label = np.random.default_rng(0), np.arange(600) % 2
    scores = rng.normal(size=600) + 2 * label
    X = np.column_stack([scores, (label == side) & (rng.random(600) < 0.3)])
    model = SimpleNamespace(classes_=[0, 1])
    model.decision_function = lambda X: np.where(X[:, 1], -np.inf if side else np.inf, X[:, 0])
    with pytest.raises(rc.InputError, match=f"No threshold.* Too many rows of class {side}"):
        rc.certify(model, X, label, **{option: 0.1})


def test_a_gap_is_the_worst_score_and_so_ties_with_an_infinite_one_in_an_auc():
    frame = pl.DataFrame({"label": [1, 1, 0, 0], "model": [None, 1.0, -np.inf, -np.inf]})
    table = rc.read(frame, higher_is_better=True, label_column="label", numeric_predictions=True, missing="worst")
    assert rc.select(table, scoring="roc_auc").certificate.claim.observed == 0.25
