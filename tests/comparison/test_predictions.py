"""Comparisons of predictions in which a score is undefined, or some predictions are missing."""

import numpy as np
import polars as pl
import pytest

import riskcert as rc

ROW = np.arange(600)
TRUTH = (ROW % 5 == 0).astype(float)
OLD = np.where(ROW % 7 == 1, 1 - TRUTH, TRUTH)
NEW = np.where(ROW % 11 == 1, 1 - TRUTH, TRUTH)


def compare(columns, scoring, *, grouped=False, **options):
    frame = pl.DataFrame({"truth": TRUTH, **columns}).fill_nan(None).cast(pl.Int64)
    if grouped:
        frame, options = frame.with_columns(customer=ROW // 3), {**options, "groups": "customer"}
    table = rc.read(frame, higher_is_better=True, label_column="truth", **options)
    return rc.compare(table, baseline="old", scoring=scoring, tolerance=0.02)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("silent", [["new"], ["old"], ["old", "new"]])
def test_the_precision_of_a_model_that_flags_nothing_is_not_compared(silent, grouped):
    columns = {"old": OLD, "new": NEW} | dict.fromkeys(silent, 0 * TRUTH)
    with pytest.raises(rc.InputError, match=r"of new cannot be compared with that of old: .* never predicts"):
        compare(columns, "precision", grouped=grouped)


def test_another_challenger_takes_the_place_of_one_that_flags_nothing():
    assert compare({"old": OLD, "silent": 0 * TRUTH, "new": NEW}, "precision").challenger == "new"


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    "scoring", ["accuracy", "recall", "precision", "f1", "f1_macro", "balanced_accuracy", "roc_auc", "neg_brier_score"]
)
def test_the_two_scores_count_gaps_as_the_gain_does(scoring, grouped):
    is_gap = ROW % 4 == 0
    result = compare({"old": np.where(is_gap, np.nan, OLD), "new": NEW}, scoring, grouped=grouped, missing="worst")
    difference = result.challenger_score - result.baseline_score
    assert (-difference if scoring == "neg_brier_score" else difference) == pytest.approx(result.observed)
    filled = compare({"old": np.where(is_gap, TRUTH, OLD), "new": NEW}, scoring, grouped=grouped)
    # A missing score counts as beyond all others, so it breaks the ties that a filled one has.
    if scoring == "roc_auc":
        assert result.baseline_score > filled.baseline_score
    else:
        assert result.baseline_score == pytest.approx(filled.baseline_score)


@pytest.mark.parametrize(("positive", "negative"), [("yes", "no"), ("No", "Yes"), ("TRUE", "FALSE")])
def test_the_positive_class_may_be_named_as_the_file_spells_it(tmp_path, positive, negative):
    columns = {"truth": TRUTH, "old": OLD, "new": NEW}
    path = tmp_path / "predictions.csv"
    pl.DataFrame({name: np.where(each, positive, negative) for name, each in columns.items()}).write_csv(path)
    table = rc.read(path, higher_is_better=True, label_column="truth")
    result = rc.compare(table, baseline="old", scoring="recall", positive_class=positive)
    assert result.challenger_score == pytest.approx(NEW[TRUTH == 1].mean())


def test_labels_of_one_class_are_named_as_the_cause(tmp_path):
    path = tmp_path / "predictions.csv"
    pl.DataFrame({"truth": "spam", "old": np.where(OLD, "junk", "ham")}).write_csv(path)
    with pytest.raises(rc.InputError, match="whose first rows hold only 'spam'"):
        rc.read(path, higher_is_better=True, label_column="truth")
