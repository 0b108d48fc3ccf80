"""Reference values, laws, edges and bad input, for every public bound."""

import inspect
import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom

from riskcert import bounds
from riskcert.bounds import comparison
from riskcert.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

TYPICAL = {
    **{"empirical_loss": 0.1, "sampled_loss": 0.1, "errors": 100, "q": 0.1, "p": 0.2, "epsilon": 0.01},
    **{"kl": 5.0, "log_prior": -5.0, "log_density_ratio": 5.0, "n": 1000, "draws": 1000, "delta": 0.05},
    **{"variance": 0.01, "second_moment": 0.17, "above": 0.01, "below": 0.41, "centre": 0.5, "c": 0.5, "lam": None},
    **{"pool_size": 4, "n_candidates": 100, "gain": 90, "harm": 30},
    **{"gibbs_loss": 0.2, "gibbs_loss_lower": 0.18, "tandem_loss": 0.06, "plurality_loss": 0.05, "disagreement": 0.25},
}
OUT_OF_RANGE = {"kl": -1, "log_prior": 1, "epsilon": -1, "c": 0, "lam": 2, "delta": 0, "centre": 1}
OUT_OF_RANGE |= {"log_density_ratio": -math.inf, "errors": 1001, "gain": 1001, "harm": 1001}
LEADS = [comparison.sign_test_lead, comparison.kl_lead, comparison.anytime_lead]
OVER_LISTS = ("betting_lead", "dirichlet", "stratified_mean")  # They take lists of strata or losses as a whole.
PUBLIC = [getattr(bounds, name) for name in bounds.__all__ if name not in OVER_LISTS] + LEADS
VOTES = [function for function in PUBLIC if function.__name__.startswith("vote_")]


def parameters(function):
    return inspect.signature(function).parameters


def call(function, **changes):
    return function(**{name: (TYPICAL | changes)[name] for name in parameters(function)})


ON_THE_LOSS = {"empirical_loss", "sampled_loss", "errors", "above"}
UPPER = [f for f in PUBLIC if ON_THE_LOSS & set(parameters(f)) and f is not bounds.pac_bayes_kl_lower]


def at(function, loss=0.1, cost=5.0, n=1000, delta=0.05):
    """The bound on a loss of 0 or 1, whose moments follow from its mean."""
    moments = {"variance": loss * (1 - loss), "second_moment": 0.25, "above": loss / 2, "below": (1 - loss) / 2}
    losses = {"empirical_loss": loss, "sampled_loss": loss, "errors": np.rint(loss * n)}
    costs = {"kl": cost, "log_prior": -cost, "log_density_ratio": cost}
    return call(function, n=n, draws=n, delta=delta, **moments, **losses, **costs)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mcallester", 0.1919563579),
        ("pinsker_classic", 0.1779190512),
        ("pinsker_refined", 0.1735658492),
        ("pinsker_quadratic", 0.1628970472),
        ("pac_bayes_lambda", 0.1628970472),
        ("occam_hoeffding", 0.1632286813),
        ("pac_bayes_kl_anytime", 0.1528144560),
        ("pac_bayes_kl", 0.1520011952),
        ("single_draw", 0.1520011952),
        ("catoni", 0.1432030899),
        ("occam_kl", 0.1421443397),
        ("occam_binomial", 0.1360076923),
        ("xi", 40.3032129262),
        ("anytime_constant", 56.0569188406),
        ("mcallester_subset", 0.101 + math.sqrt((5 + math.log(20e6)) / 2000)),
        ("barron_excess", 0.05 + math.sqrt(math.pi / 8000)),
        ("oracle_excess", math.sqrt((5 + math.log(40)) / 500)),
        ("pool_bonus", math.log(0.75 + (2 + 4) / 24)),
        ("vote_first_order", 0.4),
        ("vote_tandem", 0.24),
        ("vote_plurality", 0.2),
        ("vote_c_bound", 1 - 0.6**2 / 0.5),
        ("vote_cctnd", (0.06 - 0.18**2) / (0.06 - 0.18 + 0.25)),
    ],
)
def test_reference_values(name, value):
    assert call(getattr(bounds, name)) == pytest.approx(value, abs=1e-9)


def test_other_reference_values():
    assert bounds.kl_inverse(0.1, (5 + math.log(40 * 1000**0.5)) / 1000) == pytest.approx(0.1531096282, abs=1e-9)
    assert call(bounds.pac_bayes_lambda, lam=0.3861153306) == pytest.approx(0.1628970472, abs=1e-9)
    assert call(bounds.mcallester_subset, empirical_loss=0) == pytest.approx((6 + math.log(20e6)) / 1000)
    assert call(bounds.monte_carlo, sampled_loss=0) == pytest.approx(1 - 0.05**0.001)
    assert call(bounds.single_draw, log_density_ratio=-50) == 0.1
    lower = call(bounds.pac_bayes_kl_lower)
    assert lower < 0.1
    assert bounds.binary_kl(0.1, lower) == pytest.approx((5 + math.log(40.3032129262 / 0.05)) / 1000)


