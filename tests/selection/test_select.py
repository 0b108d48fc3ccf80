import math
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logsumexp
from scipy.stats import beta as beta_distribution

import riskcert as rc
from harness import check_contract

METHODS = ["auto", "occam", "gibbs", "slab", "draw"]


def errors(n=200, risks=(0.35, 0.1, 0.2, 0.6), seed=0):
    return (np.random.default_rng(seed).random((n, len(risks))) < risks).astype(float)


@pytest.mark.parametrize(
    ("options", "bound"),
    [
        ({"method": "occam"}, 0.274597),
        ({"method": "gibbs"}, 0.297944),
        ({"method": "gibbs", "inequality": "mcallester"}, 0.331461),
        ({}, 0.259691),
        ({"inequality": "binomial"}, 0.274887),
    ],
)
def test_swebench_bounds(data_dir, options, bound):
    table = pl.read_csv(data_dir / "results" / "swebench_verified_resolved.csv")
    assert rc.select(scores=table, **options).certificate.bound == pytest.approx(bound, abs=1e-6)


def test_occam_is_bonferroni():
    losses = errors()
    k = losses[:, 1].sum()
    choice = rc.select(losses=losses, method="occam")
    assert choice.best == 1
    assert choice.certificate.bound == pytest.approx(beta_distribution.isf(0.05 / 4, k + 1, 200 - k), abs=1e-11)


@pytest.mark.parametrize(("n", "bound"), [(25, 0.112928), (5000, 0.000599)])
def test_one_candidate_gets_the_whole_of_delta(n, bound):
    assert rc.select(losses=np.zeros(n)).certificate.bound == pytest.approx(bound, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("graded", [False, True])
def test_contract_and_replay(method, graded):
    losses = errors() * (0.8 if graded else 1)
    choice = rc.select(losses=losses, method=method, prior=[1, 5, 2, 0])
    check_contract(*choice.certificates)
    assert rc.verify(choice.to_json(), data=losses).recomputed
    losses[:5] = 1
    assert not rc.verify(choice, data=losses)
    assert (choice.best is None) == (method in ("gibbs", "slab")) == (choice.certificate.covers == "random pick")


@pytest.mark.parametrize("method", ["auto", "gibbs", "slab"])
@pytest.mark.parametrize("size", [6, 500])
def test_the_certified_posterior_is_the_one_deployed(method, size):
    rng = np.random.default_rng(size)
    losses, weights = errors(40, rng.uniform(0.2, 0.5, size)), rng.dirichlet(np.ones(size))
    choice = rc.select(losses=losses, prior=weights, method=method)
    q, used = choice.posterior, choice.posterior > 0
    inputs = choice.gibbs_certificate.steps[-1].inputs
    assert q.sum() == pytest.approx(1)
    assert inputs["empirical_loss"] == pytest.approx(q @ losses.mean(axis=0), abs=1e-12)
    assert inputs["kl"] == pytest.approx(q[used] @ np.log(q[used] / weights[used]), abs=1e-10)
    drawn = np.bincount(choice.sample(40_000, random_state=0), minlength=size) / 40_000
    assert np.abs(drawn - q).max() < 0.01


def test_pooling_finds_the_best_candidate_under_any_prior():
    rng = np.random.default_rng(1)
    counts, log_prior = rng.integers(0, 51, 70_000), rng.normal(0, 20, 70_000)
    log_prior[counts < 5] -= 1e5
    log_prior -= logsumexp(log_prior)
    choice = rc.select_from_means(losses=counts / 50, n_examples=50, log_prior=log_prior, binary=True, method="occam")
    shortlist = np.argsort(-log_prior)[:3000]
    limits = rc.bounds.occam_binomial(errors=counts[shortlist], n=50, delta=0.05, log_prior=log_prior[shortlist])
    assert choice.best == shortlist[np.argmin(limits)]
    assert choice.certificate.bound == pytest.approx(limits.min(), abs=1e-10)


def test_a_million_weights_take_no_memory_until_they_are_asked_for():
    rng = np.random.default_rng(0)
    means, log_prior = rng.integers(100, 500, 10**6) / 1000, rng.normal(-20, 2, 10**6)
    tracemalloc.start()
    choice = rc.select_from_means(losses=means, n_examples=1000, log_prior=log_prior, binary=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * means.nbytes
    assert choice.posterior[np.argmax(log_prior - 1e6 * means)] > 0


def test_a_prior_of_e_to_the_minus_100000_can_win():
    means = np.r_[0.0, np.full(3, 0.5)]
    choice = rc.select_from_means(losses=means, n_examples=10**9, log_prior=[-1e5, -2, -2, -2], binary=True)
    assert choice.best == 0
    assert choice.certificate.bound == pytest.approx(-math.expm1((-1e5 + math.log(0.0475)) / 1e9))
    assert choice.posterior[0] == pytest.approx(1)


def test_mass_below_one_is_kept_and_mass_above_is_scaled():
    def bound(**options):
        return rc.select(losses=errors(), **options).gibbs_certificate.bound

    assert bound(prior=[3, 3, 3, 3]) == pytest.approx(bound())
    assert bound(prior=[0.01] * 4) == pytest.approx(bound(candidates_tried=100))
    assert bound(candidates_tried=100) > bound() + 0.01


def test_candidates_that_the_prior_names_keep_their_mass_when_deleted():
    table = pd.DataFrame(errors()[:, :2], columns=["a", "b"])
    choice = rc.select(losses=table, prior={"b": 1, "gone": 2, "a": 1})
    assert choice.certificate.steps[0].inputs["log_prior"] == pytest.approx(math.log(1 / 4))
    assert choice.certificate.claim.n_candidates == 3


def test_a_candidate_without_prior_mass_is_never_picked():
    choice = rc.select(losses=errors(), prior=[1, 0, 1, 1])
    assert choice.best == 2
    assert choice.posterior[1] == 0


def test_units_and_direction_do_not_change_the_bound():
    losses = np.random.default_rng(0).random((100, 3))
    plain, marks = rc.select(losses=losses), rc.select(scores=10 - 9 * losses, value_range=(1, 10))
    assert marks.certificate.bound == pytest.approx(plain.certificate.bound)
    assert marks.certificate.guarantee == pytest.approx(10 - 9 * plain.certificate.bound)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32])
