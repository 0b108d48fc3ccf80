"""`select` on a table of predictions gives what `certify` gives for the same models."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from harness import check_contract
from riskcert.cli import main

RNG = np.random.default_rng(0)
y = (RNG.random(600) < 0.2).astype(int)
SCORES = RNG.normal(np.outer(2 * y - 1, [0.5, 1.2, 1])).round(1)
NAMES, TOPICS = ["a", "b", "c"], np.array(["x", "y"] * 300)
ERRORS = {"neg_root_mean_squared_error": 2.0, "neg_mean_absolute_error": 2.0}


def outputs(scoring):
    return SCORES if scoring in ("roc_auc", *ERRORS) else (SCORES > 0).astype(int)


def frame(scoring):
    return pl.DataFrame({"label": y, **dict(zip(NAMES, outputs(scoring).T, strict=True))})


def read(table, **options):
    return rc.read(table, higher_is_better=True, label_column="label", **options)


@pytest.mark.parametrize(
    "scoring", ["precision", "recall", "f1", "balanced_accuracy", "roc_auc", "neg_root_mean_squared_error"]
)
def test_it_agrees_with_certify_and_verifies_against_its_file(scoring, tmp_path, capsys):
    def model(j):
        classes = {} if scoring in ERRORS else {"classes_": [0, 1]}
        return SimpleNamespace(predict=lambda X: X[:, j], decision_function=lambda X: X[:, j], **classes)

    models, scale = {name: model(j) for j, name in enumerate(NAMES)}, ERRORS.get(scoring)
    expected = rc.certify(
        models, outputs(scoring), y, scoring=scoring, error_scale=scale, by=TOPICS, candidates_tried=5
    )
    frame(scoring).with_columns(topic=TOPICS).write_csv(table := tmp_path / "predictions.csv")
    words = f"--label-column label --by topic --scoring {scoring} --candidates-tried 5" + " --error-scale 2" * bool(
        scale
    )
    assert (
        main(
            [
                "select",
                str(table),
                *words.split(),
                "--out",
                str(tmp_path / "out.json"),
                "--report",
                str(tmp_path / "r.html"),
            ]
        )
        == 0
    )
    assert "Always answering" in capsys.readouterr().out
    outcome = rc.verify(tmp_path / "out.json", data=table)
    assert outcome.recomputed
    assert outcome.certificates[0].claim.subject == expected.best
    assert [each.bound for each in outcome.certificates] == pytest.approx(
        [each.bound for each in expected.certificates]
    )
    check_contract(*outcome.certificates)
    frame(scoring).with_columns(topic=TOPICS, label=np.roll(y, 1)).write_csv(table)
    assert not rc.verify(tmp_path / "out.json", data=table)


@pytest.mark.parametrize("scoring", ["precision", "recall", "f1", "balanced_accuracy", "roc_auc"])
def test_a_gap_counts_as_the_wrong_answer(scoring):
    def selected(fill):
        table = frame(scoring).select("label", b=pl.when(pl.int_range(600) < 40).then(fill).otherwise("b"))
        return rc.select(read(table, missing="worst", numeric_predictions=True), scoring=scoring).certificate

    wrong = 1 - pl.col("label")
    assert selected(None).bound == pytest.approx(selected(200 * wrong - 100 if scoring == "roc_auc" else wrong).bound)


@pytest.mark.parametrize(
    ("option", "value"), [("min_precision", 0.6), ("max_miss_rate", 0.3), ("max_false_positive_rate", 0.1)]
)
def test_a_threshold_is_set_by_the_command_and_verifies(option, value, tmp_path, capsys):
    table = tmp_path / "scores.csv"
    frame("roc_auc").with_columns(topic=TOPICS).write_csv(table)
    words = f"--label-column label --by topic --{option.replace('_', '-')} {value}".split()
    out, report = tmp_path / "out.json", tmp_path / "report.html"
    assert main(["select", str(table), *words, "--out", str(out), "--report", str(report)]) == 0
    assert "gives a precision of" in " ".join(capsys.readouterr().out.split())
    assert rc.verify(out, data=table).recomputed
    with pytest.raises(rc.InputError, match="No threshold is shown"):
        rc.select(read(frame("roc_auc")[:25], numeric_predictions=True), **{option: value})


def test_the_positive_class_is_named_as_the_user_has_it():
    def bound(table, label):
        return rc.select(read(table), scoring="recall", positive_class=label, pick="a").certificate.bound

    words = frame("f1").select(pl.all().replace_strict({0: "ham", 1: "spam"}))
    assert (
        bound(words, "ham")
        == bound(frame("f1"), 0)
        == bound(frame("f1").cast(pl.Boolean), False)
        != bound(words, "spam")
    )
    with pytest.raises(rc.InputError, match="needs positive_class"):
        bound(words, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "f1", "could_be_best": True}, "cannot go with could_be_best"),
        ({"scoring": "f1", "method": "gibbs"}, "method gibbs"),
        ({"scoring": "roc_auc", "min_precision": 0.8}, "A threshold does not change"),
        ({"scoring": ["f1", "roc_auc"]}, "Make two calls"),
        ({"max_miss_rate": 0.3, "limit_each_slice": True}, "needs by"),
        ({"max_miss_rate": 0.1, "min_precision": 0.8}, "each set the threshold"),
        ({"scoring": "r2"}, "cannot be certified"),
        ({"scoring": "luck"}, "scoring must be one of"),
        ({"scoring": "f1", "error_scale": 1}, "is for classifiers"),
        ({"scoring": "neg_mean_absolute_error"}, "Give error_scale"),
    ],
)
def test_options_that_do_not_suit_are_refused(options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.select(read(frame("f1")), **options)


def test_a_brier_score_needs_probabilities():
    with pytest.raises(rc.InputError, match="column of a holds .* which is no probability"):
        rc.select(read(frame("roc_auc"), numeric_predictions=True), scoring="neg_brier_score")


def test_results_that_are_no_predictions_are_refused():
    with pytest.raises(rc.InputError, match="--label-column"):
        rc.select(scores=outputs("f1"), scoring="f1")


def test_a_score_that_counts_fewer_rows_than_the_table_says_so():
    frame = pl.DataFrame({"label": [1] * 50 + [0] * 150, "a": [1] * 40 + [0] * 160})
    choice = rc.select(rc.read(frame, higher_is_better=True, label_column="label"), scoring="recall")
    assert "no mean over all 200 certifying rows: its margin rests on 50." in choice.summary()
