"""The Dirichlet limit where the product uses it: for means under a plain prior, for gains, and for the shortlist."""

import math
import tracemalloc

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from harness import assert_covers, assert_covers_exactly, check_contract, violations
from riskcert.bounds import comparison, dirichlet_limit
from riskcert.bounds.dirichlet_tail import log_p_value
from riskcert.readers import kept
from riskcert.selection.claims import ONLY_TWO_VALUES

RNG = np.random.default_rng(0)
MARKS = RNG.choice([0, 0.25, 0.5, 0.75, 1], (400, 5), p=[0.4, 0.3, 0.2, 0.08, 0.02])
SLICES = np.arange(400) % 2


def margin(certificate):
    return certificate.bound - certificate.claim.observed


def with_disasters(rng, n=60, size=6):
    return np.where(rng.random((n, size)) < 0.015, 1, rng.uniform(0, 0.02, (n, size)))


DISASTERS = 0.015 + 0.985 * 0.01


def disaster_trial(rng):
    choice = rc.select(losses=with_disasters(rng), by=np.arange(60) % 2, confidence_level=0.8, method="occam")
    return [(each.bound, DISASTERS) for each in choice.certificates]


def test_it_covers_rare_disasters_among_equal_candidates():
    assert_covers(disaster_trial, confidence_level=0.8, trials=40)


def test_the_harness_catches_a_limit_without_the_added_example(monkeypatch):
    def without(levels, weights, nats):
        return dirichlet_limit._ratio_limit(levels, np.ones(levels.size), weights, 1e-9, nats)

    monkeypatch.setattr(dirichlet_limit, "_plain_limit", without)
    assert violations(disaster_trial, 20) >= 15


def test_a_gain_and_the_shortlist_cover_rare_disasters():
    def trial(rng):
        # The challengers look better unless one of their disasters shows, and the baseline is truly the best.
        losses = np.column_stack([np.full(60, DISASTERS - 1e-4), with_disasters(rng, size=4)])
        choice = rc.select(losses=losses, baseline=0, could_be_best=True, confidence_level=0.8)
        return [(choice.improvement.bound, 1e-4), (0 in choice.could_be_best, 1)]

    assert_covers(trial, confidence_level=0.8, trials=30)


def test_it_covers_a_choice_between_two_on_every_sample_of_a_three_point_law():
    outcomes, chances = np.array([[0, 0.3], [0.3, 0], [1, 1]]), [0.45, 0.45, 0.1]

    def judge(sample):
        return [(rc.select(losses=sample, method="occam", confidence_level=0.7).certificate.bound, 0.235)]

    assert_covers_exactly(judge, outcomes, chances, n=14, confidence_level=0.7)


def test_every_claim_pays_for_the_choice_and_takes_the_limit_of_its_own_losses():
    options = {"baseline": 0, "by": SLICES, "require": "other<=0.9", "metrics": {"other": MARKS[::-1]}}
    choice = rc.select(losses=MARKS, candidates_tried=9, pick=2, **options)
    own, price = MARKS[:, 2], -math.log(9)

    def limit(losses, delta, log_prior=price):
        return pytest.approx(rc.bounds.dirichlet(values=losses, delta=delta, log_prior=log_prior), abs=1e-10)

    assert choice.certificate.bound == limit(own, 0.025)
    assert choice.limits["other<=0.9"].bound == limit(own, 0.025 / 3)
    assert choice.slices[1].bound == limit(own[1::2], 0.025 / 6)
    assert (1 + choice.improvement.bound) / 2 == limit((1 + own - MARKS[:, 0]) / 2, 0.025 / 3, -math.log(8))
    check_contract(*choice.certificates)
    assert rc.verify(choice.to_json(), data=MARKS, by=SLICES, metrics=options["metrics"]).recomputed


