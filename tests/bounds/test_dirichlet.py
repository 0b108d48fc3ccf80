"""The Dirichlet limit: reference values, an exact oracle, laws, and coverage by enumeration."""

import functools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.special import betaincc

from riskcert import bounds
from riskcert.bounds import dirichlet, dirichlet_from_sum, dirichlet_limit, dirichlet_tail
from riskcert.bounds.dirichlet_limit import limit_of_ratio
from riskcert.bounds.dirichlet_tail import log_p_value
from riskcert.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

QUARTERS = [0, 0.25, 0.5, 0.75, 1]
SHAPES = {
    "even": lambda rng, n: rng.random(n),
    "skewed": lambda rng, n: rng.beta(0.3, 4, n),
    "narrow": lambda rng, n: 0.3 + 0.001 * rng.random(n),
    "high": lambda rng, n: 1 - 0.1 * rng.random(n) ** 3,
    "one disaster": lambda rng, n: np.append(0.02 * rng.random(n - 1), rng.choice([0.2, 0.6, 1.0])),
    "quarters": lambda rng, n: rng.choice(QUARTERS, n, p=[0.6, 0.2, 0.1, 0.05, 0.05]),
}


def race(coefficients):
    """Pr(sum of coefficients times unit exponentials >= 0). It is exact if the coefficients are fractions."""
    falls = [-a for a in coefficients if a < 0]
    chances = [1] + [0] * len(falls)
    for rise in [a for a in coefficients if a > 0]:
        for j, fall in enumerate(falls, start=1):
            chances[j] = (rise * chances[j - 1] + fall * chances[j]) / (rise + fall)
    return chances[-1]


def exact_p(values, u):
    return race([Fraction(x) - Fraction(u) for x in [*values, 1]])


@pytest.mark.parametrize(
    ("values", "counts", "delta", "limit"),
    [
        ([0.5], None, 0.05, 0.975),
        ([0.1, 0.2, 0.3], None, 0.05, 0.7068206),
        ([0, 1], [396, 104], 0.05, 0.2401103),
        (QUARTERS, [40, 30, 20, 8, 2], 0.05, 0.3077154),
        (QUARTERS, [40, 30, 20, 8, 2], 1e-6, 0.4079122),
    ],
)
def test_reference_values(values, counts, delta, limit):
    assert dirichlet(values=values, counts=counts, delta=delta) == pytest.approx(limit, abs=1e-7)


@pytest.mark.parametrize(
    ("gains", "counts", "least"),
    [([1, 0, -1], [46, 442, 12], 0.0400912), ([0.5, 0.25, 0, -0.25], [5, 35, 11, 9], 0.0707455)],
)
def test_reference_gains(gains, counts, least):
    limit = dirichlet(values=(1 - np.array(gains)) / 2, counts=counts, delta=0.04)
    assert 1 - 2 * limit == pytest.approx(least, abs=1e-7)


