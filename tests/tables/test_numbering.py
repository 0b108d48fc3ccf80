import numpy as np
import polars as pl
import pytest

from riskcert.tables.numbering import number_rows

RANDOM = np.random.default_rng(0)
ORDERS = {
    "one row": np.array([7]),
    "distinct": RANDOM.permutation(3000),
    "shuffled": RANDOM.integers(1000, size=3000),
    "in runs": np.arange(3000) // 7,
    "in runs that come again": np.arange(3000) // 7 % 50,
    "in rounds with twins": np.tile([5, 6, 7, 6, 8], 600),
    "in rounds": np.arange(3000) % 700,
    "in rounds, then shuffled": np.r_[np.arange(1000) % 70, RANDOM.integers(1000, size=2000)],
}


@pytest.mark.parametrize("order", ORDERS)
def test_rows_are_numbered_as_a_dictionary_numbers_them(order):
    labels = pl.DataFrame(
        {"a": [f"question-{x // 2}" if x > 1 else None for x in ORDERS[order]], "b": ORDERS[order] % 2}
    )
    seen = {}
    expected = [seen.setdefault(row, len(seen)) for row in labels.rows()]
    firsts, numbers = number_rows(labels)
    assert numbers.tolist() == expected
    assert firsts.tolist() == np.unique(expected, return_index=True)[1].tolist()
