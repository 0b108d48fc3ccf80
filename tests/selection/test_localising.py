"""The default pays only for the rivals that had a chance, wherever that is proved, and for all of them elsewhere."""

import json
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from harness import assert_covers
from riskcert.bounds.localised import bets, tails
from riskcert.certificate import with_evidence
from riskcert.data import loss_table
from riskcert.readers import kept
from riskcert.selection import localising

KINDS = pytest.mark.parametrize("graded", [False, True], ids=["0-1", "graded"])


def leaderboard(graded, n=300, size=30, seed=0):
    rng = np.random.default_rng(seed)
    hardness = rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(n, size)) + np.linspace(-0.8, 2, size)
    return np.clip(0.5 + hardness / 4, 0, 1).round(2) if graded else (hardness > 0).astype(float)


def rule_of(choice):
    return choice.certificate.steps[0].rule


def margin(choice):
    return choice.certificate.bound - choice.certificate.claim.observed


@KINDS
def test_the_same_pick_has_a_tighter_bound_and_says_what_it_paid(graded):
    losses = leaderboard(graded)
    choice, plain = rc.select(losses=losses), rc.select(losses=losses, method="occam")
    assert rule_of(choice) == ("localised_bet" if graded else "localised_binomial")
    assert [each.steps[0].delta for each in choice.certificates] == pytest.approx([0.0475, 0.0025])
    assert choice.best == plain.best
    assert margin(choice) < 0.9 * margin(plain)
    assert 1 <= (paid := choice.certificate.evidence["paid_for"]) < 15
    assert f"the 30 candidates widen the margin only as much as {round(paid)}." in str(choice)
    assert "Weights" not in str(choice)
    assert "Weights" in str(rc.select(losses=losses, method="gibbs"))
    parts = dict(choice._content(detailed=False).margin)
    assert len(parts) == 3
    assert sum(parts.values()) == pytest.approx(margin(choice))
    alone = rc.select(losses=losses[:, choice.best])
    if not graded:  # A lone graded candidate gets another bound.
        assert parts["having only 300 examples"] == pytest.approx(margin(alone), rel=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"candidates_tried": 31},
        {"prior": np.full(30, 1 / 60)},
        {"anytime": True},
        {"inequality": "kl"},
        {"method": "occam"},
        {"method": "draw", "inequality": "binomial"},
        {"method": "draw", "candidates_tried": 31},
        {"candidate_costs": np.arange(30), "target_guarantee": 0.5},
    ],
    ids=lambda options: ", ".join(options),
)
def test_the_plain_prior_serves_where_the_proof_does_not_apply(options):
    losses = leaderboard(False)
    choice = rc.select(losses=losses, **options)
    assert "localised" not in rule_of(choice)
    assert rc.verify(choice.certificates, data=losses)


