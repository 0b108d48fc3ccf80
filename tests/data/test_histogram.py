import numpy as np
import pytest

import riskcert as rc
from riskcert.bounds.dirichlet_limit import limit_from_histogram
from riskcert.data.histogram import EMPTY, MOST_LEVELS, Histogram

SHAPES = {
    "even": lambda rng, n: rng.random(n),
    "skewed": lambda rng, n: rng.beta(0.3, 4, n),
    "steady, with one disaster": lambda rng, n: np.append(rng.normal(0.2, 0.001, n - 1), 1),
    "just above the levels of a grid": lambda rng, n: rng.integers(0, 900, n) / 1024 + rng.uniform(0, 1e-9, n),
    "near 1": lambda rng, n: 1 - 1e-3 * rng.random(n) ** 3,
}


def limit(histogram, **terms):
    return limit_from_histogram(**histogram.inputs, n=histogram.n, empirical_loss=histogram.mean, **terms)


def test_few_values_stay_as_they_are_and_noise_is_merged():
    histogram = Histogram.of(np.array([0.3, 0.1 + 0.2, 0, 1, 0.3, 1 / 3]))
    assert histogram.values.tolist() == [0, 0.3, 0.333333333334, 1]
    assert (histogram.counts.tolist(), histogram.rounding) == ([1, 3, 1, 1], 0)


@pytest.mark.parametrize("shape", SHAPES)
def test_it_rounds_up_by_at_most_its_step_whatever_the_order_and_the_pieces(shape):
    rng = np.random.default_rng(0)
    losses = SHAPES[shape](rng, 20_000)
    whole = Histogram.of(losses)
    added = np.repeat(whole.values, whole.counts) - np.sort(losses)
    assert len(whole.values) <= MOST_LEVELS
    assert -1e-15 <= added.min() <= added.max() <= whole.rounding + 1e-12
    pieces = sum(map(Histogram.of, np.split(rng.permutation(losses), [10, 900, 5000])), EMPTY)
    np.testing.assert_equal(pieces.inputs, whole.inputs)
    assert pieces.mean == pytest.approx(losses.mean(), abs=1e-14)


@pytest.mark.parametrize("n", [1500, 100_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_its_limit_is_never_below_that_of_the_losses_and_barely_above(shape, n):
    losses = SHAPES[shape](np.random.default_rng(1), n)
    for terms in ({"delta": 0.05}, {"delta": 0.3}, {"delta": 0.01, "log_prior": -20}):
        exact = rc.bounds.dirichlet(values=losses, **terms)
        # Beyond 2,048 distinct values, `dirichlet` itself may be a relative 6e-6 too high.
        assert exact * (1 - 6e-6) <= limit(Histogram.of(losses), **terms) <= exact + 0.06 * (exact - losses.mean())


@pytest.mark.parametrize("edit", [{"n": 99}, {"empirical_loss": 0.2}, {"empirical_loss": 0.6}], ids=str)
def test_a_histogram_must_fit_its_size_and_its_mean(edit):
    inputs = {"values": [0, 1], "counts": [50, 50], "rounding": 0, "n": 100, "empirical_loss": 0.5}
    with pytest.raises(rc.InputError, match="not one of n losses"):
        limit_from_histogram(**inputs | edit, delta=0.05)
