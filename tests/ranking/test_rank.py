"""`rank`: its figures against oracles, its options, its refusals, and what verifying catches."""

import json
import pickle
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta, binomtest
from sklearn import metrics

import riskcert as rc
from riskcert.bounds.dirichlet_tail import log_p_value
from riskcert.certificate import problems, to_json, with_evidence
from riskcert.certificate.evaluator import evaluate
from riskcert.ranking import measuring, pairs
from riskcert.scores import Accuracy, score

RNG = np.random.default_rng(0)
SOLVED = RNG.random((300, 1)) + RNG.normal(0, 0.25, (300, 7)) < [0.5, 0.8, 0.3, 0.62, 0.78, 0.45, 0.7]
GRADED = (RNG.integers(0, 4, (200, 7)) + (RNG.random((200, 7)) < np.linspace(0, 1, 7))) / 4
TASKS = np.repeat(["x", "y", "z"], [150, 100, 50])


def shown_pairs(board):
    return {(a, b) for a, b in permutations(board.names, 2) if board.shown_better(a, b)}


def in_given_order(board):
    return board.to_frame().sort(pl.col("candidate").cast(int))


def textbook_holm(scores, p_value):
    p = {(a, b): p_value(scores[:, a] * 1.0 - scores[:, b]) for a, b in permutations(range(scores.shape[1]), 2)}
    shown = set()
    for pair in sorted(p, key=p.get):
        if p[pair] > 0.025 / (len(p) - len(shown)):
            break
        shown.add(pair)
    return shown


def test_results_of_0_or_1_get_exact_limits_and_sign_tests():
    board = rc.rank(scores=SOLVED)
    frame, right = in_given_order(board), SOLVED.sum(axis=0)
    assert frame.columns == ["candidate", "observed", "lower", "upper", "best_rank", "worst_rank"]
    assert frame["lower"].to_numpy() == pytest.approx(beta.ppf(0.05 / 28, right, 301 - right))
    assert frame["upper"].to_numpy() == pytest.approx(beta.isf(0.05 / 28, right + 1, 300 - right))

    def sign_test(leads):
        return binomtest(int(sum(leads > 0)), int(sum(leads != 0)), alternative="greater").pvalue

    expected = textbook_holm(SOLVED, sign_test)
    assert shown_pairs(board) == expected
    assert 10 < len(expected) == board.pairs_told_apart < 21
    assert frame["best_rank"].to_list() == [1 + sum(b == each for _, b in expected) for each in range(7)]
    assert frame["worst_rank"].to_list() == [7 - sum(a == each for a, _ in expected) for each in range(7)]
    assert set(board.could_be_best) == set(range(7)) - {b for _, b in expected}


def test_graded_results_get_the_full_dirichlet_test():
    def dirichlet_test(leads):
        return np.exp(log_p_value(coefficients=-leads, counts=np.ones(len(leads)), top=1))

    board = rc.rank(scores=GRADED)
    assert shown_pairs(board) == textbook_holm(GRADED, dirichlet_test)
    assert board.certificate.steps[-2].inputs["tested"]
    assert in_given_order(board)["upper"][0] == pytest.approx(rc.bounds.dirichlet(values=GRADED[:, 0], delta=0.05 / 28))


def test_without_room_for_histograms_fewer_pairs_are_told_apart(monkeypatch):
    full = shown_pairs(rc.rank(scores=GRADED))
    monkeypatch.setattr(pairs, "_LEVELS_OF_ALL_PAIRS", 0)
    assert shown_pairs(rc.rank(scores=GRADED)) < full


def test_direction_units_and_the_order_of_rows_change_nothing():
    board = rc.rank(scores=GRADED)
    mirrored = rc.rank(losses=5 - 4 * GRADED[::-1], value_range=(1, 5))
    assert shown_pairs(mirrored) == shown_pairs(board)
    assert mirrored.to_frame()["lower"].to_numpy() == pytest.approx(5 - 4 * board.to_frame()["upper"].to_numpy())
    assert rc.verify(board, data=GRADED[::-1]).recomputed