def test_the_kind_of_table_can_rule_it_out():
    assert rule_of(rc.select_from_means(losses=[0.1, 0.5], n_examples=50, binary=True)) == "occam_binomial"
    assert rule_of(rc.select(losses=leaderboard(False)[:, 0])) == "dirichlet"
    assert rule_of(rc.select(losses=leaderboard(True, size=20))) == "dirichlet"
    assert rule_of(rc.select(losses=leaderboard(True, size=21))) == "localised_bet"
    assert rule_of(rc.select(losses=leaderboard(True), method="draw")) == "drawn_occam_bentkus"
    assert rule_of(rc.select(losses=leaderboard(False), groups=np.arange(300) // 3)) == "localised_bet"


@KINDS
def test_a_named_pick_gets_the_bound_in_the_table(graded):
    losses, prior = leaderboard(graded, size=8), [1, 2, 3, 4, 5, 6, 0, 8]
    choice = rc.select(losses=losses, prior=prior)
    named = [rc.select(losses=losses, prior=prior, pick=j).certificate.bound for j in range(8)]
    assert choice.to_frame()["guarantee"].to_list() == named
    assert named[6] == 1
    assert pickle.loads(pickle.dumps(choice)).to_frame().equals(choice.to_frame())


def test_a_missed_target_is_not_said_to_be_missed_by_all():
    losses = np.column_stack([np.arange(300) % 10 < 3, np.full(300, 0.305), np.ones((300, 20))])
    choice = rc.select(losses=losses, target_guarantee=0.34)
    assert choice.to_frame()["guarantee"][1] < 0.34 < choice.certificate.bound
    assert "The pick is not shown to meet" in str(choice)


@KINDS
def test_a_wide_table_gives_its_stragglers_a_looser_bound_on_the_same_event(graded, monkeypatch):
    monkeypatch.setattr(localising, "_MOST_WEIGHED", 8)
    losses = leaderboard(graded, n=60)
    last = int(losses.sum(axis=0).argsort()[9])
    listed = rc.select(losses=losses).to_frame()["guarantee"][last]
    assert rc.select(losses=losses, pick=last).certificate.bound <= listed + 1e-12 < 1


@KINDS
def test_the_same_results_in_any_order_give_the_same_bound(graded):
    losses, rng = leaderboard(graded), np.random.default_rng(1)
    choice = rc.select(losses=losses)
    assert rc.select(losses=losses).certificates == choice.certificates
    assert choice.certificate.evidence["selection"]["settings"]["seed"] == 0
    mixed = rc.select(scores=1 - losses[rng.permutation(300)][:, rng.permutation(30)])
    assert mixed.certificate.bound == pytest.approx(choice.certificate.bound, abs=1e-12)
    seeded = rc.select(losses=losses, random_state=1).certificate
    assert seeded.bound != choice.certificate.bound
    assert any("seed" in text for text in seeded.claim.assumptions)


def test_a_draw_is_fresh_and_covers_one_candidate():
    losses = np.repeat(leaderboard(False, size=3), 200, axis=1)
    draws = [rc.select(losses=losses, method="draw") for _ in range(2)]
    assert len({each.certificate.evidence["selection"]["settings"]["seed"] for each in draws}) == 2
    choice = rc.select(losses=losses, method="draw", random_state=0)
    assert rule_of(choice) == "localised_draw"
    assert margin(choice) < 0.65 * margin(rc.select(losses=losses, method="occam"))
    assert np.flatnonzero(np.isfinite(choice.to_frame()["guarantee"].to_numpy())).tolist() == [choice.best]


@KINDS
def test_a_large_source_gives_the_same_bound_by_any_route_and_a_file_is_read_once(graded, tmp_path, monkeypatch):
    losses = leaderboard(graded, n=40_000, size=21 if graded else 4)
    monkeypatch.setattr(localising, "_HELD_GRADED_CELLS", 100_000)
    expected = rc.select(losses=losses).certificate
    pl.DataFrame(1 - losses).write_parquet(tmp_path / "scores.parquet", row_group_size=7000)
    monkeypatch.setattr(kept, "MEMORY", 9_000_000 if graded else kept.MEMORY)
    streamed = rc.read(tmp_path / "scores.parquet", higher_is_better=True)
    assert (streamed.units.kept is None) == graded
    with monkeypatch.context() as patch:
        patch.delattr(loss_table.LossTable, "blocks")
        found = [rc.select(streamed)]
    dask_array = pytest.importorskip("dask.array")
    found.append(rc.select(losses=dask_array.from_array(losses, chunks=(9000, 2))))
    assert [each.certificate.bound for each in found] == pytest.approx([expected.bound] * 2, abs=1e-11)
    assert expected.bound - expected.claim.observed < 2.9 * losses[:, 0].std() / 200


@pytest.mark.parametrize(("method", "graded"), [("auto", False), ("auto", True), ("draw", False)])
def test_the_data_expose_a_weight_that_was_raised(method, graded, monkeypatch):
    losses = leaderboard(graded)
    honest = rc.select(losses=losses, method=method, random_state=0)
    with monkeypatch.context() as patch:
        patch.setattr(tails, "cell_weight", lambda *_: 1.0)
        patch.setattr(bets, "_log_reference", lambda rows, inside, *_: np.zeros(len(inside)))
        forged = rc.select(losses=losses, method=method, random_state=0)
    assert forged.certificate.bound < honest.certificate.bound
    assert rc.verify(honest.certificates, data=losses)
    assert "margin was taken on trust" in str(rc.verify(forged.certificates))
    assert "margin was taken on trust" not in str(rc.verify(honest.certificates, data=losses))
    assert not rc.verify(forged.certificates, data=losses)
    assert len(json.dumps(honest.certificate.steps[0].inputs)) < 2500


def test_the_data_expose_a_weight_that_leaves_the_bound_alone():
    losses = leaderboard(False)
    honest = rc.select(losses=losses).certificate
    (step,) = honest.steps
    step = replace(step, inputs={**step.inputs, "weights": (1.0, *step.inputs["weights"][1:])})
    edited = with_evidence(replace(honest, steps=(step,)), {})
    assert rc.verify([edited])
    assert not rc.verify([edited], data=losses)


@pytest.mark.parametrize("paid", [True, False], ids=["right", "the choice is not paid for"])
@pytest.mark.parametrize(("method", "top"), [("auto", 1), ("auto", 0.99), ("draw", 1)], ids=["0-1", "graded", "draw"])
def test_coverage_of_the_best_of_many_coin_flippers(method, top, paid, monkeypatch):
    if not paid:
        monkeypatch.setattr(tails, "cell_weight", lambda *_: 1.0)
        monkeypatch.setattr(bets, "_log_reference", lambda rows, inside, *_: np.zeros(len(inside)))

    def trial(rng):
        losses = top * (rng.random((60, 200)) < 0.5)
        options = {"method": method, "confidence_level": 0.7, "random_state": rng if method == "draw" else None}
        return [(rc.select(losses=losses, **options).certificate.bound, top / 2)]

    if paid:
        assert_covers(trial, confidence_level=0.7, trials=40)
    else:
        with pytest.raises(AssertionError, match="trials failed"):
            assert_covers(trial, confidence_level=0.7, trials=20)


@KINDS
def test_coverage_of_the_whole_table_where_candidates_differ(graded):
    population = leaderboard(graded, n=2000, size=60)[:, [0, 0, 1, 2, 3, 10]]

    def trial(rng):
        choice = rc.select(losses=population[rng.integers(2000, size=80)], confidence_level=0.7)
        return zip(choice.to_frame()["guarantee"], population.mean(axis=0), strict=True)

    assert_covers(trial, confidence_level=0.7, trials=30)


@pytest.mark.parametrize("size", [1, 2, 50])
@pytest.mark.parametrize("top", [1, 0.99], ids=["0-1", "graded"])
def test_a_plan_is_safe_even_if_no_candidate_stands_out(size, top):
    for seed in range(3):
        choice = rc.select(losses=top * (np.random.default_rng(seed).random((400, size)) < 0.3))
        observed = choice.certificate.claim.observed
        plan = rc.plan(n_candidates=size, n_examples=400, expected_loss=observed, binary=top == 1)
        assert 0.6 * plan.margin < margin(choice) <= plan.margin + 1e-12
    assert "safe side" in str(plan)


def test_a_plan_is_no_looser_than_its_worst_case_and_names_the_number_for_0_1_results():
    losses = np.random.default_rng(0).permuted(np.tile(np.arange(400)[:, None] % 2 * 0.999, 100), axis=0)
    plan = rc.plan(n_candidates=100, n_examples=400, expected_loss=0.5)
    assert 0.95 * plan.margin < margin(rc.select(losses=losses)) < 1.001 * plan.margin
    binary = rc.plan(n_candidates=100, margin=plan.margin, expected_loss=0.5, binary=True)
    assert plan.examples_if_binary == binary.examples_needed < 300
    assert f"0 or 1, {binary.examples_needed} will do" in str(plan)
    assert "will do" not in str(binary)
    assert rc.plan(n_candidates=20, margin=0.05).examples_if_binary is None


def test_certify_says_what_it_paid_for():
    losses = leaderboard(False)
    models = [SimpleNamespace(predict=lambda X, j=j: X[:, j].astype(int)) for j in range(30)]
    paid = rc.select(losses=losses).certificate.evidence["paid_for"]
    assert f"only as much as {round(paid)}." in str(rc.certify(models, losses, np.zeros(300, int)))