def test_empirical_bernstein_is_the_published_formula():
    a1, a2 = 5 + math.log(40 * 15), 5 + math.log(40 * 16)  # the grids have 15 and 16 points
    for variance in (0.0, 0.01):
        limit = variance + 2.15 * math.sqrt(variance * a2 / 1998) + 2.3 * a2 / 999
        margin = 2.15 * math.sqrt((math.e - 2) * limit * a1 / 1000)
        assert call(bounds.empirical_bernstein, variance=variance) == pytest.approx(0.1 + margin)
    assert call(bounds.empirical_bernstein, kl=200) == pytest.approx(0.1 + 2 * (200 + math.log(600)) / 1000)
    assert call(bounds.empirical_bernstein, n=20, kl=0) == 1


@pytest.mark.parametrize("centre", [0, 0.3])
def test_unexpected_bernstein_is_the_best_point_of_its_grid(centre):
    b = 1 - centre
    gamma = 1 / (b * 2.0 ** np.arange(1, 5))
    margins = 0.17 * (-gamma * b - np.log(1 - gamma * b)) / (gamma * b**2) + (5 + math.log(80)) / (1000 * gamma)
    assert call(bounds.unexpected_bernstein, centre=centre) == pytest.approx(0.1 + margins.min())


def test_split_kl_bounds_each_side_at_half_of_delta():
    epsilon = (5 + math.log(40.3032129262 / 0.025)) / 1000
    expected = 0.3 + 0.7 * bounds.kl_inverse(0.1, epsilon) - 0.3 * bounds.kl_inverse_lower(0.2, epsilon)
    assert call(bounds.split_kl, centre=0.3, above=0.07, below=0.06) == pytest.approx(expected)


def test_leads():
    assert call(comparison.sign_test_lead, gain=12, harm=5) == pytest.approx(0.05 - binom.sf(11, 17, 0.5))
    for lead, constant in ((comparison.kl_lead, 1), (comparison.anytime_lead, 56.0569188406)):
        epsilon = math.log(40 * constant) / 1000
        assert call(lead) == pytest.approx(bounds.kl_inverse_lower(0.09, epsilon) - bounds.kl_inverse(0.03, epsilon))
    assert all(call(lead, gain=0, harm=0) < 0 for lead in LEADS)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 8, 100, 1024])
def test_the_hammer_spends_exactly_delta(size):
    k = np.arange(1, size + 1)
    r = np.exp(bounds.pool_bonus(pool_size=k, n_candidates=size))
    assert (np.diff(r) >= 0).all()
    assert r @ (1 / k - np.r_[1 / k[1:], 0]) == pytest.approx(1, abs=1e-12)  # the integral of r(z) / z^2


def test_relaxations_are_ordered():
    rng = np.random.default_rng(0)
    n = np.ceil(10 ** rng.uniform(0, 6, 2000))
    point = {"loss": np.rint(n * rng.random(2000) ** 3) / n, "cost": 10 ** rng.uniform(-2, 3, 2000), "n": n}
    chains = [
        "pac_bayes_kl_lower occam_binomial occam_bentkus occam_kl pac_bayes_kl pac_bayes_kl_anytime pinsker_classic",
        "pac_bayes_kl_anytime pinsker_quadratic pac_bayes_lambda pinsker_quadratic pinsker_refined",
        "occam_kl occam_hoeffding pinsker_classic mcallester",
        "pac_bayes_kl mcallester_subset",
        "occam_kl catoni",
        "occam_kl catoni_mixture",
    ]
    for tighter, looser in itertools.chain(*(itertools.pairwise(chain.split()) for chain in chains)):
        excess = at(getattr(bounds, tighter), **point) - at(getattr(bounds, looser), **point)
        assert excess.max() <= 2e-12, (tighter, looser)


@pytest.mark.parametrize("function", UPPER)
def test_bounds_move_the_right_way(function):
    assert (np.diff(at(function, loss=np.linspace(0, 0.8, 41))) > 0).all()
    assert (np.diff(at(function, n=10 ** np.arange(3, 13))) < 0).all()
    assert (np.diff(at(function, delta=np.array([1e-9, 1e-3, 0.05, 0.5]))) < 0).all()
    if function is not bounds.monte_carlo:
        assert (np.diff(at(function, cost=np.array([0, 1, 10, 100]))) > 0).all()


