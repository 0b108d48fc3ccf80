"""Which repeats chance explains. Each source gives a table of independent rows, with the target last."""

import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

from riskcert.data.copies import Copies, shared_copies
from riskcert.errors import InputError


def noisy(rng, X):
    return np.column_stack([X, rng.integers(0, 2, len(X))]).astype(float)


def exact(X):
    return np.column_stack([X, X.sum(axis=1) > np.median(X.sum(axis=1))]).astype(float)


COARSE = {
    "three flags": lambda rng, n: noisy(rng, rng.integers(0, 2, (n, 3))),
    "twelve flags": lambda rng, n: exact(rng.integers(0, 2, (n, 12))),
    "one-hot": lambda rng, n: noisy(rng, np.eye(10)[rng.integers(0, 10, (n, 3))].reshape(n, -1)),
    "products": lambda rng, n: exact(PolynomialFeatures().fit_transform(rng.integers(0, 10, (n, 3)))),
    "symptoms": lambda rng, n: exact(rng.integers(0, 2, (n, 1)) ^ (rng.random((n, 30)) < 0.02)),
    "ages": lambda rng, n: exact(rng.integers(0, 100, (n, 1))),
    "rounded": lambda rng, n: exact(rng.normal(size=(n, 1)).round(2)),
    "grades": lambda rng, n: exact((2 * rng.normal(size=(n, 1)) + 0.4 * rng.normal(size=(n, 6))).round()),
}
FINE = {
    "one measurement": lambda rng, n: noisy(rng, rng.normal(size=(n, 1))),
    "five measurements": lambda rng, n: noisy(rng, rng.normal(size=(n, 5)).round(2)),
    "sixteen flags": lambda rng, n: noisy(rng, rng.integers(0, 2, (n, 16))),
    "counts": lambda rng, n: noisy(rng, np.minimum(rng.zipf(1.6, (n, 4)), 1000)),
    "empty rows": lambda rng, n: noisy(rng, rng.exponential(size=(n, 5)) * (rng.random((n, 1)) < 0.6)),
    "gaps": lambda rng, n: noisy(rng, np.where(rng.random((n, 1)) < 0.5, np.nan, rng.normal(size=(n, 3)))),
}
COPYING = {
    "a quarter": lambda rng: np.r_[:1000, :250],
    "all": lambda rng: np.r_[:1000, :1000],
    "a bootstrap": lambda rng: rng.integers(0, 1000, 1000),
    "oversampling": lambda rng: np.r_[:1000, rng.integers(0, 100, 1000)],
}


@pytest.mark.parametrize("source", COARSE | FINE)
def test_independent_rows_all_count(source):
    for seed in range(5):
        assert Copies.find((COARSE | FINE)[source](np.random.default_rng(seed), 1000)).record is None


@pytest.mark.parametrize("copying", COPYING)
@pytest.mark.parametrize("source", FINE)
@pytest.mark.parametrize("numbered", [False, True])
def test_no_copy_counts_twice(source, copying, numbered):
    rng = np.random.default_rng(0)
    origins = rng.permutation(COPYING[copying](rng))
    table = FINE[source](rng, 1000)[origins]
    given = np.column_stack([10**9 + np.arange(len(table)), table]) if numbered else table
    copies = Copies.find(given)
    if copying == "all":
        assert len(copies.kept) == 1000
    else:
        assert len(copies.kept) == len(set(origins[copies.kept])) == len(np.unique(np.nan_to_num(table), axis=0))
    assert np.array_equal(Copies.recorded(copies.record, given, None).kept, copies.kept)
    with pytest.raises(InputError, match="this table differs"):
        Copies.recorded(copies.record, given[1:], None)


def test_a_coarse_table_that_is_listed_thrice_keeps_its_proportions():
    table = COARSE["ages"](np.random.default_rng(0), 1000)
    assert Copies.find(np.tile(table, (3, 1))).kept.tolist() == list(range(1000))


def test_only_copies_in_another_group_are_left_out():
    table = np.repeat(FINE["five measurements"](np.random.default_rng(0), 100), 2, axis=0)
    groups = np.arange(400) // 4
    assert Copies.find(table, groups[:200]).record is None
    assert Copies.find(np.tile(table, (2, 1)), groups).kept.tolist() == list(range(200))


def test_rows_that_a_holdout_shares_by_chance_still_train():
    training, held = np.split(COARSE["one-hot"](np.random.default_rng(0), 1000), [700])
    kept, n_shared = shared_copies(training, held)
    assert (len(kept), n_shared) == (700, 0)


@pytest.mark.parametrize("size", [5000, 20_000])
def test_the_fringe_of_a_dense_table_is_not_taken_for_copies(size):
    for seed in range(5):
        assert Copies.find(COARSE["grades"](np.random.default_rng(seed), size)).record is None


def test_a_gap_among_the_record_numbers_does_not_hide_copies():
    table = np.tile(FINE["five measurements"](np.random.default_rng(0), 300), (2, 1))
    numbers = np.r_[np.nan, 1:600]
    assert len(Copies.find(np.column_stack([numbers, table])).kept) == 300


def test_a_few_copied_texts_are_found_under_new_record_numbers():
    rng = np.random.default_rng(0)
    table = noisy(rng, rng.integers(0, 2**52, (600, 1)))[np.r_[:600, :50]]
    assert len(Copies.find(np.column_stack([np.arange(650), table])).kept) == 600
