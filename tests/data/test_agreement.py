import numpy as np
import pytest

from riskcert.data.agreement import agree_beyond_chance

SETS = np.repeat(np.arange(40), 5)


@pytest.mark.parametrize("rate", [0.5, 0.95])
def test_independent_rows_agree_no_more_often_than_the_level(rate):
    random = np.random.default_rng(0)
    found = [agree_beyond_chance((random.random((200, 2)) < rate) * 1.0, SETS, 0.05) for _ in range(1000)]
    assert np.mean(found) <= 0.065


def test_sets_with_effects_of_their_own_agree_despite_gaps_and_a_constant_column():
    random = np.random.default_rng(0)
    results = np.column_stack([random.normal(size=40)[SETS] + random.normal(size=200), np.ones(200)])
    results[::7, 0] = np.nan
    assert agree_beyond_chance(results, SETS, 0.01)
    assert agree_beyond_chance(results, SETS, 0.01, amounts=np.arange(40.0))


def test_a_smooth_trend_is_no_agreement():
    results = (np.sqrt(SETS) + np.random.default_rng(0).normal(size=200))[:, None]
    assert agree_beyond_chance(results, SETS, 0.01)
    assert not agree_beyond_chance(results, SETS, 0.01, amounts=np.arange(40.0))