def test_on_results_of_0_or_1_it_is_the_binomial_bound_without_its_assumption():
    wrong = MARKS > 0.4
    plain, binomial = (rc.select(losses=wrong, method="occam", inequality=name) for name in (None, "binomial"))
    assert plain.certificate.bound == pytest.approx(binomial.certificate.bound, abs=1e-12)
    assert ONLY_TWO_VALUES in binomial.certificate.claim.assumptions
    choice = rc.select(losses=wrong, by=SLICES, could_be_best=True, require="x<=0.9", metrics={"x": wrong})
    for certificate in choice.certificates:
        assert "all-or-nothing" not in str(certificate)
        assert "lie between 0 and 1" in str(certificate) or "from 0 to 1" in str(certificate)


def test_one_fractional_value_barely_widens_a_comparison():
    example = np.arange(500)
    scores = np.column_stack([example < 400, (example >= 12) & (example < 446)]).astype(float)
    exact = margin(rc.compare(scores=scores, baseline=0).certificate)
    scores[-1] = 0.5
    assert exact < margin(rc.compare(scores=scores, baseline=0).certificate) < 1.07 * exact


@pytest.mark.parametrize("size", [5, 50])
def test_a_limit_on_another_metric_costs_the_headline_little(size):
    steady = np.random.default_rng(0).normal(0.5, 0.05, (2000, size))
    limited = rc.select(losses=steady, require="toxic<=0.1", metrics={"toxic": np.zeros((2000, size))})
    assert margin(limited.certificate) < 1.3 * margin(rc.select(losses=steady).certificate)


def test_the_steadier_candidate_wins_if_its_limit_is_better():
    losses = np.column_stack([np.arange(300) % 10 < 3, np.full(300, 0.305)])
    assert rc.select(losses=losses).best == 1


def test_among_many_a_candidate_near_the_mark_gets_its_full_limit():
    losses = np.full((300, 400), 0.1)
    losses[:, -1] = 0.3
    choice = rc.select(losses=losses, candidate_costs=np.arange(400)[::-1], target_guarantee=0.33)
    assert choice.best == 399
    assert rc.bounds.dirichlet_from_sum(empirical_loss=0.3, n=300, delta=0.05 / 400) > 0.33


def test_the_shortlist_uses_the_histograms_and_records_them():
    rng = np.random.default_rng(0)
    losses = rng.uniform(0.2, 0.6, (1500, 1)) + rng.normal(0, 0.02, (1500, 4)) + [0, 0, 0.008, 0.2]
    choice = rc.select(losses=losses, could_be_best=True)
    assert sorted(choice.could_be_best) == [0, 1]
    assert choice.certificates[-1].steps[0].inputs["tested"] == (2,)
    assert 2 in rc.select(losses=losses, could_be_best=True, inequality="kl").could_be_best
    check_contract(*choice.certificates)


def test_the_test_on_sums_rejects_only_where_the_full_one_does():
    rng = np.random.default_rng(0)
    for _ in range(200):
        z = np.clip(rng.normal(rng.uniform(-0.6, 0.1), rng.uniform(0.05, 1), rng.integers(1, 80)), -1, 1)
        sums = {"gain": -z[z < 0].sum(), "harm": z[z > 0].sum(), "n": len(z)}
        evidence = comparison.dirichlet_lead(**sums, delta=0.5) + math.log(2)
        assert log_p_value(coefficients=z, counts=np.ones(len(z)), top=1) <= min(-evidence, 0) + 1e-5


def test_a_streamed_table_gives_the_same_limits_in_little_memory(tmp_path, monkeypatch):
    losses = np.random.default_rng(0).beta(2, 5, (600_000, 2))
    expected = rc.select(losses=losses, baseline=0)
    pl.DataFrame(losses).write_parquet(tmp_path / "losses.parquet", row_group_size=20_000)
    monkeypatch.setattr(kept, "MEMORY", 0)
    table = rc.read(tmp_path / "losses.parquet", higher_is_better=False)
    found = rc.select(table, baseline="column_0")
    assert [each.bound for each in found.certificates] == pytest.approx([each.bound for each in expected.certificates])
    assert len(found.to_json()) < 200_000
    tall = np.broadcast_to(losses[:, :1, None], (600_000, 1, 10)).reshape(-1, 1)
    tracemalloc.start()
    rc.select(losses=tall)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * tall.nbytes