@pytest.mark.parametrize("order", ["C", "F"])
def test_storage_does_not_change_the_bound(dtype, order):
    losses = errors(700)
    assert rc.select(losses=losses.astype(dtype, order=order)).certificates == rc.select(losses=losses).certificates


def test_a_late_fraction_is_seen():
    losses = np.zeros((300_000, 1), np.float32)
    losses[:3], losses[-1] = 1, 0.5
    step = rc.select(losses=losses).certificate.steps[0]
    assert (step.rule, step.inputs["empirical_loss"]) == ("dirichlet", 3.5 / 300_000)


def test_means_are_graded_unless_declared_binary():
    graded = rc.select_from_means(losses={"a": 0.29, "b": 0.4}, n_examples=100)
    binary = rc.select_from_means(losses={"a": 0.29, "b": 0.4}, n_examples=100, binary=True)
    assert (graded.best, graded.certificate.steps[0].rule) == ("a", "occam_bentkus")
    assert binary.certificate.steps[0].inputs["errors"] == 29


def test_an_always_wrong_model_gets_a_vacuous_certificate():
    choice = rc.select(losses=np.ones((1000, 2)))
    assert [certificate.bound for certificate in choice.certificates] == [1, 1]
    assert "vacuous" in str(choice)


def test_the_summary_names_ties_and_too_few_examples():
    text = " ".join(str(rc.select(scores=pl.DataFrame({"ada": [1, 0, 1], "bo": [0, 1, 1], "cy": [0, 0, 1]}))).split())
    assert "Tied at an observed 66.7%: ada, bo." in text
    assert "too few examples" in text