def test_a_group_counts_once():
    groups = np.arange(1200) // 6
    board = rc.rank(scores=np.repeat(GRADED, 6, axis=0), groups=groups)
    assert shown_pairs(board) == shown_pairs(rc.rank(scores=GRADED))
    assert (board.certificate.n_examples, board.certificate.facts.unit) == (200, "group")


@pytest.mark.parametrize("options", [{}, {"macro": TASKS}], ids=["mean", "macro"])
def test_a_gap_counts_against_every_claim(options):
    scores = SOLVED.astype(float)
    scores[::2, 1] = np.nan
    board = rc.rank(scores=scores, missing="worst", **options)
    worst, best = (rc.rank(scores=np.nan_to_num(scores, nan=value), **options) for value in (0, 1))
    assert in_given_order(board)["lower"][1] == pytest.approx(in_given_order(worst)["lower"][1])
    assert in_given_order(board)["upper"][1] == pytest.approx(in_given_order(best)["upper"][1])
    assert shown_pairs(board) <= shown_pairs(worst) & shown_pairs(best)
    assert shown_pairs(worst) - shown_pairs(board)
    assert "counts against the limit" in str(board.certificate)
    assert rc.verify(board, data=scores, **options).recomputed


@pytest.mark.parametrize("options", [{}, {"macro": TASKS}], ids=["mean", "macro"])
def test_candidates_that_were_left_out_are_paid_for(options):
    whole = rc.rank(scores=np.tile(SOLVED, 2), **options)
    part = rc.rank(scores=SOLVED, candidates_tried=14, **options)
    assert in_given_order(part)["lower"].to_list() == pytest.approx(in_given_order(whole)["lower"].to_list()[:7])
    assert rc.rank(scores=SOLVED, candidates_tried=10**6, **options).pairs_told_apart < part.pairs_told_apart
    assert "among the 7 candidates listed" in str(part)


def test_a_macro_average_weighs_the_tasks_equally():
    board = rc.rank(scores=SOLVED, macro=TASKS)
    means = np.mean([SOLVED[task == TASKS].mean(axis=0) for task in "xyz"], axis=0)
    assert in_given_order(board)["observed"].to_numpy() == pytest.approx(means)
    assert any(step.name.startswith("gap") for step in board.certificate.steps)


def test_a_macro_average_over_one_task_states_what_its_exact_limit_assumes():
    close = np.arange(400)[:, None] < [200, 230]
    assert "all-or-nothing" in str(rc.rank(scores=close, macro=["x"] * 400).certificate)


TRUTH = (RNG.random(400) < 0.3).astype(int)
NUMBERS = 1 / (1 + np.exp(RNG.normal(size=(400, 3)) * [0.4, 1, 4] - (2 * TRUTH[:, None] - 1)))
SCORES = {
    "accuracy": metrics.accuracy_score,
    "recall": metrics.recall_score,
    "precision": metrics.precision_score,
    "f1": metrics.f1_score,
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "roc_auc": metrics.roc_auc_score,
    "neg_brier_score": metrics.brier_score_loss,
    "neg_mean_absolute_error": metrics.mean_absolute_error,
    "neg_root_mean_squared_error": metrics.root_mean_squared_error,
}


def ranked_by(scoring, outputs, groups=None, **reading):
    columns = {"truth": TRUTH, **{str(column): pl.Series(outputs[:, column], nan_to_null=True) for column in range(3)}}
    if groups is not None:
        columns["customer"], reading["groups"] = groups, "customer"
    numeric = scoring.startswith(("neg", "roc"))
    table = rc.read(columns, higher_is_better=True, label_column="truth", numeric_predictions=numeric, **reading)
    return rc.rank(table, scoring=scoring, error_scale=1 if scoring.endswith("error") else None), table


