import numpy as np
import polars as pl
import pytest

import riskcert as rc
from riskcert.data.order import order_follows_values
from riskcert.data.seeds import Seed

SEED = Seed(0, hashed=True)
LOSSES = np.random.default_rng(0).random((50, 4)).round(2)


def seeds_of(losses, seed=SEED):
    sums = losses.sum(axis=0)
    return seed.for_losses(losses.ravel()), seed.for_sums(sums, 50), seed.for_table(losses, sums, 50)


def test_a_seed_ignores_rounding_and_the_order_of_the_columns():
    assert seeds_of(1 - (1 - LOSSES[:, ::-1])) == seeds_of(LOSSES)


@pytest.mark.parametrize("losses", [LOSSES, LOSSES < 0.5], ids=["graded", "0-1"])
def test_one_cell_or_the_given_seed_changes_every_seed(losses):
    changed = losses.copy()
    changed[7, 2] = not losses[7, 2] if losses.dtype == bool else losses[7, 2] + 0.01
    assert len({*seeds_of(losses), *seeds_of(changed), *seeds_of(losses, Seed(1, hashed=True))}) == 9


@pytest.mark.parametrize("rate", [None, 0.5, 0.1], ids=str)
def test_sorted_rows_are_told_from_rows_in_random_order(rate):
    rng = np.random.default_rng(0)
    rows = rng.random((3000, 20)) if rate is None else (rng.random((3000, 20)) < rate).astype(np.uint8)
    assert not any(order_follows_values(rng.permutation(rows)) for _ in range(50))
    ascending = rows[np.argsort(rows[:, 5])]
    within_tasks = rows[np.lexsort((rows[:, 5], np.arange(3000) // 300))]
    assert order_follows_values(ascending)
    assert order_follows_values(ascending[::-1])
    assert order_follows_values(within_tasks)


@pytest.mark.parametrize("shape", [(800, 12), (20_000, 20)], ids=str)
def test_single_precision_results_get_the_same_bound_from_their_decimals(shape, tmp_path):
    frame = pl.DataFrame(np.random.default_rng(0).random(shape, np.float32))
    frame.write_csv(tmp_path / "results.csv")
    written = rc.select(rc.read(tmp_path / "results.csv", higher_is_better=True))
    assert written.certificate.bound == pytest.approx(rc.select(scores=frame).certificate.bound, abs=1e-7)