def test_a_choice_survives_pickling_and_later_changes_to_its_inputs():
    log_prior = np.log([0.1, 0.2, 0.3, 0.4])
    choice = rc.select(losses=errors(), log_prior=log_prior)
    expected = pickle.loads(pickle.dumps(choice)).posterior
    log_prior[:] = 0
    assert np.array_equal(choice.posterior, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": errors()}, "exactly one"),
        ({"losses": [[0, 1], [0.5, 7]]}, "outside the range"),
        ({"losses": [[0, np.nan]]}, "missing"),
        ({"losses": [[0, np.inf]], "missing": "worst"}, "inf"),
        ({"losses": np.zeros((0, 3))}, "shape"),
        ({"losses": errors() / 2, "inequality": "binomial"}, "0 or 1"),
        ({"confidence_level": 95}, "such as 0.95"),
        ({"confidence_level": float("nan")}, "such as 0.95"),
        ({"method": "best"}, "method must be"),
        ({"method": "gibbs", "inequality": "binomial"}, "inequality must be"),
        ({"candidates_tried": 3}, "at least the 4"),
        ({"prior": [1, 1]}, "2 entries for 4"),
        ({"prior": [1, -1, 1, 1]}, "candidate 1"),
        ({"prior": [0, 0, 0, 0]}, "no weight"),
        ({"log_prior": [0, np.nan, 0, 0]}, "candidate 1"),
        ({"prior": [0.25] * 4, "candidates_tried": 9}, "all its mass"),
        ({"value_range": (0, np.inf)}, "Unbounded"),
        ({"anytime": True, "method": "draw"}, "one look"),
        ({"anytime": True, "inequality": "binomial"}, "one look"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.select(**{"losses": errors()} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"losses": [0.295], "binary": True}, "not a whole number"),
        ({"losses": [0.2, np.nan]}, "candidate 1"),
        ({"n_examples": 0}, "n_examples"),
        ({"n_examples": 2.5}, "n_examples"),
        ({"inequality": "binomial"}, "binary=True"),
        ({"inequality": "split-kl"}, "only means"),
        ({"binary": "no"}, "True or False"),
    ],
)
def test_bad_means_are_refused(options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.select_from_means(**{"losses": [0.2], "n_examples": 100} | options)


@pytest.mark.parametrize("log_weight", [5.0, 1e17, 1e300])
def test_huge_log_weights_are_still_shared_out(log_weight):
    choice = rc.select(losses=errors(), log_prior=[log_weight] * 4)
    assert choice.certificate.steps[0].inputs["log_prior"] == pytest.approx(math.log(1 / 4), abs=1e-12)


def test_a_candidate_without_prior_mass_is_not_picked_even_if_every_bound_is_vacuous():
    assert rc.select(losses=[[0.1, 0.2]], prior=[0, 1], inequality="empirical-bernstein").best == 1


def test_a_stated_range_and_the_unit_are_among_the_assumptions():
    text = " ".join(
        str(rc.select(scores=errors() * 3, value_range=(0, 5), groups=np.arange(200) // 20, anytime=True)).split()
    )
    for phrase in ("between 0 and 5", "only adds new groups", "having only 10 groups", "too few groups"):
        assert phrase in text


@pytest.mark.parametrize("number", [np.float32, Fraction])
def test_options_may_be_any_kind_of_number(number):
    options = {"confidence_level": number("0.9"), "comparison_share": number("0.1"), "target_guarantee": number("0.3")}
    assert rc.verify(rc.select(losses=errors(), baseline=0, could_be_best=True, **options).to_json(), data=errors())


@pytest.mark.parametrize("level", [0.05, 0.95])
def test_the_margins_parts_add_up_and_a_risk_given_as_the_confidence_is_pointed_out(level):
    choice = rc.select(losses=np.tile(errors(), 10), confidence_level=level)
    margin = choice.certificate.bound - choice.certificate.claim.observed
    assert sum(part for _, part in choice._content(detailed=False).margin) == pytest.approx(margin)
    assert ("so low a confidence" in str(choice)) == (level == 0.05)


def test_a_choice_from_means_is_redone_from_them():
    choice = rc.select_from_means(scores={"a": 0.71, "b": 0.6}, n_examples=100, binary=True)
    assert rc.verify(choice.to_json(), data={"a": 0.71, "b": 0.6}).recomputed
    assert not rc.verify(choice, data={"a": 0.7, "b": 0.6})
