import math
import pickle

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from riskcert import priors
from riskcert.errors import InputError
from riskcert.sequences import Hedge


@pytest.mark.parametrize(
    ("options", "rate"),
    [
        ({}, lambda t: 2 * math.sqrt(math.log(3) / t)),
        ({"horizon": 40}, lambda t: math.sqrt(8 * math.log(3) / 40)),
        ({"learning_rate": 0.3}, lambda t: 0.3),
    ],
)
def test_rounds_match_the_definition(options, rate):
    losses, prior = np.random.default_rng(0).random((40, 3)) ** [1, 2, 3], [5, 2, 1]
    stepwise, expected = Hedge(3, prior=prior, **options), []
    for t, row in enumerate(losses):
        weights = [p * mpmath.exp(-rate(t + 1) * total) for p, total in zip(prior, losses[:t].sum(axis=0), strict=True)]
        weights = np.array([float(w / sum(weights)) for w in weights])
        assert stepwise.predict() == pytest.approx(weights, rel=1e-12)
        expected.append(weights @ row)
        assert stepwise.update(row) == pytest.approx(expected[-1:])
    at_once = Hedge(3, prior=prior, **options)
    assert at_once.update(losses) == pytest.approx(expected)
    regret = at_once.regret()
    assert regret.loss == pytest.approx(sum(expected))
    assert regret.comparator_loss == pytest.approx(losses.sum(axis=0).min())
    assert regret.bound == pytest.approx(math.log(8) / rate(40) + sum(map(rate, range(1, 41))) / 8)


def hit_the_leader(weights):
    return np.arange(len(weights)) == weights.argmax()


def hit_the_heavier_half(weights):
    order = np.argsort(-weights, kind="stable")
    return np.isin(np.arange(len(weights)), order[: np.searchsorted(weights[order].cumsum(), 0.5) + 1])


def spare_the_last(weights):
    return np.arange(len(weights)) != weights.argmin()


@pytest.mark.parametrize("adversary", [hit_the_leader, hit_the_heavier_half, spare_the_last])
@pytest.mark.parametrize("n", [2, 16])
@pytest.mark.parametrize("horizon", [None, 300])
def test_bound_holds_in_every_round_against_adversaries(adversary, n, horizon):
    hedge = Hedge(n, horizon=horizon)
    for t in range(1, 301):
        hedge.update(adversary(hedge.predict()))
        regret = hedge.regret()
        assert regret.regret <= regret.bound <= math.sqrt(math.log(n) * (horizon / 2 if horizon else t)) + 1e-9


def test_bound_is_nearly_reached():
    # Keep two candidates level, which costs eta / 8 a round; then let one run away, which costs ln 2 / eta.
    hedge = Hedge(2, horizon=100_000)
    hedge.update(np.vstack([np.tile([[1, 0], [0, 1]], (49_000, 1)), np.tile([1, 0], (2000, 1))]))
    regret = hedge.regret()
    assert 0.98 * regret.bound < regret.regret <= regret.bound


@given(
    arrays(float, st.tuples(st.integers(0, 30), st.just(3)), elements=st.sampled_from([0, 0.3, 1]), fill=st.nothing()),
    st.lists(st.floats(1e-9, 1), min_size=3, max_size=3),
    st.sampled_from([{}, {"horizon": 5}, {"learning_rate": 0.01}, {"learning_rate": 50}]),
)
def test_bound_holds_against_every_candidate_for_any_prior(losses, prior, options):
    hedge = Hedge(3, prior=prior, **options)
    hedge.update(losses)
    for candidate in range(3):
        regret = hedge.regret(against=candidate)
        assert regret.comparator_loss == pytest.approx(losses[:, candidate].sum(), abs=1e-9)
        assert regret.regret <= regret.bound + 1e-9


def test_a_perfect_candidate_gets_the_small_loss_bound():
    hedge = Hedge(4, learning_rate=1)
    hedge.update(np.tile([1, 0, 1, 1], (1000, 1)))
    assert hedge.regret().regret <= hedge.regret().bound == pytest.approx(math.log(4) / (1 - math.exp(-1)))


@pytest.mark.parametrize("options", [{}, {"horizon": 10**6}, {"learning_rate": 1}])
def test_a_weight_too_small_for_a_float_comes_back_in_a_million_rounds(options):
    hedge = Hedge(2, **options)
    hedge.update(np.tile([1, 0], (499_000, 1)))
    assert hedge.predict()[0] == 0
    assert -math.inf < hedge.predict_log()[0] < -1000
    hedge.update(np.tile([0, 1], (501_000, 1)))
    assert hedge.predict()[0] > 0.9
    assert hedge.regret().n_rounds == 10**6
    assert hedge.regret().regret <= hedge.regret().bound


