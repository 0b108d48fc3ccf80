"""What `fit` does with a model's scores: a tuned threshold, the log loss, and `predict_proba`."""

import numpy as np
import polars as pl
import pytest
from sklearn.svm import SVC

import riskcert as rc
from riskcert.autofit import FitOptions, fit_table, training

pytestmark = pytest.mark.usefixtures("few_candidates")
FIT = ("fit", "loans.csv", "--target", "outcome", "--out", "model", "--random-state", 0)
F1 = "--scoring f1 --positive-class bad"


@pytest.mark.parametrize(
    ("words", "is_tuned"),
    [
        (F1, True),
        ("--scoring recall_macro", True),
        (f"{F1} --no-tune-threshold", False),
        (f"{F1} --max-miss-rate 0.4", False),
        ("--scoring accuracy --scoring balanced_accuracy", False),
        ("--scoring balanced_accuracy --target region", False),
    ],
)
def test_the_threshold_is_tuned_by_default_where_it_can_be(run, loans, words, is_tuned):
    loans(300).write_csv("loans.csv")
    target = () if "--target" in words else FIT[2:4]
    done = run(*FIT[:2], *target, *FIT[4:], *words.split())
    assert done.status == 0, done.err
    assert ("threshold was tuned" in " ".join(done.out.split())) == is_tuned
    assert rc.verify("model", data="loans.csv").recomputed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--tune-threshold", "needs --scoring f1 or --scoring balanced_accuracy"),
        ("--tune-threshold --model tree", "only with --model search"),
        ("--scoring neg_log_loss", "Give --error-scale"),
    ],
)
def test_bad_options_are_refused(run, loans, words, message):
    loans(100).write_csv("loans.csv")
    assert message in " ".join(run(*FIT, *words.split()).err.split())


def test_the_log_loss_takes_an_error_scale_and_still_predicts_classes(run, loans):
    loans(300).write_csv("loans.csv")
    done = run(*FIT, "--scoring", "neg_log_loss", "--error-scale", 4, "--per-class")
    assert "log loss (clipped at 4)" in " ".join(done.out.split())
    assert rc.verify("model", data="loans.csv").recomputed
    assert not rc.check("model", loans(200, seed=1)).breached


@pytest.mark.parametrize("words", [F1, "--model tree"])
def test_a_loaded_model_gives_the_probabilities_that_the_command_writes(run, loans, words):
    loans(300).write_csv("loans.csv")
    run(*FIT, *words.split())
    run("predict", "model", "loans.csv", "--probabilities", "--out", "out.csv")
    model = rc.load("model")
    written = pl.read_csv("out.csv").select(f"probability_{label}" for label in model.classes_)
    np.testing.assert_allclose(model.predict_proba(loans(300)), written.to_numpy())


def test_a_model_without_probabilities_says_how_to_get_one(loans, monkeypatch):
    monkeypatch.setattr(training, "candidates", lambda *_: {"kernel machine": SVC()})
    model = fit_table(loans(100).drop("age"), FitOptions(target="outcome", random_state=0))
    with pytest.raises(AttributeError, match="kernel machine.*neg_brier_score"):
        model.predict_proba(loans(10))