@pytest.mark.parametrize("function", UPPER)
def test_edges(function):
    grid = np.meshgrid([0.0, 1.0], [0, 100_000, math.inf], [1, 2, 10**12], [5e-324, 0.05, 1 - 2**-53])
    loss, cost, n, _ = grid
    values = at(function, *grid)
    assert ((values > 0) & (loss <= values) & (values <= 1)).all()
    if function is not bounds.monte_carlo:
        assert (values[(cost == math.inf) | ((cost > 0) & (n < 3))] == 1).all()
    assert (values[(loss == 0) & (cost < math.inf) & (n == 10**12)] < 1e-3).all()


@pytest.mark.parametrize("function", VOTES)
def test_a_looser_limit_never_tightens_a_vote_bound(function):
    for name in parameters(function):
        loosest = 0 if name in ("gibbs_loss_lower", "disagreement") else 1
        values = call(function, **{name: np.linspace(TYPICAL[name], loosest, 201)})
        assert (np.diff(values) >= -1e-12).all(), name
        assert values[-1] > values[0] or (function, name) == (bounds.vote_cctnd, "gibbs_loss")


@pytest.mark.parametrize("function", VOTES)
def test_edges_of_the_vote_bounds(function):
    names = parameters(function)
    grid = np.meshgrid(*[[0, 5e-324, 0.25, 0.5 - 2**-54, 0.5, 1]] * len(names))
    values = function(**dict(zip(names, grid, strict=True)))
    assert ((values >= 0) & (values <= 1)).all()
    assert function(**dict.fromkeys(names, 0)) == 0
    assert function(**{name: int(name != "disagreement") for name in names}) == 1


def test_edges_of_the_lower_bound():
    grid = np.meshgrid([0.0, 1.0], [0, 100_000, math.inf], [1, 10**12])
    values = at(bounds.pac_bayes_kl_lower, *grid)
    assert (values[(grid[0] == 0) | (grid[1] == math.inf)] == 0).all()
    assert 0.999 < at(bounds.pac_bayes_kl_lower, 1.0, 100_000, 10**12) < 1


@pytest.mark.parametrize("function", PUBLIC)
def test_scalars_and_arrays_agree(function):
    scalar = call(function)
    assert type(scalar) is float or function in LEADS
    for name in set(parameters(function)) - {"lam"}:
        if function is comparison.sign_test_lead and name == "n":
            continue  # it only checks n
        assert call(function, **{name: [[TYPICAL[name]] * 3] * 2}) == pytest.approx(np.full((2, 3), scalar), rel=1e-14)
        assert call(function, **{name: []}).shape == (0,)


def test_long_arrays_are_solved_whole_and_left_alone():
    q = np.linspace(0, 1, 20_001)
    q.flags.writeable = False
    assert bounds.kl_inverse(q, 0.1)[::-997] == pytest.approx([bounds.kl_inverse(x, 0.1) for x in q[::-997]], rel=1e-14)


@pytest.mark.parametrize("function", PUBLIC)
def test_bad_values_are_refused_by_name(function):
    for name in parameters(function):
        good = TYPICAL[name] or 1
        faults = [math.nan, [good, math.nan], "many", [[1], []], 10**400, OUT_OF_RANGE.get(name, 1.5)]
        faults += [np.array([good + 1j]), np.ma.array([good, good], mask=[False, True])]
        for fault in faults:
            with pytest.raises(InputError, match=name):
                call(function, **{name: fault})


@pytest.mark.parametrize("function", PUBLIC)
def test_arrays_of_different_lengths_are_refused_by_name(function):
    for first, second in itertools.combinations([name for name in parameters(function) if name != "lam"], 2):
        if function is comparison.sign_test_lead and (first, second) == ("n", "delta"):
            continue  # it only checks n
        with pytest.raises(InputError, match=rf"{first} has shape \(2,\), {second} has shape \(3,\)"):
            call(function, **{first: [TYPICAL[first]] * 2, second: [TYPICAL[second]] * 3})


def test_messages_give_the_place_and_the_rule():
    with pytest.raises(InputError, match=r"q must be in \[0, 1\]; got 2.0 at position 1"):
        bounds.kl_inverse([0, 2], 1)
    with pytest.raises(InputError, match=r"q has shape \(2,\), epsilon has shape \(3,\)"):
        bounds.kl_inverse([0, 1], [1, 1, 1])
    with pytest.raises(InputError, match=r"at most 0\.79"):
        call(bounds.oracle_excess, delta=0.8)
    with pytest.raises(InputError, match="errors must be a whole number"):
        call(bounds.occam_binomial, errors=100 * 0.29)