def test_reference_ratio():
    pairs = {"numerators": [0, 0.1, 0.3, 0], "denominators": [0.5, 0.4, 0.3, 0], "counts": [50, 30, 10, 60]}
    assert limit_of_ratio(**pairs, delta=0.05) == pytest.approx(0.2269540, abs=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
def test_never_below_the_rational_oracle_and_close_to_it(shape):
    rng = np.random.default_rng(1)
    for n in (1, 2, 3, 5, 10, 11, 16, 24):
        for delta in (0.5, 0.05, 1e-6):
            values = SHAPES[shape](rng, n)
            limit = dirichlet(values=values, delta=delta)
            assert limit == 1 or exact_p(values, limit) <= delta
            assert n < 10 or exact_p(values, limit * (1 - 1e-5)) > delta


@pytest.mark.parametrize("shape", SHAPES)
def test_larger_samples_against_the_oracle_in_floating_point(shape):
    rng = np.random.default_rng(2)
    for delta in (0.2, 1e-3, 1e-40):
        values = np.append(SHAPES[shape](rng, 300), 1)
        limit = dirichlet(values=values[:-1], delta=delta)
        assert race((values - limit).tolist()) <= delta < race((values - limit * (1 - 1e-5)).tolist())


def test_p_values_against_the_rational_oracle():
    rng = np.random.default_rng(3)
    for _ in range(100):
        levels = rng.integers(1, 5)
        coefficients = rng.integers(-12, 7, levels) / 4
        counts = rng.integers(0, 9, levels)
        exact = math.log(race([Fraction(z) for z in [*np.repeat(coefficients, counts), 1.5]]))
        assert exact <= log_p_value(coefficients=coefficients, counts=counts, top=1.5) <= min(exact + 1e-4, 0)


def test_the_p_value_of_wins_and_losses_is_the_sign_test():
    exact = sum(math.comb(30, k) for k in range(9)) / 2**30
    found = log_p_value(coefficients=[1, 0, -1], counts=[8, 500, 22], top=1)
    assert math.log(exact) <= found <= math.log(exact) + 1e-8


def test_ratios_with_a_smaller_top_against_the_rational_oracle():
    rng = np.random.default_rng(4)
    for _ in range(10):
        counts = rng.integers(1, 15, 4)
        rows = np.repeat([(0, 1), (0.5, 0.5), (0.125, 0.75), (0, 0)], counts, axis=0)
        limit = limit_of_ratio(
            numerators=rows[:, 0], denominators=rows[:, 1], counts=None, top_denominator=0.5, delta=0.05
        )
        for u, rejected in ((limit, True), (limit * (1 - 1e-5), False)):
            p = race([Fraction(a) - Fraction(u) * Fraction(b) for a, b in [*rows, (0.5, 0.5)]])
            assert (p <= 0.05) == rejected


@pytest.mark.parametrize("n", [1, 7, 1000, 10**6, 10**9, 10**12])
@pytest.mark.parametrize("log_prior", [0, -30, -300, -1e5])
def test_losses_of_0_or_1_give_the_binomial_bound(n, log_prior):
    for errors in {0, 1, min(2, n), n // 10, n - 1, n}:
        counts = [n - errors, errors]
        binomial = bounds.occam_binomial(errors=errors, n=n, delta=0.05, log_prior=log_prior)
        assert dirichlet(values=[0, 1], counts=counts, delta=0.05, log_prior=log_prior) == pytest.approx(binomial)

        # A ratio never takes the short cut to the binomial bound, so this tests the integral at every size.
        limit = limit_of_ratio(numerators=[0, 1], denominators=[1, 1], counts=counts, delta=0.05, log_prior=log_prior)
        assert limit == pytest.approx(binomial, rel=1e-5, abs=0)
        if errors < n and log_prior >= -300:
            assert betaincc(errors + 1, n - errors, limit) <= 0.05 * math.exp(log_prior)


@pytest.mark.parametrize("shape", SHAPES)
def test_laws(shape):
    rng = np.random.default_rng(5)
    for n in (2, 30, 500):
        values = SHAPES[shape](rng, n)
        limit = dirichlet(values=values, delta=0.05)
        raised = values.copy()
        raised[values.argmin()] += (1 - values.min()) / 10
        assert dirichlet(values=raised, delta=0.05) >= limit
        assert dirichlet(values=values, delta=0.04) >= limit
        assert dirichlet(values=rng.permutation(values), delta=0.05) == limit
        assert dirichlet(values=[*values, 0.77], counts=[1] * n + [0], delta=0.05) == limit
        assert dirichlet(values=values, delta=0.5, log_prior=math.log(0.1)) == pytest.approx(limit, rel=1e-11)
        assert values.mean() <= limit <= dirichlet_from_sum(empirical_loss=values.mean(), n=n, delta=0.05) + 1e-14


@pytest.mark.parametrize("shape", SHAPES)
def test_noise_in_the_inputs_or_another_order_of_work_changes_only_the_last_digits(shape, monkeypatch):
    rng = np.random.default_rng(6)
    samples = [SHAPES[shape](rng, n) for n in (3, 40, 400)]
    limits = [dirichlet(values=values, delta=0.05) for values in samples]
    monkeypatch.setattr(dirichlet_tail, "_BLOCK", 5000)
    nudged = [dirichlet(values=values, delta=0.05 * (1 + 1e-14)) for values in samples]
    assert nudged == pytest.approx(limits, rel=1e-12, abs=0)


def test_the_limit_does_not_jump_as_the_number_of_nodes_changes():
    log_priors = np.linspace(-1, -2, 200)
    limits = [dirichlet(values=QUARTERS, counts=[9, 6, 4, 2, 1], delta=0.05, log_prior=each) for each in log_priors]
    assert np.abs(np.diff(limits, n=4)).max() < 2e-11


def test_edges():
    assert dirichlet(values=[1, 1], delta=0.05) == 1
    assert dirichlet(values=[], delta=0.05) == 1
    assert dirichlet(values=[0.2], counts=[0], delta=0.05) == 1
    assert dirichlet(values=[0.2, 0.3], delta=0.05, log_prior=-math.inf) == 1
    assert dirichlet(values=[0.2, 0.3], delta=0.05, log_prior=-1e300) == 1
    assert dirichlet(values=[1 - 2**-53, 1 - 2**-50], counts=[10**9, 5], delta=0.05) == pytest.approx(1, abs=1e-13)
    assert dirichlet(values=[0, 5e-324], counts=[50, 50], delta=0.05) == pytest.approx(1 - 0.05**0.01)
    assert dirichlet(values=[0.3], counts=[100], delta=0.05) == pytest.approx(0.3 + 0.7 * (1 - 0.05**0.01))
    assert 0.4 < dirichlet(values=[0, 0.2, 1], counts=[2**62] * 3, delta=0.05) < 0.4 + 1e-9
    assert limit_of_ratio(numerators=[0], denominators=[0], counts=[9], delta=0.05) == 1
    assert log_p_value(coefficients=[0, 0.5], counts=[3, 3], top=1) == 0
    assert log_p_value(coefficients=[-1, -3], counts=[10**6, 1], top=1) == pytest.approx(-1000002 * math.log(2))


@pytest.mark.parametrize("shape", ["even", "skewed", "narrow", "high"])
def test_pooling_many_values_errs_high_and_only_slightly(shape, monkeypatch):
    values = SHAPES[shape](np.random.default_rng(7), 50_000)
    pooled = dirichlet(values=values, delta=0.01)
    monkeypatch.setattr(dirichlet_limit, "_MOST_EXACT_LEVELS", math.inf)
    exact = dirichlet(values=values, delta=0.01)
    assert exact < pooled <= exact * (1 + 1e-5)


@pytest.mark.parametrize(
    "bad",
    [
        {"values": [0.1, math.nan]},
        {"values": [0.1, 1.1]},
        {"values": [[0.1, 0.2]]},
        {"counts": [1, -1]},
        {"counts": [1, 0.5]},
        {"counts": [1]},
        {"delta": 0},
        {"delta": [0.1, 0.2]},
        {"log_prior": 0.1},
        {"log_prior": [-1, -2]},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        dirichlet(**{"values": [0.1, 0.2], "delta": 0.05} | bad)


def test_values_above_the_added_example_are_refused():
    with pytest.raises(InputError, match="at most top"):
        log_p_value(coefficients=[-1, 2], counts=[1, 1], top=1)
    with pytest.raises(InputError, match="top_denominator"):
        limit_of_ratio(numerators=[0.6], denominators=[1], counts=[1], top_denominator=0.5, delta=0.05)
    with pytest.raises(InputError, match="at most their denominators"):
        limit_of_ratio(numerators=[0.6], denominators=[0.5], counts=[1], delta=0.05)


def worst_failure_rate(limit_of, support, n):
    """The largest chance that the limit is below the mean, over a grid of laws on three points."""
    samples = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    limits = np.array([limit_of(values=support, counts=counts) for counts in samples])
    orders = np.array([math.comb(n, i) * math.comb(n - i, j) for i, j, _ in samples])
    laws = np.array([(i, j, 60 - i - j) for i in range(61) for j in range(61 - i)]) / 60
    chances = orders * np.prod(laws[:, None, :] ** samples, axis=2)
    fails = limits < (laws @ support)[:, None]
    return (chances * fails).sum(axis=1).max()


def without_the_added_example(values, counts):
    """The same quantile for the sample alone: the worst loss seen takes the place of the added one."""
    losses = np.repeat(values, counts)
    worst = losses[-1]
    return worst * dirichlet(values=losses[:-1] / worst, delta=0.1) if worst else 0.0


@pytest.mark.parametrize("support", [(0, 0.3, 1), (0, 0.05, 1), (0.2, 0.5, 0.9)])
@pytest.mark.parametrize("n", [2, 6, 14])
def test_coverage_by_enumeration(support, n):
    assert worst_failure_rate(functools.partial(dirichlet, delta=0.1), support, n) <= 0.1


def test_the_enumeration_is_sharp_and_fails_without_the_added_example():
    assert worst_failure_rate(functools.partial(dirichlet, delta=0.1), (0, 0.3, 1), 14) > 0.09
    assert worst_failure_rate(without_the_added_example, (0, 0.3, 1), 14) > 0.5