@pytest.mark.parametrize("scoring", SCORES)
def test_every_score_is_limited_from_both_sides_and_gaps_count_against_each(scoring):
    outputs = NUMBERS.copy() if scoring.startswith(("neg", "roc")) else NUMBERS.round()
    board, table = ranked_by(scoring, outputs)
    frame = in_given_order(board)
    assert frame["observed"].to_list() == pytest.approx([SCORES[scoring](TRUTH, each) for each in outputs.T])
    assert ((frame["lower"] < frame["observed"]) & (frame["observed"] <= frame["upper"])).all()
    assert (frame["upper"] - frame["lower"]).max() < 0.35
    assert board.shown_better("0", "2")
    assert rc.verify(board.to_json(), data=table).recomputed

    outputs[::2, 0] = np.nan
    with_gaps, _ = ranked_by(scoring, outputs, missing="worst")
    row = in_given_order(with_gaps).row(0, named=True)
    for filling in (TRUTH, 1 - TRUTH):
        assert row["lower"] <= SCORES[scoring](TRUTH, np.where(np.isnan(outputs[:, 0]), filling, outputs[:, 0]))
        assert row["upper"] >= SCORES[scoring](TRUTH, np.where(np.isnan(outputs[:, 0]), filling, outputs[:, 0]))
    assert not with_gaps.shown_better("1", "0")


@pytest.mark.parametrize("scoring", ["precision", "f1", "f1_macro", "balanced_accuracy", "roc_auc"])
def test_scores_in_groups_are_limited_from_both_sides_and_gaps_count_against_each(scoring):
    groups = np.repeat(np.arange(200), [1, 3] * 100)
    outputs = NUMBERS.copy() if scoring == "roc_auc" else NUMBERS.round()
    board, table = ranked_by(scoring, outputs, groups)
    frame = in_given_order(board)
    assert ((frame["lower"] < frame["observed"]) & (frame["observed"] <= frame["upper"])).all()
    assert frame["upper"][2] < 0.9
    assert board.shown_better("0", "2")
    assert rc.verify(board.to_json(), data=table).recomputed

    is_gap = np.arange(400) % 2 == 0
    outputs[is_gap, 2] = np.nan
    with_gaps, table = ranked_by(scoring, outputs, groups, missing="worst")
    assert rc.verify(with_gaps.to_json(), data=table).recomputed
    outputs[is_gap, 2] = TRUTH[is_gap]
    at_best, _ = ranked_by(scoring, outputs, groups)
    assert in_given_order(with_gaps)["upper"][2] == pytest.approx(in_given_order(at_best)["upper"][2], abs=0.03)


def test_the_upper_limit_on_precision_in_groups_of_one_is_the_exact_binomial_one():
    board, _ = ranked_by("precision", NUMBERS.round(), np.arange(400))
    flagged = TRUTH[NUMBERS[:, 2].round() == 1]
    exact = beta.ppf(1 - 0.05 / 12, flagged.sum() + 1, len(flagged) - flagged.sum())
    assert in_given_order(board)["upper"][2] == pytest.approx(exact, abs=1e-6)


def test_too_many_candidates_for_limits_on_their_gaps_are_told_apart_by_their_own_limits(monkeypatch):
    assert ranked_by("f1", NUMBERS.round())[0].certificate.evidence["board"]["route"] == "gaps"
    monkeypatch.setattr(measuring, "_MOST_BY_GAPS", 2)
    board, table = ranked_by("f1", NUMBERS.round())
    assert board.certificate.evidence["board"]["route"] == "limits"
    assert board.shown_better("0", "2")
    assert rc.verify(board.to_json(), data=table).recomputed


def test_a_candidate_whose_score_is_undefined_may_have_any_rank(tmp_path):
    board, _ = ranked_by("precision", NUMBERS.round() * [1, 0, 1])
    assert board.to_frame().row(-1) == ("1", None, 0.0, 1.0, 1, 3)
    assert "undefined" in str(board)
    assert rc.verify(board.to_json())
    board.report(tmp_path / "page.html")
    with pytest.raises(rc.InputError, match="undefined for every candidate"):
        ranked_by("precision", NUMBERS * 0)