def test_scores_and_ranges_only_change_the_units():
    losses = np.random.default_rng(1).random((50, 3))
    plain, scored, shifted = Hedge(3), Hedge(3, value_range=(0, 100)), Hedge(3, value_range=(-1, 1))
    suffered = plain.update(losses)
    assert scored.update(scores=100 - 100 * losses) == pytest.approx(100 * suffered)
    assert shifted.update(2 * losses - 1) == pytest.approx(2 * suffered)
    assert scored.regret().regret == pytest.approx(100 * plain.regret().regret)
    assert scored.regret().bound == pytest.approx(100 * plain.regret().bound)


@pytest.mark.parametrize("labelled", [dict, pd.DataFrame, pl.DataFrame])
def test_labelled_results_are_matched_by_name(labelled):
    hedge = Hedge(["a", "b"], prior={"b": 1, "a": 3})
    assert hedge.update(labelled({"b": [0.0, 0.0], "a": [1.0, 1.0]}))[0] == pytest.approx(0.75)
    assert hedge.update(pd.Series({"b": 1.0, "a": 0.0}))[0] > 0.5
    assert hedge.regret().against == "the best candidate, 'b'"


@pytest.mark.parametrize("prior", [[0.3, 0.1], {"b": 1e300, "a": 3e300}, priors.from_sizes({"b": 30, "a": 10})])
def test_a_prior_is_given_as_to_select_and_always_normalised(prior):
    assert Hedge(["a", "b"], prior=prior).predict() == pytest.approx([0.75, 0.25])


def test_a_candidate_with_no_prior_is_never_picked_or_compared():
    hedge = Hedge(["a", "b"], prior=[0, 1])
    hedge.update([[0, 1]] * 100)
    assert hedge.predict().tolist() == [0, 1]
    assert hedge.regret().regret == 0
    with pytest.raises(InputError, match="prior is 0"):
        hedge.regret(against="a")
    for stranger in ("c", np.array(["a", "b"])):
        with pytest.raises(InputError, match="not a candidate"):
            hedge.regret(against=stranger)


def test_samples_follow_the_weights():
    hedge, rng = Hedge(["a", "b"], prior=[1, 4]), np.random.default_rng(0)
    assert np.mean([hedge.sample(random_state=rng) == "b" for _ in range(2000)]) == pytest.approx(0.8, abs=0.03)
    with pytest.raises(InputError, match="random_state"):
        hedge.sample(random_state=-1)


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ({"losses": [[0, 0], [0, 1.5]]}, "candidate 'b' has 1.5 in row 1"),
        ({"scores": [math.nan, 0]}, "scores: candidate 'a' has nan"),
        ({"losses": [None, 0]}, "candidate 'a' has nan"),
        ({"losses": np.ma.array([0, 1], mask=[False, True])}, "candidate 'b' has nan"),
        ({"losses": [0, 0, 0]}, "shape"),
        ({"losses": ["x", "y"]}, "real numbers"),
        ({"losses": [1j, 0]}, "real numbers"),
        ({"losses": {"a": 0}}, "no entry for candidate 'b'"),
        ({"losses": {"a": 0, "b": 0, "c": 0}}, "'c', which is not a candidate"),
        ({"losses": pd.DataFrame([[0, 0, 0]], columns=["a", "b", "a"])}, "more than once"),
        ({}, "exactly one"),
        ({"losses": [0, 0], "scores": [0, 0]}, "exactly one"),
    ],
)
def test_bad_results_are_refused_and_change_nothing(results, message):
    hedge = Hedge(["a", "b"])
    state = pickle.dumps(hedge)
    with pytest.raises(InputError, match=message):
        hedge.update(**results)
    assert pickle.dumps(hedge) == state


@pytest.mark.parametrize(
    "options",
    [
        {"candidates": 0},
        {"candidates": []},
        {"candidates": "ab"},
        {"candidates": np.array(2)},
        {"candidates": 10**8},
        {"prior": [1, 10**400]},
        {"learning_rate": 10**400},
        {"candidates": ["a", "a"]},
        {"prior": [1, -1]},
        {"prior": [0, 0]},
        {"prior": [1, math.inf]},
        {"prior": [1, 1, 1]},
        {"prior": [[1, 1], [1, 1]]},
        {"prior": {"a": 1, "b": 1}},
        {"horizon": 0},
        {"horizon": True},
        {"learning_rate": 0},
        {"horizon": 5, "learning_rate": 1},
        {"value_range": (1, 0)},
        {"value_range": (0, math.inf)},
        {"value_range": 1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Hedge(**{"candidates": 2, **options})