def test_a_score_that_changes_its_limit_does_not_inherit_the_other_one(monkeypatch):
    class Changed(Accuracy):
        def limit(self, rows, terms):
            return super().limit(rows, terms)

    monkeypatch.setitem(score.NAMED, "changed", Changed)
    with pytest.raises(rc.InputError, match="one side only"):
        ranked_by("changed", NUMBERS.round())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": SOLVED[:, :1]}, "only one candidate"),
        ({"scores": np.ones((3, 501))}, "at most 500"),
        ({"scores": SOLVED, "scoring": ["f1", "recall"]}, "one score"),
        ({"scores": SOLVED, "scoring": "f1"}, "table of predictions"),
        ({"scores": SOLVED, "candidates_tried": 3}, "at least the 7"),
        ({"scores": [[1, np.nan], [0, 1]]}, "has no value"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.rank(**options)


def test_too_many_results_slices_and_unknown_names_are_refused(monkeypatch):
    with pytest.raises(rc.InputError, match="no claims about slices"):
        rc.rank(rc.read({"task": TASKS, "a": SOLVED[:, 0], "b": SOLVED[:, 1]}, higher_is_better=True, by="task"))
    with pytest.raises(rc.InputError, match="not a candidate"):
        rc.rank(scores={"a": SOLVED[:, 0], "b": SOLVED[:, 1]}).shown_better("a", "c")
    monkeypatch.setattr(measuring, "_MOST_RESULTS", 2000)
    with pytest.raises(rc.InputError, match="2,100 results"):
        rc.rank(scores=SOLVED)


def test_a_ranking_survives_pickling():
    board = rc.rank(scores=SOLVED)
    text = str(board)
    assert b"Board" not in pickle.dumps(board)
    assert str(pickle.loads(pickle.dumps(board))) == text


def edited(certificate, name, *, delta=None, **inputs):
    """With one step changed and worked out again, under a new checksum."""

    def redone(step):
        step = replace(step, inputs={**step.inputs, **inputs}, delta=delta or step.delta)
        return replace(step, output=evaluate(step.rule, step.inputs, step.delta, []))

    steps = tuple(redone(step) if step.name == name else step for step in certificate.steps)
    return with_evidence(replace(certificate, steps=steps), {})


def faults(certificate):
    return " ".join(problems([certificate]))


def test_a_payment_that_is_left_out_does_not_verify():
    certificate = rc.rank(scores=SOLVED, candidates_tried=20).certificate
    assert "do not pay for all the pairs of 20" in faults(edited(certificate, "tests", n_candidates=7))
    # The ledger has room for these shares, since it holds no lines for the candidates or pairs that are not there.
    assert "need a failure probability" in faults(edited(certificate, "loss 0", delta=0.05 / 28))
    by_gaps = rc.rank(scores=SOLVED, macro=TASKS).certificate
    assert "need a failure probability" in faults(edited(by_gaps, by_gaps.steps[-2].name, delta=0.002))


def test_a_forged_table_does_not_verify_even_without_the_data():
    board = rc.rank(scores=SOLVED)
    certificate = board.certificate
    tests, ranks = (step.inputs for step in certificate.steps[-2:])
    assert "ranks are not those" in faults(edited(certificate, "ranks", worst_ranks=ranks["worst_ranks"][::-1]))
    more_wins = (tests["gain"][0] + 1, *tests["gain"][1:])
    assert "does not rest on their observed" in faults(edited(certificate, "tests", gain=more_wins))
    flattering = {**certificate.evidence["board"], "observed": [0.1] * 7}
    assert "does not rest on the observed" in faults(with_evidence(certificate, {"board": flattering}))
    with pytest.raises(ValueError, match="does not tell apart"):
        edited(certificate, "tests", harm=tests["gain"][:1] + tests["harm"][1:])
    table = json.loads(board.to_json())["table"]
    table[0]["worst_rank"] = 1
    assert "'table' is not what" in str(rc.verify(to_json([certificate], {"table": table})))


def test_the_rules_of_a_ranking_serve_no_other_certificate():
    stray = rc.rank(scores=SOLVED[:, :2]).certificate.steps[-1]
    pick = rc.select(scores=SOLVED, method="occam").certificate
    assert "records the kind" in faults(with_evidence(replace(pick, steps=(stray, *pick.steps)), {}))


def test_other_names_or_other_results_do_not_verify_with_the_data():
    certificate = rc.rank(scores=SOLVED).certificate
    renamed = with_evidence(certificate, {"board": {**certificate.evidence["board"], "names": [*"6543210"]}})
    assert "another value for 'board'" in str(rc.verify(renamed, data=SOLVED))
    assert not rc.verify(certificate, data=SOLVED[:, ::-1])
